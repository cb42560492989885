"""The schema of params.yaml."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from bearingbench.datasets.cwru.catalogue import HEALTHY_LOADS, PAPER_HEALTHY
from bearingbench.datasets.pool import list_names
from bearingbench.errors import suggest_name
from bearingbench.parsing import normalize_name
from bearingbench.protocols.base import Sampling
from bearingbench.protocols.registry import list_protocol_names

NETWORK_TRAINING_KEYS = {
    *("batch_size", "learning_rate", "epochs"),
    *("optimizer", "weight_decay", "schedule", "loss", "augment"),
}
_LOSSES = ("bce", "focal")
_AUGMENT_LIMITS = {"snr": (-100, 100), "gain": (0.001, 1000)}


def _reject_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _coerce_to_list(value: Any) -> Any:
    """Accept `a` for `[a]`, and `a, b` for `[a, b]`."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [] if value is None else [value] if isinstance(value, int | float) else value


def _validate_tune(value: Any) -> Any:
    try:
        return value if value == "paper" else TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise ValueError("should be true, false or paper") from None


def _unwrap_single_name(value: str | list[str] | None) -> Any:
    """`[a]` and `a` are the same setting."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value or None


def _parse_range(value: Any, key: str) -> tuple[float, float]:
    """A single number is a range with equal bounds."""
    minimum, maximum = _AUGMENT_LIMITS[key]
    bounds = _coerce_to_list(value)
    with suppress(TypeError, ValueError):
        low, high = (
            float(_reject_boolean(x)) for x in (bounds * 2 if len(bounds) == 1 else bounds)
        )
        if minimum <= low <= high <= maximum:
            return low, high
    raise ValueError(f"`{key}` should be [low, high], with {minimum} <= low <= high <= {maximum}")


def _validate_augment(value: Any) -> Any:
    if value in (None, False, {}, "none"):
        return None
    if isinstance(value, str) and ":" in value:
        return value
    if not isinstance(value, dict):
        raise ValueError("should be like {snr: [10, 30], gain: [0.5, 2]}, or module:function")
    for key in value.keys() - _AUGMENT_LIMITS.keys():
        raise ValueError(f"there is no augmentation '{key}'. {suggest_name(key, _AUGMENT_LIMITS)}")
    return {key: _parse_range(x, key) for key, x in value.items() if x is not None} or None


def _validate_channels(names: list[str]) -> list[str]:
    if len(set(map(normalize_name, names))) < len(names):
        raise ValueError("should name each channel once")
    return names


def _validate_loss(name: str) -> str:
    if name not in _LOSSES and ":" not in name:
        raise ValueError(f"should be {', '.join(_LOSSES)} or module:function")
    return name


_Datasets = AfterValidator(_unwrap_single_name)
_Number = BeforeValidator(_reject_boolean)
_Tune = BeforeValidator(_validate_tune)
_List = BeforeValidator(_coerce_to_list)
Splits = Annotated[int, _Number, Field(ge=1, le=1000)]
Epochs = Annotated[int, _Number, Field(ge=1, le=10_000)]
BatchSize = Annotated[int, _Number, Field(ge=2, le=65_536)]
LearningRate = Annotated[float, _Number, Field(gt=0)]
Snr = Annotated[float, _Number, Field(ge=-100, le=100)]
Names = Annotated[list[str], _List]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Experiment(Section):
    """A variant or a suite's `set` has the same keys, and changes only those that it names."""

    network: str | None = None
    estimator: str | None = None
    external: bool = False
    options: dict[str, Any] = {}
    weights: str | None = None
    representation: str | None = None
    window: Annotated[int, _Number, Field(ge=16, le=10_000_000)] | None = None
    channels: Annotated[Names, AfterValidator(_validate_channels)] = []
    overlap: float = Field(0.97, ge=0, lt=1)
    batch_size: BatchSize = 32
    learning_rate: LearningRate = 1e-3
    epochs: Epochs = 6
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    weight_decay: Annotated[float, _Number, Field(ge=0)] = 0.0
    schedule: Literal["constant", "cosine"] = "constant"
    loss: Annotated[str, AfterValidator(_validate_loss)] = "bce"
    seed: Annotated[int, _Number, Field(ge=0, lt=2**32)] = 0
    augment: Annotated[
        dict[str, tuple[float, float]] | str | None, BeforeValidator(_validate_augment)
    ] = None
    tune: Annotated[bool | Literal["paper"], _Tune] = False
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    dataset: Annotated[str | list[str], Field(min_length=1), _Datasets] = "cwru"
    test_dataset: Annotated[str | list[str] | None, _Datasets] = None
    test_snr: Annotated[list[Snr], _List, Field(max_length=20)] = []
    protocol: str = "bearing-wise"
    ratio: Literal["2:1", "1:2"] = "2:1"
    per_location: bool = False
    train_fraction: float = Field(1.0, gt=0, le=1)
    splits: Splits = 30
    sampling: Sampling | None = None
    """None means balanced, unless that would discard runs on independent splits."""

    @field_validator("protocol")
    @classmethod
    def _validate_protocol(cls, name: str) -> str:
        if name not in (names := list_protocol_names()):
            raise ValueError(f"there is no such protocol. {suggest_name(name, names)}")
        return name

    @property
    def kind(self) -> Literal["network", "estimator"]:
        return "network" if self.network else "estimator"

    @property
    def dataset_names(self) -> tuple[str, ...]:
        return list_names(self.dataset) + list_names(self.test_dataset)


