"""Readers for recordings and tables."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bearingbench.readers.reading import Reading, read_array, read_signal

__all__ = ["Reading", "read_array", "read_signal"]


def __getattr__(name: str) -> object:
    """Import lazily: planning uses `tables` and must not load NumPy."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.reading"), name)
