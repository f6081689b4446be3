from importlib import import_module, reload

KERNEL = """
import numba
from constants import GAIN
from cosim.native.compiler import compiled, kernel

@compiled
def scaled(value):
    return GAIN * value

@kernel(numba.int64)
def amplify(value):
    return scaled(value)
"""


def test_a_kernel_is_compiled_again_when_a_constant_in_another_file_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("COSIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "constants.py").write_text("GAIN = 0")
    (tmp_path / "amplifier.py").write_text(KERNEL)
    constants, amplifier = import_module("constants"), import_module("amplifier")
    for constants.GAIN in (2, 3, 2):
        assert reload(amplifier).amplify.call(7) == 7 * constants.GAIN
    assert len(list((tmp_path / "cache" / "kernels").iterdir())) == 2
