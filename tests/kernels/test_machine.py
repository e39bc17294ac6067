"""A container's limits count, in both layouts of control groups."""

import pytest

import posterity as po
from posterity._kernels import machine
from posterity._kernels.threads import worker_count


@pytest.fixture
def limits(tmp_path, monkeypatch):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        machine.memory_bytes.cache_clear()
        machine.cpu_quota.cache_clear()

    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    yield write
    write({})


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": "1073741824\n", "cpu.max": "50000 100000\n"},
        {
            "memory/memory.limit_in_bytes": "1073741824\n",
            "cpu/cpu.cfs_quota_us": "50000\n",
            "cpu/cpu.cfs_period_us": "100000\n",
        },
    ],
)
def test_limits_are_kept(limits, files):
    limits(files)
    assert worker_count(None) == 1
    with pytest.raises(ValueError, match="1 GiB of memory"):
        po.Normal(0, 1).sample(2 * 10**8)


def test_no_limits(limits):
    limits({"memory.max": "max\n", "cpu.max": "max 100000\n"})
    assert machine.cpu_quota() is None
    assert machine.memory_bytes() > 2**28
