"""Small Modelica models drawn by seed, run with default settings and held to closed forms or a tight reference."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import cosim
from benchmarks.model_parts import PARTS, Part, Random

MODELS, RUNS, BACKENDS = 200, 6, ("auto", "native")
ALLOWED = 1e-3  # of an output's range, or of 1 if that is more
_SPAN = 14_400
_STEPS, _STARTS = (10, 60, 300, 900, 900, 3600, 7200), (0, 0, 86400, 200 * 86400)


def _source(parts: Sequence[Part]) -> str:
    def numbered(text: Callable[[Part], str]) -> list[str]:
        return [f"  {text(part)}".replace("@", str(number)) for number, part in enumerate(parts)]

    heading = ["model Drawn", "  parameter Real start = 0;", "  input Real u(min = 0, max = 1);"]
    declared = numbered(lambda part: f"output {part.output}; {part.declarations}")
    return "\n".join([*heading, *declared, "equation", *numbered(lambda part: part.equations), "end Drawn;\n"])


def errors(seed: int, kinds: Sequence[Callable[[Random], Part]] = ()) -> dict[str, float]:
    """The largest error of each part, by its kind and by how the model was run. The kinds are drawn unless given."""
    random, found = np.random.default_rng(seed), {}
    kinds = kinds or [PARTS[number] for number in random.integers(len(PARTS), size=random.integers(1, 6))]
    parts = [kind(random) for kind in kinds]
    with TemporaryDirectory() as folder:
        (file := Path(folder, "Drawn.mo")).write_text(_source(parts), encoding="utf-8")
        for _ in range(RUNS):
            step, start = int(random.choice(_STEPS)), int(random.choice(_STARTS))
            times = step * np.arange(min(_SPAN // step, 300) + 1.0)
            inputs = random.random(len(times))[np.arange(len(times) - 1) // random.choice([1, 1, 3, 50])]
            outputs = [f"y{number}" for number in range(len(parts))]
            truths, options = [part.truth(times, inputs) for part in parts], {"step": step, "start": start}
            for backend in BACKENDS:
                with cosim.load(
                    file, outputs=outputs, parameters={"start": start}, backend=backend, **options
                ) as plant:
                    plant.reset(inputs=inputs[:1])
                    ours = plant.run(inputs[:, None])[:, 0]
                for kind, truth, name, column in zip(kinds, truths, outputs, ours.T, strict=True):
                    place = f"seed {seed}, {kind.__name__} {name}, step {step} from {start}, on {plant.backend}"
                    found[place] = max(found.get(place, 0), np.abs(column - truth[1:]).max() / max(np.ptp(truth), 1))
    return found


def _errors_or_failure(seed: int) -> dict[str, float]:
    try:
        return errors(seed)
    except (cosim.InputError, cosim.SimulationError) as error:
        print(f"Seed {seed}: {error}", file=sys.stderr)
        return {f"seed {seed} failed": np.inf}


def measure(seeds: Sequence[int] = range(MODELS)) -> list[tuple[str, str]]:
    with ProcessPoolExecutor() as pool:
        found = {place: error for model in pool.map(_errors_or_failure, seeds) for place, error in model.items()}
    wrong = [(place, f"{error:.1e}") for place, error in found.items() if not error <= ALLOWED]
    sizes = np.array(list(found.values()))
    summary = (
        f"{len(wrong)} of {len(sizes):,} beyond {ALLOWED:g}; median {np.median(sizes):.0e}, worst {sizes.max():.0e}"
    )
    compiled = sum(place.endswith("on equations") for place in found)
    summary += f"; {compiled:,} are on `equations`"
    return [(f"{len(seeds)} drawn models, {RUNS} runs of each: errors of their outputs", summary), *wrong]
