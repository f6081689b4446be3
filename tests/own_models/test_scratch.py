"""Temporary folders that are full, or from which no code may run."""

import errno
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from cosim import InputError
from cosim.base.scratch import scratch_root
from cosim.isolation.worker import Worker

FAULTS = {"noexec": {"f_flag": os.ST_NOEXEC}, "full": {"f_bavail": 0}, "no inodes": {"f_favail": 0}}


@pytest.fixture
def disks(monkeypatch, tmp_path):
    """What differs from a roomy disk, by folder. Mounting a real one takes root."""
    monkeypatch.setenv("COSIM_CACHE", str(tmp_path / "cache"))
    roomy, faults = (
        {"f_flag": 0, "f_frsize": 4096} | dict.fromkeys(("f_blocks", "f_bavail", "f_files", "f_favail"), 10**6),
        {},
    )
    monkeypatch.setattr(os, "statvfs", lambda path: SimpleNamespace(**roomy | faults.get(Path(path), {})))
    return faults


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_the_cache_stands_in_and_else_there_is_one_message(disks, tmp_path, fault):
    usual, cached = Path(tempfile.gettempdir()), tmp_path / "cache" / "scratch"
    assert scratch_root() == usual
    disks[usual] = fault
    with Worker() as worker:
        assert worker.folder.parent == cached
        assert (worker.folder / "heartbeats").stat().st_blocks  # no holes, which a full disk turns into bus errors
    assert not list(cached.iterdir())
    disks[cached] = fault
    with pytest.raises(InputError, match="Set TMPDIR"):
        Worker()
    disks[usual] = {"f_bavail": 1000}
    assert scratch_root() == usual


def test_a_disk_that_fills_up_under_a_worker_gives_one_message():
    with Worker() as worker, pytest.raises(InputError, match=f"{os.strerror(errno.ENOSPC)}. Make room"):
        worker.call(Path("/dev/full").write_text, "text")
