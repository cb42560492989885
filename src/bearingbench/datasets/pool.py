"""An experiment's datasets as one: each is a rig, numbered in order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from bearingbench.bearings.signals import Signal
from bearingbench.datasets.base import DEFAULT_RATE, Dataset
from bearingbench.errors import UserError


class InvalidPoolError(UserError):
    """The settings combine datasets that cannot be used together, whatever their files hold."""


@dataclass(frozen=True)
class Pool:
    training_datasets: tuple[Dataset, ...]
    test_datasets: tuple[Dataset, ...] = ()
    native_rate: bool = False
    """Whether a rig without a `rate` setting keeps its own sample rate."""

    def __post_init__(self) -> None:
        machines: dict[str, str] = {}
        for dataset in self.training_datasets:
            if not dataset.has_bearing_identities():
                raise InvalidPoolError(
                    f"The dataset '{dataset.name}' does not identify its physical bearings, so it "
                    "cannot be split without a leak. Use it as a `test_dataset`."
                )
            other = machines.setdefault(dataset.rig, dataset.name)
            if dataset.rig and other != dataset.name:
                raise InvalidPoolError(
                    f"The datasets '{other}' and '{dataset.name}' both have rig='{dataset.rig}', "
                    "but pooled datasets must be different rigs. Merge their manifests."
                )
        if len(rates := self._list_explicit_rates()) > 1 and not self._has_rate_per_rig:
            raise InvalidPoolError(
                f"The pooled datasets set the rates {rates}, but this representation needs one "
                "rate for all rigs. Give them the same `rate`."
            )

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return self.training_datasets + self.test_datasets

    @property
    def prefixes(self) -> list[str]:
        """For each rig's recordings, bearings and conditions. A sole training rig has none."""
        prefixes = [f"{dataset.name}/" for dataset in self.datasets]
        return prefixes if len(self.training_datasets) > 1 else ["", *prefixes[1:]]

    @property
    def window_rate(self) -> float:
        """The sample rate in Hz at which the setting `window` is a sample count."""
        rates = [] if self._has_rate_per_rig else self._list_explicit_rates()
        return next(iter(rates), DEFAULT_RATE)

    @property
    def rates(self) -> list[float | None]:
        """Each rig's sample rate in the store. None if it is known only once its files are read."""
        if not self._has_rate_per_rig:
            return [self.window_rate] * len(self.datasets)
        return [dataset.rate or dataset.native_rate for dataset in self.datasets]

    @property
    def rate_key(self) -> object:
        """For cache keys: equal whenever the stores are, whatever `native_rate` is."""
        return self.window_rate if set(self.rates) == {self.window_rate} else self.rates

    @property
    def _has_rate_per_rig(self) -> bool:
        """The `rate` of a single training dataset also applies to its test datasets."""
        first, *others = self.training_datasets
        return self.native_rate and bool(others or not first.rate)

    def _list_explicit_rates(self) -> list[float]:
        return sorted({float(dataset.rate) for dataset in self.training_datasets if dataset.rate})

    def iter_signals(self, raw_directory: Path) -> Iterator[Signal]:
        """Test datasets keep only the trained fault types."""
        trained_faults: frozenset[str] = frozenset()
        for rig, (dataset, prefix) in enumerate(zip(self.datasets, self.prefixes, strict=True)):
            for signal in dataset.iter_signals(raw_directory / dataset.name):
                if rig < len(self.training_datasets):
                    trained_faults |= signal.faults
                elif signal.faults and not signal.faults & trained_faults:
                    continue  # Without its label it would count as healthy.
                if len(self.datasets) > 1:
                    signal = replace(
                        signal,
                        recording=f"{prefix}{signal.recording}",
                        bearing=prefix + signal.bearing,
                        condition=prefix + signal.condition,
                        faults=signal.faults & trained_faults,
                        rig=rig,
                    )
                yield signal


def list_names(setting: str | list[str] | None) -> tuple[str, ...]:
    """The names in the setting `dataset` or `test_dataset`."""
    return (setting,) if isinstance(setting, str) else tuple(setting or ())
