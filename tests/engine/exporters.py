"""Packs tiny.c and probe.c into FMUs that each have one habit of a real exporter."""

import zipfile
from pathlib import Path

from own_models.fmus import compile_c

TINY = """<fmiModelDescription fmiVersion="2.0" modelName="tiny" guid="1" numberOfEventIndicators="0">
<ModelExchange modelIdentifier="model" providesDirectionalDerivative="true" {state}/><ModelVariables>
<ScalarVariable name="heating" valueReference="0" causality="input"><Real start="0" min="0" max="1"/></ScalarVariable>
<ScalarVariable name="heater" valueReference="1" initial="exact"><Real start="293.15" unit="K"/></ScalarVariable>
<ScalarVariable name="room" valueReference="2" causality="output" initial="exact"><Real start="293.15"/>
</ScalarVariable>
<ScalarVariable name="der(heater)" valueReference="3"><Real derivative="2"/></ScalarVariable>
<ScalarVariable name="der(room)" valueReference="4"><Real derivative="3"/></ScalarVariable>
<ScalarVariable name="asked" valueReference="5"><Real/></ScalarVariable>
</ModelVariables><ModelStructure><Outputs><Unknown index="3" dependencies=""/></Outputs>
<Derivatives><Unknown index="4" {follows}/><Unknown index="5"/></Derivatives></ModelStructure></fmiModelDescription>"""
PROBE = {
    2: """<fmiModelDescription fmiVersion="2.0" modelName="Probe" guid="{token}" numberOfEventIndicators="0">
<ModelExchange modelIdentifier="model"/><ModelVariables>
<ScalarVariable name="x" valueReference="1" causality="output" initial="exact"><Real start="0"/></ScalarVariable>
<ScalarVariable name="der(x)" valueReference="2"><Real derivative="1"/></ScalarVariable>
<ScalarVariable name="ticks" valueReference="3" causality="output" variability="discrete"><Integer/></ScalarVariable>
<ScalarVariable name="count" valueReference="4" causality="input" variability="discrete"><Integer start="0"/>
</ScalarVariable>
</ModelVariables><ModelStructure><Outputs><Unknown index="1"/><Unknown index="3"/></Outputs>
<Derivatives><Unknown index="2"/></Derivatives></ModelStructure></fmiModelDescription>""",
    3: """<fmiModelDescription fmiVersion="3.0" modelName="Probe" instantiationToken="{token}">
<ModelExchange modelIdentifier="model"/><ModelVariables>
<Float64 name="x" valueReference="1" causality="output" variability="continuous" initial="exact" start="0"/>
<Float64 name="der(x)" valueReference="2" variability="continuous" derivative="1"/>
<Int32 name="ticks" valueReference="3" causality="output" variability="discrete" initial="exact" start="0"/>
<Clock name="sampler" valueReference="7" causality="input" {clock}/>
</ModelVariables><ModelStructure><Output valueReference="1"/><Output valueReference="3"/>
<ContinuousStateDerivative valueReference="2"/></ModelStructure></fmiModelDescription>""",
}


def _pack(folder, source, description, platform, *flags):
    compile_c(Path(__file__).with_name(source), folder / "model.so", "-w", *flags)
    with zipfile.ZipFile(folder / "Model.fmu", "w") as fmu:
        fmu.writestr("modelDescription.xml", description)
        for binary in folder.glob("*.so"):
            fmu.write(binary, f"binaries/{platform}/{binary.name}")
    return folder / "Model.fmu"


def tiny(folder, habit, follows="", claims_state=False):
    flags = [f"-D{habit}"]
    if habit == "CARRIED":
        (folder / "count.c").write_text("int count_start(void) { static int starts; return starts++; }")
        compile_c(folder / "count.c", folder / "libcount.so", "-Wl,-soname,libcount.so")
        flags += [f"-L{folder}", "-lcount"]
    state = 'canGetAndSetFMUstate="true" canSerializeFMUstate="true"' if claims_state else ""
    return _pack(folder, "tiny.c", TINY.format(follows=follows, state=state), "linux64", *flags)


def probe(folder, token, version, clock='intervalVariability="constant" intervalDecimal="600"'):
    platform = "linux64" if version == 2 else "x86_64-linux"
    return _pack(folder, "probe.c", PROBE[version].format(token=token, clock=clock), platform, f"-DFMI={version}")
