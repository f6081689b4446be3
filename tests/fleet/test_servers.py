"""Real `cosim fleet serve` processes, on loopback only."""

import os
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import cosim
from agents.fleet.cluster.access import TOKEN_VARIABLE, checked_address
from agents.fleet.cluster.messages import MAX_BYTES, pack
from agents.fleet.cluster.store import Store
from agents.fleet.command import app
from agents.fleet.home.agent import FleetAgent
from agents.fleet.model.records import REQUEST, Strategy, keys_of, recast
from cosim.base.errors import InputError

httpx = pytest.importorskip("httpx")
remote, server = (pytest.importorskip(f"agents.fleet.{name}") for name in ("remote", "cluster.server"))

TOKEN = "a-token-for-these-tests-only"
CAPACITY = 100


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)


@pytest.fixture
def start(tmp_path):
    """Starts a server, and gives its process and address. None may print the token."""
    processes = []

    def start_one(name, *options):
        command = [sys.executable, "-m", "cosim", "fleet", "serve", "--store", tmp_path / name, "--port", "0"]
        command += ["--capacity", str(CAPACITY), *options]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        processes.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment)
        )
        line = processes[-1].stdout.readline()
        assert line.startswith("Serving at "), line
        return processes[-1], line.split()[-1]

    yield start_one
    for process in processes:
        process.kill()
    for process in processes:
        output = process.communicate()[0]
        assert TOKEN not in output
        assert "Traceback" not in output


@pytest.fixture
def homes():
    changes = {"time.repeats": 32, "time.episode": "6d", "time.test": [["01-01", "01-07"]]}
    with closing(cosim.make_lanes("thermostat-fleet", 32, controller="hybrid", split="test", changes=changes)) as env:
        yield env


def drive(env, before_step=lambda step: None, **settings):
    observations, _ = env.reset(seed=0, options={"start": 0})
    agent, rows = FleetAgent(env, 0, **settings), []
    for step in range(env.scenario.time.steps):
        before_step(step)
        actions = agent.act(observations)
        observations, *_, info = env.step(actions)
        rows.append(np.hstack([actions, info["terms"]]))
    return agent, np.array(rows)


def stored_keys(*paths):
    keys = set()
    for path in paths:
        with closing(Store(path)) as store:
            keys.update(keys_of(store.entries()).tolist())
    return keys


def test_two_servers_equal_one_process_and_homes_outlive_them(start, homes):
    first, address = start("first.db")
    second, other = start("second.db", "--join", address)
    agent, served = drive(homes, server=address)
    assert len(agent.client.routes.hosts) >= 6
    assert len(set(agent.client.routes.hosts)) == 2
    assert (served == drive(homes, capacity=CAPACITY)[1]).all()

    second.kill(), second.wait()
    status = CliRunner().invoke(app, ["status", address]).output
    assert [line.split()[1] for line in status.splitlines() if address in line or other in line] == ["up", "down"]
    agent, alone = drive(homes, lambda step: step or (first.kill(), first.wait()), server=address)
    assert agent.summary()["advised_share"] == 0
    assert (alone == drive(homes, strategy="local")[1]).all()


def test_a_server_killed_mid_run_loses_no_acknowledged_report(start, tmp_path, made_up_reports):
    first, address = start("first.db")
    second, _ = start("second.db", "--join", address)
    client, reports = remote.connect(address), made_up_reports(40, 15)
    for number, batch in enumerate(np.split(reports, 15)):
        if number == 8:
            killer = threading.Timer(0.01, second.kill)
            killer.start()
        elif number == 12:
            killer.join(), second.wait()
        client.report(batch)
    assert len(client.unsent)
    acknowledged = set(keys_of(reports).tolist()) - set(keys_of(client.unsent).tolist())

    second, _ = start("second.db", "--join", address)
    held = [
        remote.connector(TOKEN, None)(where or address).status()
        for where in remote.connect(address).routes.addresses.values()
    ]
    assert sum(status["reports"] + status["to_hand_over"] for status in held) >= len(acknowledged)
    # The first try finds the old address dead, and refreshes the map.
    client.report(reports[:0]), client.report(reports[:0])
    assert not len(client.unsent)
    for process in (first, second):
        process.kill(), process.wait()
    assert stored_keys(tmp_path / "first.db", tmp_path / "second.db") == set(keys_of(reports).tolist())


