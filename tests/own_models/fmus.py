"""Packs room.c into FMUs, with whatever description a test wants."""

import subprocess
import zipfile
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import fmpy

from cosim.build.toolchain import require_compiler

SOURCE = Path(__file__).with_name("room.c")
KINDS = [(2, "me"), (2, "cs"), (3, "me"), (3, "cs")]
ARRAYS = ("heat", "T", "rate")
# Each variable's reference, its FMI 2 and FMI 3 types, its causality and its other attributes.
VARIABLES = {
    "time": (0, "Real", "Float64", "independent", {}),
    "heat": (1, "Real", "Float64", "input", {"start": 0, "min": 0, "max": 1}),
    "T": (3, "Real", "Float64", "output", {"unit": "degC"}),
    "rate": (5, "Real", "Float64", "local", {}),
    "outdoor_temperature": (7, "Real", "Float32", "input", {"start": 10, "unit": "degC"}),
    "boost": (8, "Integer", "UInt8", "input", {"start": 0, "min": 0, "max": 200}),
    "enabled": (9, "Boolean", "Boolean", "input", {"start": "true"}),
    "mode": (10, "Enumeration", "Enumeration", "input", {"start": 1, "declaredType": "Mode"}),
    "tau": (11, "Real", "Float64", "parameter", {"start": 3600, "min": 0, "unit": "s"}),
    "fault_time": (12, "Real", "Float64", "parameter", {"start": 5000}),
    "label": (13, "String", "String", "parameter", {"start": ""}),
    "warm": (14, "Boolean", "Boolean", "output", {}),
    "warm_since": (15, "Real", "Float64", "output", {"variability": "discrete"}),
    "ticks": (16, "Integer", "Int32", "output", {}),
    "mode_seen": (17, "Enumeration", "Enumeration", "output", {"declaredType": "Mode"}),
    "label_length": (18, "Integer", "Int64", "output", {}),
    "stored": (19, "Real", "Float64", "output", {}),
    "margin": (20, "Real", "Float64", "local", {}),
    "kelvin": (21, "Real", "Float64", "local", {"unit": "K"}),
    "idle": (22, "Real", "Float64", "local", {}),
}
INPUTS = [name for name, variable in VARIABLES.items() if variable[3] == "input"]
OUTPUTS = [name for name, variable in VARIABLES.items() if variable[3] == "output"]


def compile_c(source, library, *flags):
    tools = require_compiler().parent
    compiler = next(tools.glob("*-conda-*-gcc"), "cc")
    subprocess.run([compiler, "-shared", "-fPIC", "-o", library, source, "-lm", *flags], check=True)
    return library


def only(*names):
    """Changes that hide all other inputs and outputs."""
    return {name: {"causality": "local", "start": None} for name in {*INPUTS, *OUTPUTS} - set(names)}


def _add(parent, tag, **attributes):
    return SubElement(parent, tag, {key: str(value) for key, value in attributes.items() if value is not None})


def description(version, interface, habits, changes, experiment):
    root = Element("fmiModelDescription", fmiVersion=f"{version}.0", modelName="Room")
    root.set("guid" if version == 2 else "instantiationToken", f"room {habits}")
    flags = {"canBeInstantiatedOnlyOncePerProcess": str("once" in habits).lower()}
    if interface == "cs":
        flags["canHandleVariableCommunicationStepSize"] = str("fixed" not in habits).lower()
    _add(root, {"me": "ModelExchange", "cs": "CoSimulation"}[interface], modelIdentifier="room", **flags)
    types = _add(root, "TypeDefinitions")
    if version == 2:
        root.set("numberOfEventIndicators", "1")
        mode = _add(_add(types, "SimpleType", name="Mode"), "Enumeration")
    else:
        mode = _add(types, "EnumerationType", name="Mode")
    for value, name in enumerate(("eco", "comfort", "party"), 1):
        _add(mode, "Item", name=name, value=value)
    if experiment:
        _add(root, "DefaultExperiment", **experiment)

    variables, structure = _add(root, "ModelVariables"), _add(root, "ModelStructure")
    outputs = _add(structure, "Outputs") if version == 2 else structure
    for key, (reference, *types, causality, attributes) in VARIABLES.items():
        kind, given = types[version - 2], {"name": key, "causality": causality, **attributes, **changes.get(key, {})}
        variability = "fixed" if causality == "parameter" else "continuous" if types[0] == "Real" else "discrete"
        common = {"causality": given.pop("causality"), "variability": given.pop("variability", variability)}
        name, is_output = given.pop("name"), common["causality"] == "output"
        # With an element at each reference, an FMI 2 variable's index is its reference plus one.
        for element in range(2 if key in ARRAYS else 1) if version == 2 else ():
            label = f"{name}[{element + 1}]" if key in ARRAYS else name
            variable = _add(variables, "ScalarVariable", name=label, valueReference=reference + element, **common)
            _add(variable, kind, **given, derivative=reference + element - 1 if key == "rate" else None)
            if is_output:
                _add(outputs, "Unknown", index=reference + element + 1)
        if version == 3:
            given["derivative"] = 3 if key == "rate" else None
            variable = _add(variables, kind, name=name, valueReference=reference, **common, **given)
            if key in ARRAYS:
                _add(variable, "Dimension", start=2)
            if kind == "String":
                _add(variable, "Start", value=variable.attrib.pop("start"))
            if is_output:
                _add(outputs, "Output", valueReference=reference)
    for number in range(20_000) if "bulky" in habits else ():  # as many as a library model has
        _add(_add(variables, "ScalarVariable", name=f"spare{number}", valueReference=22), "Real")
    if version == 2:
        derivatives = _add(structure, "Derivatives")
        for index in (6, 7):
            _add(derivatives, "Unknown", index=index)
    else:
        _add(structure, "ContinuousStateDerivative", valueReference=5)
        _add(structure, "EventIndicator", valueReference=20)
    return tostring(root)


def pack(path, binary, version, interface, habits="", changes=None, experiment=None, platform=None):
    platform = platform or (fmpy.platform if version == 2 else fmpy.platform_tuple)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("modelDescription.xml", description(version, interface, habits, changes or {}, experiment))
        archive.writestr("resources/stored.txt", "42.5")
        archive.write(binary, f"binaries/{platform}/room{fmpy.sharedLibraryExtension}")
    return path
