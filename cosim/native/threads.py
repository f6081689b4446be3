"""Sharing a job between threads. Each shard of lanes has its own copy of every FMU's library.

Handing work over through Python costs more than a step of many lanes, so the workers stay in compiled code:
they spin briefly after each job, then sleep on one of CPython's own locks, which need no GIL. The caller
takes any shard that its worker has not yet started, so a busy or forked machine only makes it serial.
"""

import numba

from cosim.native.compiler import compiled, kernel
from cosim.native.loop import any_lane_failed, drive_is_finite, job_at, run_lanes
from cosim.native.memory import Record, address_of, atomic_read, atomic_replace, call, layout, record_at, words

IDLE, ASLEEP, OFFERED, RUNNING, STOPPED = range(5)
DONE, LANE_FAILED, NOTICE, DRIVE_NOT_FINITE, BUSY = range(5)

# `state` comes first, so that its address is the record's. Eight words fill a cache line.
WORKER = layout(words="state job first last alarm never_released wait release")
worker_at = record_at(WORKER)
_WORKER_SIZE = WORKER.itemsize
_SPINS = 200_000  # about 0.1 ms
_NAP_MICROSECONDS = 50


@compiled
def _try_shard(worker: Record) -> bool:
    if not atomic_replace(address_of(worker), OFFERED, RUNNING):
        return False
    run_lanes(job_at(worker.job), worker.first, worker.last)
    atomic_replace(address_of(worker), RUNNING, IDLE)
    return True


@compiled
def _announce(worker: Record, state: int) -> None:
    while not atomic_replace(address_of(worker), IDLE, state):
        if atomic_replace(address_of(worker), ASLEEP, state):
            call(worker.release, (worker.alarm,))
            return


@compiled
def _serve(worker: Record) -> None:
    spins = 0
    while True:
        state = atomic_read(address_of(worker))
        spins += 1
        if state == STOPPED:
            return
        if state == OFFERED:
            _try_shard(worker)
            spins = 0
        elif spins > _SPINS:
            if atomic_replace(address_of(worker), IDLE, ASLEEP):
                call(worker.wait, (worker.alarm, -1, 0))
                spins = 0
            else:
                call(worker.wait, (worker.never_released, _NAP_MICROSECONDS, 0))


@kernel(numba.int64)
def serve_or_stop(address: int) -> int:
    """Serves as the worker at `address`; given its negative, stops that worker."""
    if address < 0:
        _announce(worker_at(-address), STOPPED)
    else:
        _serve(worker_at(address))
    return 0


@kernel(numba.int64)
def run_job(address: int) -> int:
    job = job_at(address)
    if not drive_is_finite(job):
        return DRIVE_NOT_FINITE
    if not atomic_replace(job.busy, 0, 1):
        return BUSY
    for index in range(1, job.worker_count):
        worker = worker_at(job.workers + index * _WORKER_SIZE)
        worker.job = address
        _announce(worker, OFFERED)
    run_lanes(job, 0, worker_at(job.workers).last)
    for index in range(1, job.worker_count):
        _try_shard(worker_at(job.workers + index * _WORKER_SIZE))
    for index in range(1, job.worker_count):
        worker = worker_at(job.workers + index * _WORKER_SIZE)
        spins = 0
        while atomic_read(address_of(worker)) == RUNNING:
            spins += 1
            if spins > _SPINS:
                call(worker.wait, (worker.never_released, _NAP_MICROSECONDS, 0))
    atomic_replace(job.busy, 1, 0)
    return LANE_FAILED if any_lane_failed(job) else NOTICE if words(job.notice)[0] else DONE
