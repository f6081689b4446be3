"""The tests that are under way, each in a process of its own so that a crash ends no other."""

import asyncio
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from cosim.base.errors import InputError
from cosim.isolation.remote import deferred, host, with_hosted
from cosim.isolation.worker import Worker

IDLE_SECONDS = 900.0  # after which a test gives way to a new one, if there is no other room
_FIND, _SESSION = deferred("cosim.service.session:find_case"), deferred("cosim.service.session:Session")
_ANSWER = deferred("cosim.service.session:Session.answer")


class FullError(Exception):
    """There is no room for another test."""


class RunningTest:
    """Its one thread waits for the worker, so its requests take turns and hold up no other test's."""

    def __init__(self) -> None:
        self.worker, self._thread = Worker(), ThreadPoolExecutor(1)
        self.last_used, self.waiting = time.monotonic(), 0

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.waiting += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(self.worker.call, function, *arguments))
        finally:
            self.last_used, self.waiting = time.monotonic(), self.waiting - 1

    async def answer(self, request: str, body: Mapping[str, Any]) -> tuple[int, bytes]:
        return await self.call(with_hosted, _ANSWER, request, body)

    def close(self) -> None:
        self.worker.close()
        self._thread.shutdown(wait=False)


class RunningTests:
    """Builds and starts each case once, so that a fault in one shows before any client comes."""

    def __init__(self, cases: Sequence[str], source: Mapping[str, Any], most: int) -> None:
        self.cases: dict[str, Callable[[], Any]] = {}
        self.by_id: dict[str, RunningTest] = {}
        self._most = most
        with Worker() as worker:
            for case in cases:
                name, make = worker.call(_FIND, case, source)
                if self.cases.setdefault(name, make) is not make:
                    raise InputError(f"{case}: another case is named '{name}' too. Change the name in its config.json.")

    async def select(self, name: str) -> str:
        if len(self.by_id) >= self._most:
            self._make_room()
        self.by_id[testid := str(uuid.uuid4())] = test = RunningTest()
        try:
            await test.call(host, _SESSION, self.cases[name])
        except BaseException:
            self.stop(testid)
            raise
        return testid

    def _make_room(self) -> None:
        idle = {testid: test.last_used for testid, test in self.by_id.items() if not test.waiting}
        if not idle or time.monotonic() - min(idle.values()) < IDLE_SECONDS:
            raise FullError(f"{self._most} tests are running. Stop one, or start the server with more --max-tests.")
        self.stop(min(idle, key=idle.__getitem__))

    def stop(self, testid: str) -> None:
        if test := self.by_id.pop(testid, None):
            test.close()

    def close(self) -> None:
        for testid in list(self.by_id):
            self.stop(testid)
