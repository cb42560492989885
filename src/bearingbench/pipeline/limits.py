"""The memory that this process may use."""

import math
from contextlib import suppress
from pathlib import Path

import psutil

_CGROUP_ROOT, _CGROUP_LIST = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def get_memory_limit(mapped_bytes: float = 0) -> float:
    """In bytes. Libraries, and `mapped_bytes` of further files, count only against `ulimit -v`."""
    import resource  # Windows lacks it, and `Benchmark` imports this module.

    limits: list[float] = [psutil.virtual_memory().total]
    address_bytes = mapped_bytes + psutil.Process().memory_info().vms
    for kind, used_bytes in ((resource.RLIMIT_DATA, 0), (resource.RLIMIT_AS, address_bytes)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            limits.append(max(limit - used_bytes, 0))
    return min(*limits, _read_cgroup_limit())


def _read_cgroup_limit() -> float:
    """The lowest limit of this process's cgroup and its ancestors, in version 1 or 2."""
    limit = math.inf
    with suppress(OSError):
        for line in _CGROUP_LIST.read_text().splitlines():
            _, controller, name = line.split(":", 2)
            file_name = "memory.limit_in_bytes" if controller else "memory.max"
            group = Path(name.lstrip("/"))
            for parent in (group, *group.parents):
                with suppress(OSError, ValueError):  # No limit is written as `max`.
                    text = (_CGROUP_ROOT / controller / parent / file_name).read_text()
                    limit = min(limit, int(text))
    return limit
