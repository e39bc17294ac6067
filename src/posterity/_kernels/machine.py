"""The cores and the memory that this process may use, within any container's limits."""

import math
import os
from functools import cache
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def _cgroup_numbers(*names: str) -> list[int]:
    """The numbers in these files. No limit reads as "max" or -1, and gives none."""
    files = [CGROUP / name for name in names if (CGROUP / name).exists()]
    return [int(word) for file in files for word in file.read_text().split() if word.isdecimal()]


@cache
def memory_bytes() -> int:
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *_cgroup_numbers("memory.max", "memory/memory.limit_in_bytes")])


@cache
def cpu_quota() -> int | None:
    """The cores' worth of time that a container allows, rounded up."""
    numbers = _cgroup_numbers("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return math.ceil(numbers[0] / numbers[1]) if len(numbers) == 2 else None
