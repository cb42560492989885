"""Whether torch can train on this machine's GPU. The planner and the jobs share this answer."""

import hashlib
import logging
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version

from platformdirs import user_cache_path

# A kernel must run: torch reports a GPU as available even if its build has no code for it.
_PROBE = "import torch; torch.ones(1, device='cuda').add(1).item()"
_logger = logging.getLogger(__name__)


@cache
def list_gpus() -> list[str]:
    """The name and driver version of each GPU that NVIDIA's driver lists."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        _logger.warning("Training on the CPU. nvidia-smi failed: %s", result.stdout.strip())
        return []
    return result.stdout.splitlines()


@cache
def has_usable_gpu() -> bool:
    """Ask torch in a subprocess, once per driver and torch build, and log why it cannot."""
    if not (gpus := list_gpus()):
        return False
    identity = [gpus, sys.executable, version("torch"), os.environ.get("CUDA_VISIBLE_DEVICES")]
    digest = hashlib.sha256(str(identity).encode()).hexdigest()[:16]
    sentinel_file = user_cache_path("bearingbench") / f"usable-gpu-{digest}"
    if sentinel_file.exists():
        return True
    result = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, text=True)
    if result.returncode:
        errors = [line for line in result.stderr.splitlines() if "Error: " in line]
        _logger.warning(
            "Training on the CPU: torch %s cannot use the GPU (name, driver: %s). %s\n"
            "Update the driver, or install a torch build for this driver and GPU.",
            *(version("torch"), gpus[0], errors[-1] if errors else result.stderr[-300:]),
        )
        return False
    with suppress(OSError):  # A read-only home directory only repeats the probe.
        sentinel_file.parent.mkdir(parents=True, exist_ok=True)
        sentinel_file.touch()
    return True