class Cwru(Section):
    healthy: Annotated[list[int], _List] = list(PAPER_HEALTHY)

    @field_validator("healthy")
    @classmethod
    def _validate_healthy(cls, numbers: list[int]) -> list[int]:
        if not numbers or not set(numbers) <= HEALTHY_LOADS.keys():
            raise ValueError(f"should list one or more of {list(HEALTHY_LOADS)}")
        return sorted(set(numbers))


class Simulated(Section):
    seconds: float = Field(2.0, ge=0.25, le=600)
    seed: int = Field(0, ge=0)


class DatasetSettings(Section):
    manifest: str | None = None
    directory: str | None = None
    fault_types: Names = []
    public: str | None = None
    rpm: float | None = Field(None, gt=0)
    orders: Annotated[list[float], _List, Field(min_length=4, max_length=4)] | None = None
    rate: float | None = Field(None, ge=100, le=1_000_000)
    rig: str = ""
    credit: str = ""

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        if (self.manifest is None) == (self.public is None):
            raise ValueError("should have either `manifest` or `public`")
        ignored = ("rpm", "orders") if self.public is None else ("directory", "fault_types")
        for key in filter(dict(self).get, ignored):
            raise ValueError(f"`{key}` has no effect on this kind of dataset. Remove it")
        return self


class Tuning(Section):
    batch_sizes: Annotated[list[BatchSize], _List, Field(min_length=1)] = [32, 64, 128]
    learning_rates: Annotated[list[LearningRate], _List, Field(min_length=1)] = [
        1e-7,
        1e-6,
        1e-5,
        1e-4,
        1e-3,
    ]
    epochs: Epochs = 10


class VariantGroup(Section):
    title: str
    variants: dict[str, Experiment]


class Suite(Section):
    experiments: Names = []
    tables: dict[str, Names] = {}
    figures: Names = []
    set: Experiment = Experiment()
    cross_rig: Experiment | None = None
    """If given, each experiment runs across `rigs` with these changes, and within each rig."""


class Settings(Section):
    suite: str = "quick"
    only: Names = []
    splits: Splits | None = None
    epochs: Epochs | None = None
    sampling: Sampling | None = None
    precision: Literal["auto", "float32"] = "auto"
    cwru: Cwru = Cwru()
    simulated: Simulated = Simulated()
    datasets: dict[str, DatasetSettings] = {}
    rigs: Names = []
    test_rigs: Names = []
    experiments: dict[str, Experiment] = {}
    tuning: Tuning = Tuning()
    studies: dict[str, VariantGroup] = {}
    suites: dict[str, Suite] = {}

    def use_version_1_defaults(self) -> "Settings":
        """The settings that select the runs which these same lines selected in release 0.1."""
        experiments = {
            name: item.model_copy(update={"tune": "paper"}) if item.tune else item
            for name, item in self.experiments.items()
        }
        return self.model_copy(update={"sampling": "independent", "experiments": experiments})

    def get_dataset_settings(self, name: str) -> dict[str, Any]:
        """The section `datasets.<name>`, or a built-in dataset's top-level section."""
        section = self.datasets.get(name) or dict(self).get(name)
        return section.model_dump(exclude_defaults=True) if isinstance(section, Section) else {}
