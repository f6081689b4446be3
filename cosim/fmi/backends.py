"""The choice of what steps an FMU."""

from typing import Any, Literal, get_args

from cosim.base.errors import InputError, suggest
from cosim.fmi.component import Fmu

Backend = Literal["native", "pyfmi"]


def fmu_component(backend: Backend, *arguments: Any) -> Fmu:
    if backend == "pyfmi":
        from cosim.fmi.pyfmi_backend import PyfmiFmu

        return PyfmiFmu(*arguments)
    if backend != "native":
        raise InputError(f"There is no back end '{backend}'. {suggest(backend, get_args(Backend))}")
    return Fmu(*arguments)
