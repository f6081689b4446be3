"""The memory in which each thread steps a pack of a plant's lanes, and the solvers compiled for it."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from cosim.equations.machine_code import WIDTH, Code, cached, object_code
from cosim.equations.program import Program
from cosim.fmi.sparsity import Sparsity, place_work
from cosim.native.instance import INSTANCE, MOVING
from cosim.native.integration import coast
from cosim.native.jacobian import WORK, WORK_MOVING, work_at
from cosim.native.kernels import KERNELS, PACK_ROUTINES, call_kernel, kernels_at
from cosim.native.linear import SPARSITY, sparsity_at
from cosim.native.memory import row_addresses
from cosim.native.packs import PACK

LEAST_LANES = 3  # of a thread
GROUP = 32  # lanes that wait for a place, so that the pack stays full as its members finish
_WORK_HEAD = (WORK.itemsize - WORK_MOVING.itemsize) // 8  # addresses, which stay where they are
_CARRIED = ("x", "old_x", "derivatives", "indicators", "high_indicators")  # from one solver step to the next


@cache
def _solvers() -> Code:
    def compile_solvers() -> bytes:
        from cosim.native.lockstep import Lockstep, Struct

        absent = dict.fromkeys(("runtime", "indicators_lag", "keeps_history", "get_directional"), False)
        meanings = {
            work_at: Struct(WORK, WORK_MOVING.names or ()),
            sparsity_at: Struct(SPARSITY),
            kernels_at: Struct(KERNELS, known={"calls_externals": False}),  # the whole step is guarded
            call_kernel: Lockstep.call_for_lanes,
        }
        lane = Struct(INSTANCE, MOVING.names or (), absent | {"kernels": True})
        return object_code(str(Lockstep(WIDTH, meanings).entry(coast, lane)), optimise=True)

    return Code(cached("solvers", compile_solvers), ["coast"])


def _spans(words: Iterable[int]) -> np.ndarray:
    """How many, and then the first word and the count of each."""
    listed = np.unique(list(words))
    runs = np.split(listed, np.flatnonzero(np.diff(listed) > 1) + 1)
    return np.array([len(runs), *(number for run in runs for number in (run[0], len(run)))], np.int64)


class Packs:
    def __init__(
        self,
        instances: np.ndarray,
        blocks: np.ndarray,
        spans: Mapping[str, tuple[int, int]],
        shards: np.ndarray,
        kernels: np.ndarray,
        wide: Program,
        sparsity: Sparsity,
    ) -> None:
        self._kernels = kernels.copy()
        for name in PACK_ROUTINES:
            self._kernels[name] = wide.code.addresses[name]
        carried, (work, work_end) = [word for name in _CARRIED for word in range(*spans[name])], spans["work"]
        self._lists: dict[str, Any] = {
            f"spans_{way}": _spans([*carried, *(spans["row"][0] + slot for slot in wide.layout[slots])])
            for way, slots in (("in", "read_in_pack"), ("out", "written_in_pack"))
        } | {"work_span": np.array([work + _WORK_HEAD, work_end - work - _WORK_HEAD])}
        # A record to a line of the cache, and vectors that straddle none.
        self._packs = packs = np.zeros((shards.max() + 1, 2), PACK)[:, 0]
        self._queues = np.zeros((len(packs), WIDTH + GROUP + 8), np.int64)
        packs["members"], packs["queue"] = row_addresses(self._queues), row_addresses(self._queues[:, WIDTH:])
        packs["coast"], packs["width"] = _solvers().addresses["coast"], WIDTH
        for name, array in self._lists.items():
            packs[name] = array.ctypes.data
        head = INSTANCE.itemsize // 8
        self._memory = np.zeros((len(packs), WIDTH * (head + blocks.shape[1]) + 16))
        for pack, memory in zip(packs, self._memory, strict=True):
            words = memory[-memory.ctypes.data % 64 // 8 :][: len(memory) - 16].reshape(-1, WIDTH)
            record, block = instances[:1].copy(), blocks[0].copy()
            for field, (first, _) in spans.items():
                record[field] = words[head + first].ctypes.data // WIDTH
            record["kernels"] = self._kernels.ctypes.data
            place_work(block[work:], int(record["work"][0]), sparsity)
            words[:] = np.concatenate([record.view(np.float64), block])[:, None]
            pack["record"], pack["block"], pack["row"] = (
                words[first].ctypes.data for first in (0, head, head + spans["row"][0])
            )
        instances["pack"] = row_addresses(packs)[shards]
