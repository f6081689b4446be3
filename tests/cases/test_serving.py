"""`cosim serve`, on loopback, as BOPTEST's clients use it."""

import asyncio
import math
import os
import ssl
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import cosim
from cosim.base.durations import DAY, HOUR, YEAR
from cosim.base.errors import InputError
from cosim.cli import application
from cosim.cli.serve import TOKEN_VARIABLE
from cosim.service import running
from cosim.service.session import Session, find_case

httpx = pytest.importorskip("httpx")
TOKEN = "a-token-for-these-tests-only"


@contextmanager
def serving(*arguments):
    command = [sys.executable, "-m", "cosim", "serve", *arguments, "--port", "0"]
    environment = {key: value for key, value in os.environ.items() if key != TOKEN_VARIABLE}
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment)
    try:
        line = process.stdout.readline()
        assert line.startswith("Serving "), process.stderr.read()
        yield line.split()[-1]
    finally:
        process.terminate()
        assert "Traceback" not in process.communicate()[1]


@pytest.fixture(scope="module")
def web(room):
    with (
        serving(room, "--max-tests", "2") as address,
        httpx.Client(base_url=address, trust_env=False, timeout=120) as own,
    ):
        yield own


@pytest.fixture(scope="module")
def testid(web):
    return web.post("/testcases/room/select").json()["testid"]


@pytest.fixture
def ask(web, testid):
    def one(method, verb, status=200, **body):
        response = web.request(method, f"/{verb}/{testid}", json=body)
        assert response.status_code == response.json()["status"] == status, response.text
        return response.json()["payload" if status == 200 else "message"]

    one("PUT", "scenario", time_period="peak_heat_day", electricity_price="constant")
    one("PUT", "step", step=900)
    return one


def test_a_case_describes_itself(web, ask, testid):
    assert web.get("/testcases").json() == [{"testcaseid": "room"}]
    assert web.get(f"/status/{testid}").json() == "Running"
    assert ask("GET", "name") == {"name": "room"}
    inputs = ask("GET", "inputs")
    assert inputs["oveHea_u"] == {"Unit": "W", "Description": "Heat to the room", "Minimum": 0, "Maximum": 4000}
    assert inputs["oveHea_activate"]["Maximum"] is None
    assert set(ask("GET", "measurements")) == {"reaT_y", "reaCO2_y", "reaGas_y", "reaFan_y"}
    assert ask("GET", "forecast_points")["PriceGasPower"]["Unit"] == "($/Euro)/kWh"


def test_an_input_reports_the_value_in_force_and_stays_as_it_was_set(web, ask, testid):
    assert ask("POST", "advance", oveHea_u=5)["oveHea_u"] == pytest.approx(1530)
    ask("POST", "advance", oveHea_u=0, oveHea_activate=1)
    state = ask("POST", "advance")
    assert state["time"] == 14 * DAY + 2700
    assert state["reaT_y"] == pytest.approx(278.15 + 15.3 * math.exp(-1800 / 36_000))
    answer = web.post(f"/advance/{testid}", data={"oveHea_u": "5000", "oveHea_activate": "True"}).json()
    assert answer["payload"]["oveHea_u"] == 4000
    assert answer["message"].startswith("WARNING")


def test_results_hold_the_warm_up_at_every_30_seconds(ask):
    assert ask("PUT", "initialize", start_time=HOUR, warmup_period=DAY)["time"] == HOUR
    ask("POST", "advance")
    results = ask("PUT", "results", point_names=["reaT_y"], start_time="-inf", final_time=HOUR + 45)
    assert results["time"] == list(range(0, 3631, 30))
    assert results["reaT_y"][10] == pytest.approx(318.15 - 35 * math.exp(-300 / 36_000))


def test_a_period_ends_with_the_kpis_of_the_run_in_process(ask, room):
    setpoints = np.random.default_rng(0).uniform(291, 298, 14)
    ask("PUT", "step", step=DAY)
    for setpoint in setpoints:
        ask("POST", "advance", oveSet_u=setpoint, oveSet_activate=1)
        ask("GET", "kpi")
    assert ask("POST", "advance") == {}
    ask("PUT", "scenario", electricity_price="dynamic")
    kpis = ask("GET", "kpi")
    assert kpis.pop("pdih_tot") is None
    assert 0 < kpis.pop("time_rat") < 1
    changes = {"task.actions": ["oveSet_u"], "price": "dynamic"}
    with closing(cosim.make_lanes(room, 1, split="test", changes=changes)) as env:
        env.reset(seed=0)
        env.system.skip(1344, setpoints.repeat(96)[:, None, None])
        assert kpis == pytest.approx({name: env.signal(name).item() for name in kpis}, rel=2e-4)


def test_forecasts_step_or_interpolate_and_err_by_their_seed(ask):
    true = ask("PUT", "forecast", point_names=["TDryBul", "PriceElectricPowerDynamic"], horizon=8 * DAY, interval=DAY)
    assert true["PriceElectricPowerDynamic"] == [0.1] * 7 + [0.5] * 2
    assert true["TDryBul"] == pytest.approx(270 + 36.5 * np.array(true["time"]) / YEAR)
    ask("PUT", "scenario", temperature_uncertainty="low", solar_uncertainty="high", seed=5)
    day = {"point_names": ["TDryBul", "HGloHor"], "horizon": DAY, "interval": HOUR}
    erring = ask("PUT", "forecast", **day)
    first_error = np.random.RandomState(5 + round(14 * DAY)).normal(0, 0.6)
    assert erring["TDryBul"][0] == pytest.approx(true["TDryBul"][0] - first_error)
    assert 60 <= min(erring["HGloHor"]) < max(erring["HGloHor"]) <= 600
    ask("POST", "advance")
    later = ask("PUT", "forecast", **day)["TDryBul"]
    assert later[0] == pytest.approx(0.75 * erring["TDryBul"][0] + 0.25 * erring["TDryBul"][1])
    assert "at most 172800 s" in ask("PUT", "forecast", 400, **day | {"horizon": 3 * DAY})