def test_tls_the_token_and_the_limits(start, tmp_path, made_up_reports, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=fleet -addext subjectAltName=IP:127.0.0.1"
    openssl = Path(sys.executable).with_name("openssl")
    subprocess.run(
        [openssl if openssl.exists() else "openssl", *request.split(), "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    _, address = start("fleet.db", "--certificate", certificate, "--key", key)
    with pytest.raises(InputError, match="CERTIFICATE_VERIFY_FAILED"):
        remote.connect(address)
    client, reports = remote.connect(address, authority=certificate), made_up_reports(10, 2)
    client.report(reports)
    assert (client.advise(recast(reports, REQUEST), Strategy.HYBRID)["strategy"] == Strategy.GRADLEARN).all()

    trust = remote.ssl.create_default_context(cafile=certificate)
    with httpx.Client(base_url=f"{address}/v1", verify=trust, trust_env=False) as web:
        assert web.post("/routes").status_code == 401
        web.headers["Authorization"] = f"Bearer {TOKEN}"
        rows = pack(recast(reports, REQUEST))
        bad = [
            rows | {"street": [1]},
            rows | {"indoor": [20]},
            rows | {"indoor": [293] * 20},
            {name: values * 51 for name, values in rows.items()},
        ]
        assert [web.post("/advise", json={"node": 0, "rows": one}).status_code for one in bad] == [400] * 4
        assert web.post("/advise", json={"node": 7, "rows": rows}).status_code == 409
        assert web.post("/report", content="{", headers={"Content-Type": "application/json"}).status_code == 400
        assert web.post("/report", content=b" " * (MAX_BYTES + 1)).status_code == 413
        assert web.post("/report", content=iter([b"{}"])).status_code == 411
    monkeypatch.setenv(TOKEN_VARIABLE, "another-token-altogether")
    with pytest.raises(InputError, match="refused the token"):
        remote.connect(address, authority=certificate)


def test_a_server_is_refused_before_it_listens(tmp_path, monkeypatch):
    monkeypatch.setattr("agents.fleet.command.listen", lambda *_: pytest.fail("it must not listen"))

    def refusal(*options):
        error = CliRunner().invoke(app, ["serve", "--store", str(tmp_path / "fleet.db"), *options]).exception
        assert isinstance(error, InputError)
        return str(error)

    assert "needs TLS" in refusal("--host", "0.0.0.0")
    assert "Cannot use" in refusal("--certificate", str(tmp_path / "missing.pem"))
    assert TOKEN not in refusal("--token-file", TOKEN)
    monkeypatch.delenv(TOKEN_VARIABLE)
    assert "needs a token" in refusal()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "url",
    [
        "http://fleet.example",
        "http://127.0.0.1.example",
        "https://me:secret@fleet.example",
        "https://fleet.example/?secret",
        "fleet.example",
        "http://[::1",
    ],
)
def test_addresses_that_could_leak_the_token_are_refused(url):
    with pytest.raises(InputError) as caught:
        checked_address(url)
    assert "secret" not in str(caught.value)


def test_a_token_file_is_private_and_never_overwritten(tmp_path):
    path = tmp_path / "token"
    output = CliRunner().invoke(app, ["token", str(path)]).output
    assert path.read_text().strip() not in output
    assert path.stat().st_mode & 0o077 == 0
    assert isinstance(CliRunner().invoke(app, ["token", str(path)]).exception, InputError)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "httpx", None)
    monkeypatch.delitem(sys.modules, "agents.fleet.remote")
    with pytest.raises(InputError, match=r"building-cosim\[fleet\]"):
        __import__("agents.fleet.remote")
