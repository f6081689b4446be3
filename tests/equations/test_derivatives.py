"""The derivatives of a step, against those of its closed form and against differences."""

import numpy as np
import pytest

import cosim


def heater(temperature, power, capacity, loss, threshold, time):
    rate = loss / capacity
    switched = np.log(temperature / threshold) / rate
    if time < switched.real:
        return temperature * np.exp(-rate * time)
    return power / loss + (1.1 * threshold - power / loss) * np.exp(-rate * (time - switched))


@pytest.mark.parametrize("step", [5, 60])
def test_they_pass_through_an_event_whose_time_moves(built, step):
    names, values = ["capacity", "loss", "threshold"], np.array([20, 35, 100, 2, 18.0])
    with cosim.load(built("Heater"), step=step, parameters={"loss": 2}, tolerance=1e-9) as plant:
        plant.reset()
        found = plant.derivatives(35, names)
        assert plant.time == 0
        after = dict(zip(plant.outputs, plant.step(35)[0], strict=True))["temperature"]
    assert after == pytest.approx(heater(*values, step))
    expected = np.array([heater(*(values + 1e-20j * unit), step).imag / 1e-20 for unit in np.eye(5)])
    assert found.columns[1:] == ["power", *names]
    assert found.states[0, 0] == pytest.approx(expected, rel=1e-6, abs=1e-9)
    lost = found.outputs[0, plant.outputs.index("lost")]
    assert lost == pytest.approx(2 * expected + after * np.eye(5)[3], rel=1e-6, abs=1e-9)


@pytest.mark.parametrize(("name", "step", "outputs"), [("Tabled", 0.7, ["root"]), ("Constructs", 0.3, None)])
def test_they_pass_through_systems_loops_tables_and_c_code(built, name, step, outputs):
    outputs = outputs or ["rest", "pair.first", "sum_up", "root", "few[2]", "many[5]", "waves", "sampled"]
    with cosim.load(built(name), 2, step=step, outputs=outputs, tolerance=1e-10) as plant:
        plant.reset()
        plant.step(0.3)
        saved, found = plant.snapshot(0), plant.derivatives(0.6)
        plant.restore(saved, [0, 1])
        above, below = plant.step([0.6001, 0.5999])
    assert found.outputs[0, :, -1] == pytest.approx((above - below) / 2e-4, rel=1e-4, abs=1e-6)
    assert np.abs(found.outputs[0, :, -1]).min() > 1e-4


def test_a_sample_moves_with_its_period(built):
    with cosim.load(built("Heater"), step=7, outputs=["read_at"]) as plant:
        plant.reset()
        assert plant.derivatives(30, "period").outputs[0, 0, -1] == pytest.approx(3)


def test_what_has_none_is_refused(built):
    with cosim.load(built("Tabled"), step=1) as plant:
        plant.reset()
        with pytest.raises(cosim.InputError, match="has a table that is made from these parameters"):
            plant.derivatives(0, ["top"])
    with cosim.load(built("Heater"), step=1, backend="native") as plant:
        plant.reset()
        with pytest.raises(cosim.InputError, match="only the backend 'equations' can"):
            plant.derivatives(0)
