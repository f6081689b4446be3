"""A dataclass with `arrays`, stored as JSON and safetensors, with no pickle."""

import json
from collections.abc import Callable
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from cosim.base.errors import InputError
from cosim.base.files import write_whole

FORMAT = 1
_WEIGHTS = "weights.safetensors"
T = TypeVar("T")


def save_weights(description: Path, record: Any) -> None:
    """The arrays go beside the `description`, which holds the other fields."""
    facts = {field.name: getattr(record, field.name) for field in fields(record)}
    arrays = {name: np.ascontiguousarray(array) for name, array in facts.pop("arrays").items()}
    write_whole(description.with_name(_WEIGHTS), save(arrays))
    write_whole(description, json.dumps({"format": FORMAT} | facts, indent=1, default=_plain))


def _plain(value: Any) -> Any:
    return asdict(value) if is_dataclass(type(value)) else str(value)


def load_weights(description: Path, build: Callable[..., T], noun: str, home: str) -> T:
    """`build` takes the fields by name, and raises if they do not fit. `home` is where a run keeps such folders."""
    folder = description.parent
    try:
        facts = json.loads(description.read_text(encoding="utf-8"))
        if (version := facts.pop("format")) <= FORMAT:
            return build(**facts, arrays=load_file(folder / _WEIGHTS))
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        raise InputError(f"{folder} is not a {noun} ({error}). Name a folder under a run's {home}/.") from None
    raise InputError(f"The {noun} in {folder} has format {version}, from a later release. Upgrade building-cosim.")
