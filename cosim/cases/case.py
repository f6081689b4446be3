"""What a test case says of itself: its points, its named periods, and the signals that its KPIs are made of."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from cosim.base.durations import DAY
from cosim.base.errors import InputError, suggest, within
from cosim.base.settings import MAX_BYTES, Positive, first_fault
from cosim.build.archive import open_archive
from cosim.build.case_files import SETTINGS, holds_case
from cosim.build.description import Description, Variable, describe
from cosim.models import ResolvedModel

SAMPLING = 30.0  # seconds between the results from which BOPTEST works out its KPIs
WARMUP = HALF_PERIOD = 7 * DAY
Price = Literal["constant", "dynamic", "highly_dynamic"]
PRICES: dict[Price, str] = {
    "constant": "PriceElectricPowerConstant",
    "dynamic": "PriceElectricPowerDynamic",
    "highly_dynamic": "PriceElectricPowerHighlyDynamic",
}
PEAKS = {"pele_tot": "ElectricPower", "pgas_tot": "GasPower", "pdih_tot": "DistrictHeatingPower"}
_POWERS = (*PEAKS.values(), "BiomassPower", "SolarThermalPower")
_Time = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Config(BaseModel):
    name: str = Field(pattern=r"^[\w.-]{1,100}$")
    area: Positive
    step: Positive
    start_time: _Time = 0.0
    warmup_period: _Time = 0.0
    resource_file_exclusion: list[str] = []


class Band(NamedTuple):
    """A signal, and the columns of data that it is to stay between."""

    signal: str
    lower: str | None
    upper: str


@dataclass(frozen=True, eq=False)
class Case:
    description: Description
    kpis: dict[str, list[str]]
    days: dict[str, float]
    config: Config

    @property
    def points(self) -> dict[str, Variable]:
        """Each input that overwrites a signal of the case's own controller, by the name of its switch."""
        inputs = {variable.name: variable for variable in self.description.having("input")}
        switches = {f"{name[:-2]}_activate": own for name, own in inputs.items() if name.endswith("_u")}
        return {switch: own for switch, own in switches.items() if switch in inputs}

    @property
    def periods(self) -> dict[str, tuple[float, float]]:
        return {name: (day * DAY - HALF_PERIOD, day * DAY + HALF_PERIOD) for name, day in self.days.items()}

    @property
    def powers(self) -> list[tuple[str, str]]:
        """Each metered signal with its source of energy."""
        return [(signal, source) for source in _POWERS for signal in self.kpis.get(source, ())]

    def bands(self, kpi: str) -> tuple[list[Band], int]:
        """Those of `tdis_tot` or `idis_tot`, and the number of zones that their sum is divided by."""
        thermal = kpi == "tdis_tot"
        pattern = r"(?:Air|Operative)ZoneTemperature(\[.*\])" if thermal else r"CO2Concentration(\[.*\])"
        zones = [match for source in self.kpis if (match := re.fullmatch(pattern, source))]
        return [
            Band(signal, f"LowerSetp{zone[1]}", f"UpperSetp{zone[1]}")
            if thermal
            else Band(signal, None, f"UpperCO2{zone[1]}")
            for zone in zones
            for signal in self.kpis[zone[0]]
        ], len(zones)


def case_of(model: ResolvedModel) -> Case | None:
    with within(model.label):
        return _read(model.path, model.path.stat().st_mtime_ns)


def require_case(model: ResolvedModel) -> Case:
    if not (case := case_of(model)):
        raise InputError(f"{model.label} is not a test case. Put {', '.join(SETTINGS)} beside it or in its resources.")
    return case


@lru_cache(maxsize=32)
def _read(fmu: Path, _: int) -> Case | None:
    if not holds_case(fmu):
        return None
    forms = dict[str, list[str]], dict[str, Annotated[float, Field(ge=HALF_PERIOD / DAY, le=365)]], Config
    case = Case(describe(fmu), *(_settings(fmu, name, form) for name, form in zip(SETTINGS, forms, strict=True)))
    for source in case.kpis.keys() & {"AirZoneTemperature", "OperativeZoneTemperature", "CO2Concentration"}:
        raise InputError(f"kpis.json: {source} needs the zone that its limits are for, as in {source}[1].")
    outputs = [variable.name for variable in case.description.having("output")]
    for source, signal in ((source, signal) for source, signals in case.kpis.items() for signal in signals):
        if signal not in outputs:
            raise InputError(f"kpis.json: {source}: the model has no output '{signal}'. {suggest(signal, outputs)}")
    return case


def _settings(fmu: Path, name: str, form: Any) -> Any:
    with open_archive(fmu) as archive, archive.open(f"resources/{name}") as file:
        content = file.read(MAX_BYTES)
    try:
        return TypeAdapter(form).validate_python(json.loads(content))
    except ValidationError as error:
        raise InputError(f"{name}: {first_fault(error)}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}.") from None
