"""Each instance's own log, collected from the FMU's callback."""

import ctypes
import html
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Callable
from functools import cache
from pathlib import Path
from weakref import WeakValueDictionary

from cosim.base.scratch import scratch_root
from cosim.native.instance import WARNING

_KEPT_MESSAGES = 12
_logs: "WeakValueDictionary[int, Log]" = WeakValueDictionary()
_TAG = re.compile(r"</?[A-Za-z]\w*(?: \w+=\"[^\"]*\")*>")
# Sent as warnings, these say nothing against the model: Dymola has no use for our tolerance, a table is read, or one of
# JModelica's messages goes on over further lines.
_NO_WARNING = re.compile(r'fmi2SetupExperiment|.*\.\.\. loading "|<(?!\w+ category=)[/a-zA-Z]')
_Text, _Address = ctypes.c_char_p, ctypes.c_void_p


class Log:
    """The latest messages. An instance gets its log's `id` as the environment that it hands back with each."""

    def __init__(
        self, on_warning: Callable[[str], None] = lambda _: None, forward: Callable[[bytes, bool], None] | None = None
    ) -> None:
        """With `forward`, it hands each message on."""
        self.messages: deque[str] = deque(maxlen=_KEPT_MESSAGES)
        self._on_warning, self.forward = on_warning, forward
        _logs[id(self)] = self

    def add(self, message: bytes, is_warning: bool = False) -> None:
        text = " ".join(message.decode(errors="replace").split())
        is_warning = is_warning and not _NO_WARNING.match(text)
        if _TAG.match(text) or "<value name=" in text:  # JModelica and Modelon's tools log XML
            words = html.unescape(_TAG.sub(" ", text).replace("&##", "&#").replace('""', "'").replace('"', ""))
            text = " ".join(words.split()) or (text[1:].split()[0] if is_warning else "")
        if text and text not in self.messages:
            self.messages.append(text)
        if is_warning:
            self._on_warning(text)

    def __str__(self) -> str:
        return "\n".join(f"  {message}" for message in self.messages)


def _keep(environment: int, status: int, message: bytes | None) -> None:
    if message and (log := _logs.get(environment)):
        (log.forward or log.add)(message, status == WARNING)


fmi3_logger = ctypes.CFUNCTYPE(None, _Address, ctypes.c_int, _Text, _Text)(
    lambda environment, status, category, message: _keep(environment, status, message)
)
_fmi2_logger = ctypes.CFUNCTYPE(None, _Address, _Text, ctypes.c_int, _Text, _Text)(
    lambda environment, name, status, category, message: _keep(environment, status, message)
)


def fmi2_callbacks(log: Log) -> ctypes.Array:
    """An fmi2CallbackFunctions, which must live as long as the instance."""
    return (_Address * 5)(*_shared_callbacks(), None, id(log))


@cache
def _shared_callbacks() -> list[int | None]:
    """FMI 2's logger is variadic, which ctypes cannot be, so FMPy's small C proxy formats the text.

    The proxy remembers a single logger: with a copy of our own, FMPy in the same process cannot replace ours.
    """
    import fmpy

    proxy = Path(fmpy.__file__).parent / "logging" / fmpy.platform / f"logging{fmpy.sharedLibraryExtension}"
    with tempfile.TemporaryDirectory(prefix="cosim-", dir=scratch_root()) as folder:
        library = ctypes.CDLL(str(shutil.copy(proxy, folder)))
    libc = ctypes.CDLL(None)
    callbacks = (_Address * 5)(*(ctypes.cast(call, _Address) for call in (_fmi2_logger, libc.calloc, libc.free)))
    library.addLoggerProxy(callbacks)
    return list(callbacks)[:3]
