"""Seats on the nodes of a Ray cluster. All that a job reads and writes passes through this process."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cosim.base.errors import InputError, SimulationError
from cosim.base.files import replacing
from cosim.base.kinds import locate
from cosim.results.folder import RunFolder, versions
from cosim.results.inputs import Inputs, files_at
from cosim.results.jobs import Job
from cosim.runs.node import Files, FileWanted, ModelWanted, Station, read_files, write_files
from cosim.runs.pool import Listener, LocalSeat

_RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Whatever its name says, this keeps Ray from finding its own address by way of a public DNS server's.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
_CONNECT_SECONDS, _CLOSE_SECONDS, _WAIT_SECONDS = 5.0, 5.0, 0.5


class Cluster:
    def __init__(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
            raise InputError(
                f"'{address}' is not a cluster's address. Give HOST:PORT, as `ray start --head` prints it."
            )
        os.environ.update(_RAY_SETTINGS)
        try:
            import ray
        except ImportError:
            raise InputError("--cluster needs Ray. Install it: pip install 'building-cosim[cluster]'") from None
        try:
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()  # Ray tries for minutes
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(
                f"Cannot join the Ray cluster at {address}: {error}. Start it, and run this on one of its nodes."
            ) from None
        self.ray: Any = ray
        self._seats: list[NodeSeat] = []

    def seats(self, most: int, inputs: Inputs, local: LocalSeat) -> list["NodeSeat"]:
        """One for each of the cluster's cores. `local` compiles what the nodes ask for."""
        cores = int(self.ray.cluster_resources().get("CPU", 0))
        if not cores:
            raise InputError("The Ray cluster has no cores. Add a node with `ray start --address`.")
        supplier = _Supplier(inputs, local)
        self._seats = [NodeSeat(self.ray, supplier) for _ in range(min(most, cores))]
        return self._seats

    def close(self) -> None:
        for seat in self._seats:
            seat.close()
        self.ray.shutdown()


class _Supplier:
    """Answers the nodes. Of files, it hands out only those that the scenario names."""

    def __init__(self, inputs: Inputs, local: LocalSeat) -> None:
        self._data, self.local, self._lock = inputs.data, local, threading.Lock()
        self.modules = {str(place): file.read_bytes() for file, place in inputs.modules.items()}

    def answer(self, question: FileWanted | ModelWanted) -> tuple[dict[str, Any], Files]:
        try:
            if isinstance(question, FileWanted):
                path = locate(question.path, question.folders)
                facts, files = {"is_folder": path.is_dir()}, files_at(path) if path in self._data else []
            else:
                with self._lock:
                    facts = self.local.worker().call(_resolve, question)
                files = [path := facts["path"]]  # type: ignore[assignment]
            return facts | {"path": _rootless(path)}, {_rootless(file): file.read_bytes() for file in files}
        except (InputError, OSError) as error:
            return {"error": str(error)}, {}


def _resolve(question: ModelWanted) -> dict[str, Any]:
    from cosim.scenario.assembly import resolved

    model = resolved(question.scenario, question.plant)
    return {"path": model.path, "label": model.label, "fidelity": model.fidelity, "parameters": model.parameters}


def _rootless(path: Path) -> str:
    return os.path.normpath(path).lstrip("/")


class NodeSeat:
    """A station on whichever node has a core free. If that node is lost, the next job gets another."""

    def __init__(self, ray: Any, supplier: _Supplier) -> None:
        self._ray, self._supplier = ray, supplier
        self._station: Any = None
        self._lock, self._closed, self._ready = threading.Lock(), False, False

    def is_ready(self) -> bool:
        with self._lock:
            if self._station is None and not self._closed:
                kind = self._ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(Station)
                self._station = kind.remote(self._supplier.modules)
                self._greeting = self._station.versions.remote()
        if not (self._ready or self._closed) and self._ray.wait([self._greeting], timeout=_WAIT_SECONDS)[0]:
            self._check_versions()
            self._ready = True
        return self._ready

    def _check_versions(self) -> None:
        cure = "Install the same releases on every node."
        try:
            theirs = self._ray.get(self._greeting)
        except self._ray.exceptions.RayError as error:
            raise InputError(f"A node cannot start a worker: {str(error).strip().splitlines()[-1]}. {cure}") from None
        for package, version in versions().items():
            if theirs.get(package) != version:
                raise InputError(f"A node has {package} {theirs.get(package)}, and this machine {version}. {cure}")

    def carry_out(self, job: Job, folder: Path, threads: int, checkpoint_seconds: float, on_news: Listener) -> Any:
        kind, content = self._follow(job, folder, on_news, threads, checkpoint_seconds)
        if kind == "error":
            raise content
        return content

    def _follow(self, job: Job, folder: Path, on_news: Listener, *options: Any) -> tuple[str, Any]:
        """Serves the station until its last message, the result or the error."""
        get, station = self._ray.get, self._station
        checkpoint = read_files(folder, files_at(RunFolder(folder).checkpoint(job.key)))
        with self._giving_up_on_failure():
            get(station.begin.remote(job, checkpoint, *options))
            while True:
                for kind, content in get(station.messages.remote()):
                    if kind == "news":
                        on_news(content)
                    elif kind == "files":
                        write_files(folder, content)
                    elif kind == "written":
                        for name in content:
                            self._fetch(station, name, folder)
                    elif kind == "question":
                        get(station.answer.remote(*self._supplier.answer(content)))
                    else:
                        return kind, content

    def _fetch(self, station: Any, name: Path, folder: Path) -> None:
        with replacing(folder / name) as draft, draft.open("wb") as file:
            while part := self._ray.get(station.read.remote(name, file.tell())):
                file.write(part)

    @contextmanager
    def _giving_up_on_failure(self) -> Iterator[None]:
        """The station may be gone, or still at the job."""
        try:
            yield
        except Exception as error:
            self._dismiss()
            if isinstance(error, self._ray.exceptions.RayError):
                raise SimulationError(
                    "A node of the cluster", str(error).strip().splitlines()[-1].rstrip(".")
                ) from None
            raise

    def _dismiss(self) -> None:
        with self._lock:
            station, ready, self._station, self._ready = self._station, self._ready, None, False
        if station is not None:
            with suppress(self._ray.exceptions.RayError):
                if ready:
                    self._ray.get(station.close.remote(), timeout=_CLOSE_SECONDS)
            self._ray.kill(station)

    def close(self) -> None:
        self._closed = True
        self._supplier.local.close()
        self._dismiss()
