"""Acquiring the training device, and what it supports."""

import ctypes
import platform
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from bearingbench.errors import UserError
from bearingbench.training.gpu_probe import has_usable_gpu


@contextmanager
def acquire_device(experiment: str, precision: str) -> Iterator[torch.device]:
    """The CPU, or a GPU that no other job of this user is training on."""
    torch.set_flush_denormal(True)
    _retain_freed_memory()
    try:
        if has_usable_gpu():
            torch.backends.cudnn.deterministic = True
            torch.backends.cudnn.allow_tf32 = precision == "auto"
            index, lock = _acquire_gpu()
            with lock, torch.cuda.device(index):
                yield torch.device("cuda", index)
        else:
            yield torch.device("cpu")
    except torch.OutOfMemoryError as error:
        raise UserError(
            f"{experiment} ran out of GPU memory. Lower its `batch_size`, or free the GPU."
        ) from error
    finally:
        torch.set_flush_denormal(False)


def has_native_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so it does not count."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()})"


def _acquire_gpu() -> tuple[int, AbstractContextManager[object]]:
    while True:
        for index in range(torch.cuda.device_count()):
            # By UUID, because a scheduler numbers each job's GPUs from 0.
            name = f"bearingbench-{Path.home().name}-{torch.cuda.get_device_properties(index).uuid}"
            with suppress(Timeout):
                lock = FileLock(Path(tempfile.gettempdir(), f"{name}.lock"))
                return index, lock.acquire(blocking=False)
        time.sleep(1)


def _retain_freed_memory() -> None:
    """Otherwise glibc unmaps activations after each step, and page-faults on them in the next."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, fast_bins = -1, -3, 1  # Their numbers in malloc.h.
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 256 << 20)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(fast_bins, 0)  # Every large request would stop to merge them.
