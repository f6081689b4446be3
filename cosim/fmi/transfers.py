"""Lists of variables, grouped by type so that compiled code moves each group with one FMI call."""

from collections.abc import Sequence

import numpy as np

from cosim.build.description import Variable
from cosim.native.instance import FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, TRANSFER

# For each FMI type: its storage, and the modulus of an unsigned one.
_TYPES = {
    2: {"Real": (FLOAT64, 0), "Integer": (INT32, 0), "Boolean": (INT32, 2), "String": (INT64, 0)},
    3: {
        "Float64": (FLOAT64, 0),
        "Float32": (FLOAT32, 0),
        "Int8": (INT8, 0),
        "UInt8": (INT8, 2**8),
        "Int16": (INT16, 0),
        "UInt16": (INT16, 2**16),
        "Int32": (INT32, 0),
        "UInt32": (INT32, 2**32),
        "Int64": (INT64, 0),
        "UInt64": (INT64, 0),
        "Boolean": (INT8, 2),
        "String": (INT64, 0),
    },
}
_ENUMERATION = {2: "Integer", 3: "Int64"}


def accessor_names(version: int) -> list[str]:
    return [verb + kind for kind in _TYPES[version] for verb in ("Get", "Set")]


class Transfers:
    """Moves `variables` to or from a vector in which each has its own place. None leaves a place out."""

    def __init__(self, version: int, variables: Sequence[Variable | None], verb: str) -> None:
        groups: dict[str, list[tuple[Variable, list[int]]]] = {}
        latest: dict[tuple[str, int], list[int]] = {}
        for place, variable in enumerate(variables):
            if variable is None:
                continue
            kind = _ENUMERATION[version] if variable.type == "Enumeration" else variable.type
            slots = latest.get((kind, variable.reference))
            if slots is None or slots[variable.element] >= 0:  # aliases share a reference
                slots = latest[kind, variable.reference] = [-1] * len(variable.array_starts)
                groups.setdefault(kind, []).append((variable, slots))
            slots[variable.element] = place

        self._records = np.zeros(len(groups) + 1, TRANSFER)
        self._arrays = []
        for index, (kind, members) in enumerate(groups.items()):
            references = np.array([variable.reference for variable, _ in members], np.uint32)
            places = np.concatenate([slots for _, slots in members], dtype=np.int64)
            starts = np.concatenate([variable.array_starts for variable, _ in members])
            self._arrays += [references, places, starts]
            self._records[index] = (
                accessor_names(version).index(verb + kind),
                *_TYPES[version][kind],
                references.ctypes.data,
                len(references),
                len(places),
                places.ctypes.data,
                starts.ctypes.data,
            )
        self.address: int = self._records.ctypes.data
        self.most_values = int(self._records["value_count"].max())
