"""Finds the parameters whose values omc has worked into a model, so that setting them would not have its effect.

omc marks only some of them: when it evaluates a record, the fields and all that they are made from stay settable. So
each binding as it was written is compared with what became of it in the flat model. A parameter that it named and no
longer names was evaluated, and with it all that this parameter is written in terms of.
"""

from collections.abc import Mapping, Sequence

from cosim.build.flat import FlatParameter, flat_parameters, joint_binding
from cosim.build.folded import BuiltValue, Folded
from cosim.build.instance import Binding, Instance
from cosim.build.syntax import enclosing

Flat = Mapping[str, Sequence[FlatParameter]]


def find_folded(instance_text: str, flat_text: str, causalities: Mapping[str, str]) -> Folded:
    """From what getModelInstance and instantiateModel gave, and the `causalities` of the FMU's variables."""
    flat = flat_parameters(flat_text)
    members: dict[str, set[str]] = {}  # the parameters that a name stands for
    for stem in flat:
        for name in enclosing(stem):
            members.setdefault(name, set()).add(stem)
    try:
        instance = Instance(instance_text)
    except ValueError:  # Nothing is known, so each parameter gets a build.
        bindings, evaluated = {stem: Binding(stem) for stem in flat}, set(flat)
    else:
        bindings = {stem: instance.binding_of(stem) for stem in flat}
        evaluated = _evaluated(bindings, instance.shaping_records, flat, members)

    folded = Folded({}, {}, {})
    for stem, elements in flat.items():
        binding = bindings[stem]
        calculated = not members.keys().isdisjoint(binding.sources())
        is_folded = {
            # In a copy of a record, the fields no longer follow each other.
            "parameter": stem in evaluated or (calculated and bool(binding.fields)),
            # omc lists what it marked as calculated.
            "calculatedParameter": not (calculated or binding.final),
        }
        for name, _, value, choices in elements:
            causality = causalities.get(name, "")
            if value is not None and (causality == "parameter" or is_folded.get(causality)):
                table = folded.parameters if is_folded[causality] else folded.others
                table[name] = BuiltValue(value, list(choices.items()), binding.owner)
                if binding.owner not in folded.bindings:
                    as_written = calculated or binding.fields
                    folded.bindings[binding.owner] = binding.portable_text if as_written else joint_binding(elements)
    return folded


def _evaluated(
    bindings: Mapping[str, Binding], shaping: set[str], flat: Flat, members: Mapping[str, set[str]]
) -> set[str]:
    lost = list(shaping - flat.keys())
    for stem, elements in flat.items():
        if any(element.binding for element in elements):
            lost += _lost_names(bindings[stem], elements, flat)
    evaluated: set[str] = set()
    while lost:
        for stem in members.get(lost.pop(), set()) - evaluated:
            evaluated.add(stem)
            lost += bindings[stem].sources()
    spread = {binding.owner: binding for binding in bindings.values() if binding.fields}
    spread = {owner: binding for owner, binding in spread.items() if binding.is_spread}
    return evaluated | {stem for stem, binding in bindings.items() if binding.owner in spread}


def _lost_names(binding: Binding, elements: Sequence[FlatParameter], flat: Flat) -> list[str]:
    """What `binding` names, and the flat `elements` do not."""
    named = binding.sources(branches=bool(binding.fields))
    # A branch that was not taken is gone too, and so is a factor of zero. Outside records omc would have marked
    # whatever it evaluated there.
    if not (binding.fields or any(element.value for element in elements)):
        named = {name for name in named if name not in flat}
    read = set().union(*(element.reads for element in elements))
    entered = {name for each in read for name in enclosing(each)}
    return [name for name in named if name not in entered and read.isdisjoint(enclosing(name))]
