"""Which copy of an FMU's library each lane's instance lives in, and when either is made anew."""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from cosim.base.scratch import scratch_root
from cosim.build.archive import unpack
from cosim.build.description import Description, Interface
from cosim.fmi import openmodelica
from cosim.fmi.library import Library
from cosim.fmi.messages import Log
from cosim.fmi.notices import Notices
from cosim.isolation.heartbeats import HEARTBEAT, board
from cosim.master.component import Placement
from cosim.native.memory import Record, view

# Up to so many lanes of another tool's FMU each get a copy, with no trial of whether they need it.
_MAX_UNTRIED_COPIES = 256


class Instances:
    """The lanes of one thread share a library, unless the FMU may keep state in C statics."""

    def __init__(
        self,
        description: Description,
        interface: Interface,
        label: str,
        placement: Placement,
        records: np.ndarray,
        notices: Notices,
        on_trial: bool,
    ) -> None:
        """`on_trial` has the lanes share, whatever that does to them."""
        self._description, self._interface, self._label = description, interface, label
        self._placement, self._records, self._logs = placement, records, notices.logs
        # Many exporters reset badly or not at all. OpenModelica's reset is sound, while its free is not.
        self._resets = description.from_openmodelica
        self._once = description.interfaces[interface].canBeInstantiatedOnlyOncePerProcess
        untried = self._once or not (self._resets or len(records) > _MAX_UNTRIED_COPIES)
        self.apart = False if on_trial else True if untried else None  # None: not yet known
        self.libraries: list[Library] = []
        self._of_thread: dict[int, Library] = {}
        self._of_lane: dict[int, Library] = {}
        self._folder = Path(tempfile.mkdtemp(prefix="cosim-", dir=scratch_root()))
        self._unpacked = False

    def _load(self, lane: int) -> Library:
        if not self._unpacked:
            unpack(self._description.path, self._folder)
            self._unpacked = True
        keep = partial(_keep_for_running_lane, self._logs, self._placement.frames[lane])
        self.libraries.append(Library(self._description, self._interface, self._folder, keep))
        return self.libraries[-1]

    def _handle_for(self, library: Library, lane: int) -> int:
        return library.instantiate(self._logs[lane], str(lane))

    def library_of(self, lane: int) -> Library:
        return self._of_lane[lane]

    def instantiate(self, lane: int) -> None:
        thread, record = int(self._placement.shards[lane]), self._records[lane]
        with board().inside(self._label, lane):
            library = self._leave(lane) or (None if self.apart else self._of_thread.get(thread)) or self._load(lane)
            if not self.apart:
                self._of_thread[thread] = library
            handle = self._handle_for(library, lane)
        self._of_lane[lane] = library
        library.lanes.add(lane)
        exchange = self._interface == "me"
        fields = {"indicator_count": self._description.indicator_count * exchange, "keeps_history": exchange}
        fields |= library.fields | {"handle": handle, "used": 0, "running": 0}
        if self._description.from_openmodelica:
            fields["thread_data"] = openmodelica.thread_data(self._description.tool, handle)
        for field, value in fields.items():
            record[field] = value

    def _leave(self, lane: int) -> Library | None:
        """Returns the lane's library if it is fit for another instance. Else its last lane closes it."""
        if not (library := self._of_lane.pop(lane, None)):
            return None
        self._terminate(lane, library)
        if not self._resets:
            library.free(int(self._records["handle"][lane]))
        library.lanes.discard(lane)
        if self.apart:
            if not (self._once or library.lanes or library.is_worn) and library.is_as_loaded:
                return library
        elif self._of_thread.get(thread := int(self._placement.shards[lane])) is library:
            if not library.is_worn:
                return library
            del self._of_thread[thread]
        if not library.lanes:
            self.libraries.remove(library)
            library.close()
        return None

    def _terminate(self, lane: int, library: Library) -> None:
        if self._records["running"][lane] and not self._resets:
            library.terminate(int(self._records["handle"][lane]))

    def renew(self, lanes: np.ndarray, has_statics: Callable[[], bool]) -> None:
        """Before an episode. `has_statics` is asked once, and only when a library is to serve a second one."""
        used = self._records["used"][lanes].tolist()
        if self.apart is None and (any(used) or len(self._records) > len(self.libraries)):
            self.apart = has_statics()
        worn = {library for library in self.libraries if library.is_worn}
        for lane, is_used in zip(lanes.tolist(), used, strict=True):
            self._logs[lane].messages.clear()
            library = self._of_lane.get(lane)
            spent = is_used and (self.apart or not self._resets)
            if not library or spent or library in worn or (self.apart and len(library.lanes) > 1):
                self.instantiate(lane)

    def close(self) -> None:
        with board().inside(self._label):
            for lane, library in self._of_lane.items():
                self._terminate(lane, library)
            while self.libraries:
                self.libraries.pop().close()
        shutil.rmtree(self._folder, ignore_errors=True)


def _keep_for_running_lane(logs: list[Log], frame: Record, message: bytes, is_warning: bool) -> None:
    logs[view(frame["heartbeat"], 1, HEARTBEAT)["lane"][0]].add(message, is_warning)
