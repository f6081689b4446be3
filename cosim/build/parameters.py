"""Which variables may be given a value before an FMU starts, and the checks on those values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cosim.base.errors import InputError
from cosim.base.ports import expand, per_lane
from cosim.build.description import Description, Variable
from cosim.build.folded import BuiltValue, read_folded


def is_settable(variable: Variable) -> bool:
    if variable.causality == "input":
        return variable.type == "String"  # text cannot be driven, so it holds for the episode
    given = variable.causality == "parameter" or variable.initial in ("exact", "approx")
    fixed = variable.variability == "constant" or variable.causality == "structuralParameter"
    return given and not fixed


def checked_parameters(
    description: Description, label: str, parameters: Mapping[str, Any], lanes: int
) -> dict[Variable, np.ndarray]:
    """Each variable's value in each lane: numbers, or Python strings. Those that are built in are left out."""
    if not parameters:
        return {}
    checked, folded = _lane_values(description, label, parameters, lanes), read_folded(description.path).parameters
    for variable, column in checked.items():
        if variable.name in folded and (column != folded[variable.name].value).any():
            raise InputError(
                f"'{variable.name}' of {label} cannot be set here: the compiler worked its value, "
                f"{folded[variable.name].value!r}, into the equations. Load the Modelica source with one value for "
                "all lanes and episodes, and it is built with that. For several values, use a plant for each."
            )
    return {variable: column for variable, column in checked.items() if variable.name not in folded}


def changes_to_build(
    description: Description, label: str, parameters: Mapping[str, Any], lanes: int, folded: Mapping[str, BuiltValue]
) -> dict[str, Any]:
    """Those of `folded` to which `parameters` give another value, the same in all lanes."""
    named: dict[Variable, np.ndarray] = {}
    misfits = []
    for name, value in parameters.items():
        if any(variable.name in folded for variable in description.named.get(name, ())):
            try:
                named |= _lane_values(description, label, {name: value}, lanes)
            except InputError as error:
                misfits.append(error)
    changes = {
        variable.name: int(column[0]) if variable.discrete and variable.type != "String" else column[0]
        for variable, column in named.items()
        if variable.name in folded and folded[variable.name].value != column[0] and (column == column[0]).all()
    }
    if misfits and not changes:  # or the changes might give an array the size that fits
        raise misfits[0]
    return changes


def _lane_values(
    description: Description, label: str, parameters: Mapping[str, Any], lanes: int
) -> dict[Variable, np.ndarray]:
    checked, folded = {}, read_folded(description.path).parameters
    for name, value in parameters.items():
        if name not in description.named:
            settable = {key: group for key, group in description.named.items() if is_settable(group[0])}
            expand(name, settable, f"{label} has no parameter")
        variables = description.named[name]
        for variable in variables:
            if not (is_settable(variable) or variable.name in folded):
                raise InputError(f"'{variable.name}' of {label} cannot be set: {_why_not(variable)}.")
        if variables[0].type == "String":
            texts = [value] * lanes if isinstance(value, str) else list(np.atleast_1d(value))
            if len(texts) != lanes or not all(isinstance(text, str) for text in texts):
                raise InputError(f"'{name}' of {label} takes text: one string, or one per lane.")
            checked[variables[0]] = np.array(texts, dtype=object)
            continue
        for variable, column in zip(variables, per_lane(name, value, lanes, len(variables)).T, strict=True):
            outside = (column < variable.low) | (column > variable.high)
            if outside.any():
                raise InputError(
                    f"'{variable.name}' of {label} must lie between {variable.low:g} and {variable.high:g}, "
                    f"not at {column[outside][0]:g}."
                )
            if variable.discrete and (column % 1).any():
                raise InputError(
                    f"'{variable.name}' of {label} takes whole numbers, not {column[column % 1 > 0][0]:g}."
                )
            checked[variable] = column
    return checked


def refuse_ignored(label: str, name: str, wanted: float, found: float) -> None:
    """Some FMUs accept a value, and then calculate their own."""
    if abs(found - wanted) > 1e-6 * abs(wanted):
        raise InputError(
            f"{label} ignored {name} = {wanted:g} and started with {found:g}. "
            "Set the parameter that it is calculated from."
        )


def _why_not(variable: Variable) -> str:
    if variable.causality == "input":
        return "it is an input. Drive it instead"
    if variable.causality == "structuralParameter" or variable.variability == "constant":
        return "it is fixed when the FMU is built. Build it again with that setting"
    if variable.causality == "calculatedParameter":
        return (
            "it is calculated from other parameters or fixed when the FMU is built. "
            "Set what it depends on, or build again with it as a setting"
        )
    return "the model calculates it"
