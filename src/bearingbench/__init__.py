"""Leak-free benchmarks and diagnosis for rolling-bearing faults."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bearingbench.errors import UserError

if TYPE_CHECKING:
    from bearingbench.benchmark import Benchmark
    from bearingbench.diagnosis.diagnose import Failure, diagnose, diagnose_files
    from bearingbench.diagnosis.trend import trend
    from bearingbench.pipeline.stored_results import load_results

__all__ = [
    "Benchmark",
    "Failure",
    "UserError",
    "diagnose",
    "diagnose_files",
    "load_results",
    "trend",
]
__version__ = "0.3.0"

# Imported on first use, so that the command starts quickly.
_EXPORT_MODULES = {
    "Benchmark": "bearingbench.benchmark",
    "Failure": "bearingbench.diagnosis.diagnose",
    "diagnose": "bearingbench.diagnosis.diagnose",
    "diagnose_files": "bearingbench.diagnosis.diagnose",
    "load_results": "bearingbench.pipeline.stored_results",
    "trend": "bearingbench.diagnosis.trend",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'bearingbench' has no attribute '{name}'")
    return getattr(import_module(_EXPORT_MODULES[name]), name)
