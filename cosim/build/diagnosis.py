"""Turns what is wrong with a model into a message with the place and the cure."""

import re
from collections.abc import Callable
from pathlib import Path

from cosim.base.errors import InputError, suggest
from cosim.base.paths import MODELICA
from cosim.build.flat import flat_parameters
from cosim.build.outline import MODEL_KINDS, main_file, outline
from cosim.build.recipe import Recipe

SHOWN_LINES = 40
SHOWN_WARNINGS = 5

_MESSAGE_START = re.compile(r"^(?=(?:\[.*\] )?(?:Error|Warning|Notification): )", re.MULTILINE)
_C_ERROR = re.compile(r"^.*(?:: (?:fatal )?error: |undefined reference|: cannot find ).*", re.MULTILINE)
_WARNING = re.compile(r"(?:\[(.*):\d+:\d+-\d+:\d+\] |\[.*\] )?Warning: ")
_OUR_DOING = re.compile(r"Warning: (?:R|\w+ r)equested package")  # We chose the versions, and tell of it ourselves.
# These name no place, and come with nearly every model that is made from a large library.
_ROUTINE = re.compile(
    r"alias variables with|initial conditions are (?:over|not fully) specified|initialization problem is consistent"
    r"|iteration variables with default"
)
_MISSING_RESOURCE = re.compile(r"Failed to copy path (.*) to \w+\.fmutmp")
_UNKNOWN_SETTING = re.compile(r"\[settings:.*Modified element (\S+) not found")
_UNKNOWN_CLASS = re.compile(r"(?:[Cc]lass|Function|Variable|Import) \.?(\w+)\.[\w.]+ not found in scope")
_UNKNOWN_FLAG = re.compile(r"Error: ((?:Unknown (?:option|debug flag)|Invalid type of flag) .*)")
_UNBALANCED_BUS = re.compile(r"NFConnection\.checkBalance got unbalanced connection (connect\(.*\)):")


def _classes(recipe: Recipe) -> dict[str, str]:
    own = (*recipe.bundled, *recipe.sources[-1:])
    return {name: kind for source in own for name, kind in outline(source).classes.items()}


def check_recipe(recipe: Recipe) -> None:
    """Refuses what omc would accept and should not, or would reject obscurely."""
    classes = _classes(recipe)
    if (kind := classes.get(recipe.model_name, "model")) not in MODEL_KINDS:
        models = [name for name in classes if classes[name] in MODEL_KINDS]
        cure = suggest("", models) if models else "Write a model that is complete."
        place = (recipe.sources or recipe.bundled[:1])[-1]
        raise InputError(f"{place}: {recipe.model_name} is a {kind}, which cannot be simulated. {cure}")
    for source in recipe.sources:
        # omc copies resources with a shell command, which holds their path in double quotes.
        if re.search(r'["$`\\]', str(source.resolve())) and outline(source).reaches_files:
            raise InputError(
                f'OpenModelica cannot take resources from {source}, since the path holds ", $, ` or \\. Rename it.'
            )


def lacks_resource(messages: str) -> bool:
    """omc reports this error and still writes an FMU."""
    return bool(_MISSING_RESOURCE.search(messages))


def _split(messages: str) -> list[str]:
    tidy = re.sub(r":(?:writable|readonly)\]", "]", messages)
    return [message.strip() for message in _MESSAGE_START.split(tidy) if message.strip()]


def _stand_ins(recipe: Recipe) -> list[str]:
    headings = {source: outline(main_file(source)) for source in recipe.sources}
    return [
        f"The sources ask for {name} {recipe.missing[name]}; the nearest found was {heading.version}, in {source}."
        for source, heading in headings.items()
        for name in heading.top_names & recipe.missing.keys()
    ]


def _concerns_author(recipe: Recipe, message: str) -> bool:
    if not (recipe.sources and (warning := _WARNING.match(message))) or _OUR_DOING.match(message):
        return False
    # A library is what states a version. The other sources are the author's own files.
    libraries = [path for path in recipe.sources[:-1] if MODELICA in path.parents or outline(main_file(path)).version]
    if warning[1]:
        own = [source for source in recipe.sources if source not in libraries]
        return warning[1] == "settings" or any(Path(warning[1]).is_relative_to(source.resolve()) for source in own)
    return not (libraries and _ROUTINE.search(message))


def notices(recipe: Recipe, messages: str) -> list[str]:
    """What the author of a model should hear about a build that succeeded."""
    warnings = [message for message in dict.fromkeys(_split(messages)) if _concerns_author(recipe, message)]
    left_out = len(warnings) - SHOWN_WARNINGS
    return [*_stand_ins(recipe), *warnings[:SHOWN_WARNINGS], *([f"({left_out} more warnings)"] * (left_out > 0))]


def explain_failure(recipe: Recipe, messages: str, flat_model: Callable[[], str]) -> str:
    name, classes = recipe.model_name, _classes(recipe)
    if resource := _MISSING_RESOURCE.search(messages):
        return f"{name} loads the resource {resource[1]}, which cannot be read. Put it there, or correct its URI."
    if flag := _UNKNOWN_FLAG.search(messages):
        return f"OpenModelica refuses the flags {' '.join(recipe.omc_flags)}: {flag[1]} `omc --help` lists its flags."
    if bus := _UNBALANCED_BUS.search(messages):
        return (
            f"OpenModelica could not compile {name}: it fails on `{bus[1]}`, since an expandable connector there "
            "holds others. IDEAS 4.0.0 has such buses. Use IDEAS 3.0.0, or remove the word `expandable` from the "
            "buses' classes (in IDEAS, Buildings/Components/Interfaces/*Bus.mo)."
        )
    if setting := _UNKNOWN_SETTING.search(messages):
        return f"{name} has no setting '{setting[1]}'. {suggest(setting[1], flat_parameters(flat_model()))}"
    if name not in classes and re.search(rf"[Cc]lass {re.escape(name)} not found", messages):
        models = [model for model in classes if classes[model] in MODEL_KINDS]
        place = recipe.sources[-1] if recipe.sources else "the plant's packages"
        return f"There is no model '{name}' in {place}. {suggest(name, models)}"

    errors = _C_ERROR.findall(messages) or [message for message in _split(messages) if not _WARNING.match(message)]
    lines = "\n".join(errors or _split(messages)).splitlines()
    if len(lines) > SHOWN_LINES:
        lines[SHOWN_LINES // 2 : -SHOWN_LINES // 2] = ["..."]
    return "\n".join([f"OpenModelica could not compile {name}:", *lines, *_library_advice(recipe, messages)])


def _library_advice(recipe: Recipe, messages: str) -> list[str]:
    unknown = set(_UNKNOWN_CLASS.findall(messages))
    if not (unknown and recipe.sources):
        return _stand_ins(recipe)
    loaded = {name for source in recipe.sources for name in outline(main_file(source)).top_names}
    foreign = set(outline(recipe.sources[-1]).foreign_names)
    wanted = {name: "" for name in sorted(unknown & foreign - loaded) if name[0].isupper()} | dict(recipe.missing)
    return _stand_ins(recipe) + [
        f"The library {f'{name} {version}'.strip()} was not found. Name its folder with --library or `libraries`, "
        f"or download it with `cosim install {f'{name} {version}'.strip()}`."
        for name, version in wanted.items()
    ]
