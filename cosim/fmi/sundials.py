"""The SUNDIALS libraries that FMPy carries, loaded so that they meet no other SUNDIALS in the process."""

import ctypes
import tempfile
from collections.abc import Iterable
from pathlib import Path


def load_sundials(names: Iterable[str]) -> dict[str, ctypes.CDLL]:
    """`names` are in the order of their dependence.

    PyFMI's SUNDIALS has the same sonames and another layout, so whichever came second would crash in the other's
    code. These copies go by names of their own.
    """
    import fmpy

    carried = Path(fmpy.__file__).parent / "sundials" / fmpy.platform_tuple
    libraries = {}
    with tempfile.TemporaryDirectory(prefix="cosim-") as folder:
        for name in names:
            copy = Path(folder, name + fmpy.sharedLibraryExtension)
            copy.write_bytes((carried / copy.name).read_bytes().replace(b"libsundials_", b"libcosimsun_"))
            libraries[name] = ctypes.CDLL(str(copy))
    return libraries
