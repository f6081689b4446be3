"""Finding out whether an FMU keeps state in C statics, where lanes and episodes would share it."""

import warnings
from contextlib import closing, suppress

from cosim.base.errors import InputError, SimulationError
from cosim.fmi.component import Fmu
from cosim.fmi.openmodelica import RUNTIME_STATICS
from cosim.master.network import Network, Node
from cosim.master.system import System

_TRIAL_SECONDS = 1.0
_verdicts: dict[object, bool] = {}


def has_statics(trial: Fmu, period: float) -> bool:
    """Whether a second instance, and a step of both, change what the first has left in its library."""
    key = (trial.description.path, trial.description.path.stat().st_mtime_ns)
    if key not in _verdicts:
        trial.on_trial = True
        step = min(period, _TRIAL_SECONDS) if trial.interface == "me" else period
        with closing(System(Network([Node("trial", trial)]), [], 2, step, threads=1, keep_going=True)) as system:
            assert trial.hosts
            library, libraries = trial.hosts.libraries[0], trial.hosts.libraries
            with warnings.catch_warnings(action="ignore"), suppress(InputError, SimulationError):
                before = None
                system.reset(0)
                before = library.binary.statics(RUNTIME_STATICS) if library in libraries else None
                system.reset(1)
                system.step()
            # One that died or wore out meanwhile is unloaded, and proves nothing.
            _verdicts[key] = library not in libraries or library.binary.statics(RUNTIME_STATICS) != before
    return _verdicts[key]
