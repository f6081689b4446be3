"""Typical days: an autoencoder's codes, grouped by k-means."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import silhouette_score
from sklearn.neural_network import MLPRegressor

LATENT, MAX_CLUSTERS = 4, 8


@dataclass(frozen=True)
class Clusters:
    codes: np.ndarray  # (days, LATENT)
    labels: np.ndarray
    silhouettes: dict[int, float]  # for each number of clusters that was tried
    # Days by their use. In each cluster: the nearest to the centre, the second nearest, and the farthest.
    roles: dict[str, list[int]]


def encode(days: np.ndarray, seed: int) -> np.ndarray:
    """Through tanh units, since one of four ReLUs dies easily and takes a quarter of the code with it."""
    centred = days - days.mean(axis=0)
    scaled = centred / (np.linalg.norm(centred, axis=1).max() or 1.0)
    network = MLPRegressor(
        hidden_layer_sizes=(LATENT,), activation="tanh", alpha=0, learning_rate_init=3e-3, tol=0, random_state=seed
    )
    network.set_params(batch_size=min(64, len(days)), max_iter=max(5, 400 // -(-len(days) // 64)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the budget of epochs is fixed
        network.fit(scaled, scaled)
    return np.tanh(scaled @ network.coefs_[0] + network.intercepts_[0])


def cluster(days: np.ndarray, seed: int) -> Clusters:
    """There are at most half as many clusters as days, so some day is always left for testing."""
    codes = encode(days, seed)
    most = min(MAX_CLUSTERS, len(days) // 2, len(np.unique(days, axis=0)))
    groupings = {k: KMeans(k, n_init=4, random_state=seed).fit_predict(codes) for k in range(2, most + 1)}
    silhouettes = {k: float(silhouette_score(codes, labels)) for k, labels in groupings.items()}
    labels = groupings[max(silhouettes, key=silhouettes.__getitem__)] if groupings else np.zeros(len(days), int)
    roles: dict[str, list[int]] = {"train": [], "test": [], "distant": []}
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        distances = np.linalg.norm(codes[members] - codes[members].mean(axis=0), axis=1)
        ranked = members[distances.argsort(kind="stable")].tolist()
        roles["train"] += ranked[:1]
        roles["test"] += ranked[1:2]
        roles["distant"] += ranked[2:][-1:]
    return Clusters(codes, labels, silhouettes, roles)
