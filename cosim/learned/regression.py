"""A linear map plus a small network, fitted to rows of features."""

import warnings

import numpy as np

_LEARNING_RATES = (5e-3, 3e-3, 1e-3, 2e-4)
_BATCH = 128


def beyond_limits(values: np.ndarray, predictions: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Where a value rests at a limit, any prediction past it is right. So a load that is zero comes out as zero."""
    is_right = ((values <= low) & (predictions < low)) | ((values >= high) & (predictions > high))
    return np.where(is_right, predictions, values)


def regress(
    features: np.ndarray,
    signal_count: int,
    targets: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    rows: np.ndarray,
    validation: np.ndarray,
    hidden: int,
    updates: int,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The weights from `rows`, and the predictions for all rows. Running means follow `signal_count` features.

    The network takes what the linear map leaves. It never sees the `validation` rows, and counts only as far as it
    helps on them, so that a short or noisy log gives a linear model and not a wild one.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import RidgeCV
    from sklearn.neural_network import MLPRegressor

    # A running mean is scaled as its signal is, so that one which varied little has little weight.
    present = np.tile(features[rows, :signal_count], features.shape[1] // signal_count)
    mean, scale = present.mean(axis=0), present.std(axis=0)
    scale[scale <= 1e-9 * np.abs(mean)] = 1
    scaled = (features - mean) / scale
    linear = RidgeCV(np.logspace(-2, 4, 7), alpha_per_target=True).fit(scaled[rows], targets[rows])
    predictions = baseline = linear.predict(scaled).reshape(targets.shape)
    std = (targets - baseline)[rows].std(axis=0)
    rows = rows & ~validation
    batch = min(_BATCH, int(rows.sum()))
    epochs = max(1, round(updates / len(_LEARNING_RATES) / np.ceil(rows.sum() / batch)))
    network = MLPRegressor(
        hidden_layer_sizes=(hidden, hidden),
        activation="tanh",
        alpha=min(1.0, 30 / rows.sum()),
        batch_size=batch,
        max_iter=epochs,
        n_iter_no_change=epochs,
        warm_start=True,
        random_state=np.random.RandomState(0),
    )
    single = scaled.astype(np.float32)
    for rate in _LEARNING_RATES:
        residuals = (beyond_limits(targets, predictions, low, high) - baseline) / np.where(std > 0, std, np.inf)
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            network.set_params(learning_rate_init=rate).fit(single[rows], residuals[rows].astype(np.float32).squeeze())
        predictions = baseline + std * network.predict(scaled).reshape(targets.shape)
    added, needed = predictions - baseline, beyond_limits(targets, predictions, low, high) - baseline
    products, squares = ((added * other)[validation].sum(axis=0) for other in (needed, added))
    blend = np.clip(products / np.maximum(squares, 1e-300), 0, 1)
    std *= blend
    (first, second, last), (first_bias, second_bias, last_bias) = network.coefs_, network.intercepts_
    arrays = {"mean": mean, "scale": scale, "first": first, "second": second}
    arrays |= {"first_bias": first_bias, "second_bias": second_bias}
    arrays["last"] = np.vstack([np.atleast_2d(linear.coef_).T, last * std])
    arrays["last_bias"] = linear.intercept_ + last_bias * std
    return arrays, baseline + blend * added
