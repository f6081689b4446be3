"""A real Ray cluster of two nodes, on loopback. The nodes have no FMUs, and are never told where the study lies."""

import ipaddress
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from cosim.base.paths import user_cache


class Nodes:
    def __init__(self, home):
        self.home = home
        (user_cache() / "kernels").mkdir(parents=True, exist_ok=True)
        (home / "kernels").symlink_to(user_cache() / "kernels")
        self.keeper = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("ray_nodes.py")],
            cwd=home,
            env=os.environ | {"HOME": str(home), "COSIM_CACHE": str(home), "DIARY": str(home / "diary")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.address, second = self.keeper.stdout.readline().split()
        self.second = int(second)
        (home / "diary").touch()

    def diary(self):
        return [line.split() for line in (self.home / "diary").read_text().splitlines()]


def family(pid):
    return [root := psutil.Process(pid), *root.children(recursive=True)]


def kill(pid):
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture(scope="module")
def nodes():
    # A short path, since Ray keeps sockets there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        nodes = Nodes(Path(home))
        with nodes.keeper:
            yield nodes
            kill(nodes.keeper.pid)


def addresses(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for connection in process.net_connections():
                for end in filter(None, (connection.laddr, connection.raddr)):
                    address = ipaddress.ip_address(end.ip)
                    yield getattr(address, "ipv4_mapped", None) or address


def test_two_nodes_give_the_results_of_one_machine_and_outlive_a_crash(nodes, study, finished):
    agent = '{kind = "study_agents:Climber", offsets = "offsets.txt", crash = true}'
    crashing = f"--set=controllers.crashing={{agent = {agent}}}"
    process = study.start("run", study.scenario, crashing, "--cluster", nodes.address, "--out", "run")
    seen = set()
    while process.poll() is None:
        seen.update(addresses([psutil.Process(process.pid), *family(nodes.keeper.pid)]))
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
    errors = process.communicate()[1]
    assert process.returncode == 1, errors
    assert "crashed (Segmentation fault)" in errors
    assert "4 of 6 jobs are finished" in errors
    pd.testing.assert_frame_equal(study.results("run"), finished.results(finished.run), check_exact=True)
    ours, theirs = (run / "trajectories/mine_low_seed1.parquet" for run in (study.path / "run", finished.run))
    assert ours.read_bytes() == theirs.read_bytes()
    assert errors.count("Warning: Coil") == 1
    assert study.warnings("run") == finished.warnings(finished.run)
    assert (study.path / "run/policies/mine_low_seed1/airflow.txt").exists()

    reads = [line for line in nodes.diary() if line[0] == "from"]
    assert len(reads) == 2
    assert not any(Path(file).is_relative_to(study.path) for _, *files, _ in reads for file in files)
    assert not (nodes.home / "fmus").exists()
    assert seen
    assert all(address.is_loopback for address in seen), seen


def test_a_lost_nodes_job_goes_on_from_its_checkpoint_on_another(nodes, study, finished):
    (nodes.home / "diary").write_text("")
    command = ("run", study.scenario, "--set=controllers.mine.agent.waits_on=second", "--cluster", nodes.address)
    process = study.start(*command)
    study.wait_until(lambda: ["waiting"] in nodes.diary() and list(study.path.glob("runs/study/jobs/mine*")))
    study.wait_until(lambda: list(study.path.glob("runs/study/checkpoints/*.safetensors")))
    kill(nodes.second)
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 1, errors
    assert "A node of the cluster failed" in errors

    (nodes.home / "diary").write_text("")
    study.cosim(*command)
    assert [(line[0], line[-1] == "head") for line in nodes.diary()] == [("100", False), ("from", True)]
    pd.testing.assert_frame_equal(study.results("runs/study"), finished.results(finished.run), check_exact=True)


def test_an_address_where_nothing_listens_is_refused(study):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        output = study.cosim("run", study.scenario, "--cluster", f"127.0.0.1:{held.getsockname()[1]}", status=2)
    assert output.startswith("Error: Cannot join the Ray cluster")