def test_bad_requests_are_refused_and_change_nothing(web, ask, testid):
    assert "Did you mean 'oveHea_u'" in ask("POST", "advance", 400, oveHeat_u=1)
    assert "0 or 1" in ask("POST", "advance", 400, oveHea_activate=2)
    assert "finite number" in ask("POST", "advance", 400, oveHea_activate=1, oveHea_u="nan")
    assert "step" in ask("PUT", "step", 400, step=-1)
    assert "warmup_period" in ask("PUT", "initialize", 400, start_time=0)
    assert "at most" in ask("PUT", "initialize", 400, start_time=50 * YEAR, warmup_period=50 * YEAR)
    assert "peak_heat_day" in ask("PUT", "scenario", 400, time_period="peak_day", electricity_price="dynamic")
    assert "reaT_y" in ask("PUT", "results", 400, point_names=["reaT"], start_time=0, final_time=1)
    assert "at most" in ask("PUT", "forecast", 400, point_names=["TDryBul"], horizon=YEAR, interval=1)
    assert ask("GET", "scenario")["electricity_price"] == "constant"
    state = ask("POST", "advance")
    assert (state["time"], state["oveHea_activate"]) == (14 * DAY + 900, 0)

    assert web.get("/kpi/nothing").json()["errors"][0]["msg"] == "Invalid testid: nothing"
    assert web.post("/testcases/hall/select").status_code == 404
    bodies = [b"{", b"[1]", b'{"a": [[1]]}', b" " * (2**20 + 1)]
    assert [web.post(f"/advance/{testid}", content=body).status_code for body in bodies] == [400, 400, 400, 413]
    for header in ({"Origin": "https://page.example"}, {"Host": "page.example"}):
        assert web.get("/version", headers=header).status_code == 403


def test_a_failed_test_can_start_again(ask):
    ask("PUT", "step", step=DAY)
    assert "too hot" in ask("POST", "advance", 500, oveHea_u=4000, oveHea_activate=1)
    assert "Initialize" in ask("POST", "advance", 500)
    ask("PUT", "scenario", time_period="peak_heat_day")
    assert ask("POST", "advance")["reaT_y"] == pytest.approx(293.45)


def test_tests_are_limited_and_a_crash_ends_only_its_own(web, ask):
    other = web.post("/testcases/room/select").json()["testid"]
    assert web.post("/testcases/room/select").status_code == 503
    crashed = web.post(f"/advance/{other}", json={"oveHea_u": 1234.5, "oveHea_activate": 1})
    assert (crashed.status_code, "crashed" in crashed.json()["message"]) == (500, True)
    assert web.get(f"/status/{other}").status_code == 400
    assert ask("POST", "advance")["reaT_y"] == pytest.approx(293.45)


def test_an_idle_test_gives_way(room, monkeypatch):
    monkeypatch.setattr(running, "IDLE_SECONDS", 0)
    with closing(running.RunningTests([], {}, 1)) as tests:
        _, tests.cases["room"] = find_case(str(room), {})
        tests.by_id["idle"] = idle = running.RunningTest()
        assert [asyncio.run(tests.select("room"))] == list(tests.by_id)
        assert not idle.worker.alive


def test_a_bundled_plant_runs_under_its_baseline_until_it_is_overwritten():
    session = Session(find_case("valve", {})[1])
    with closing(session.emulator.system), closing(cosim.make_lanes("valve", 1, controller="pi", split="test")) as env:
        time = env.scenario.time
        env.reset(options={"start": time.test[0][0], "seeds": env.scenario.seed})
        env.system.skip(round(time.warmup / time.step))
        before = env.signal("tracking_error").item()
        env.system.skip(60)
        session.put_scenario({"time_period": "test_1"})
        session.put_step({"step": 60 * time.step})
        session.post_advance({})
        assert session.get_kpi({})[1]["tracking_error"] == pytest.approx(env.signal("tracking_error").item() - before)
        _, state = session.post_advance({"valve_command_u": 0.25, "valve_command_activate": 1})
        assert state["valve_command_u"] == 0.25


def test_other_addresses_need_tls_and_a_token(room, tmp_path, monkeypatch):
    certificate, key, token = (tmp_path / name for name in ("certificate.pem", "key.pem", "token"))
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=cases -addext subjectAltName=IP:127.0.0.1"
    openssl = own if (own := Path(sys.executable).with_name("openssl")).exists() else "openssl"
    subprocess.run([openssl, *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ["--certificate", str(certificate), "--key", str(key)]
    monkeypatch.setattr("cosim.base.serving.listen", lambda *_: pytest.fail("it must not listen"))
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    for options, message in (([], "needs TLS"), (tls, "needs a token")):
        error = CliRunner().invoke(application(), ["serve", str(room), "--host", "0.0.0.0", *options]).exception
        assert isinstance(error, InputError)
        assert message in str(error)

    token.write_text(TOKEN)
    trust = ssl.create_default_context(cafile=certificate)
    with serving(room, *tls, "--token-file", token) as address, httpx.Client(verify=trust, trust_env=False) as web:
        assert web.get(f"{address}/version").status_code == 401
        assert web.get(f"{address}/version", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        assert web.get(f"{address}/version".replace("//", f"//token:{TOKEN}@")).status_code == 200
