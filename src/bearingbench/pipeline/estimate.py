"""Estimating the time, memory and disk space that unfinished runs will take on this machine."""

import time
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from bearingbench.bearings.geometry import FaultOrders, Machine
from bearingbench.evaluation.run_records import compute_typical_seconds
from bearingbench.features.compute import compute_features
from bearingbench.imports import load_callable
from bearingbench.pipeline import footprint
from bearingbench.pipeline.footprint import VALUE_BYTES, DataSize
from bearingbench.pipeline.limits import get_memory_limit
from bearingbench.pipeline.scheduling import count_usable_cores, get_training_rule
from bearingbench.pipeline.train import resolve_recipe
from bearingbench.storage.runs import read_record
from bearingbench.study.stages import RunSet
from bearingbench.study.state import State
from bearingbench.training.config import Recipe
from bearingbench.training.gpu_probe import has_usable_gpu

# The fraction of a large matrix product's rate that training reaches, by (GPU, large network).
_EFFICIENCY = {(False, False): 0.5, (False, True): 0.9, (True, False): 0.04, (True, True): 0.2}
_ESTIMATOR_SECONDS_PER_WINDOW = 4e-4
_TORCH_PROCESS_BYTES = 6e8
_ASSUMED_FAULT_COUNT = 3


@dataclass
class RunSetEstimate:
    seconds: float = 0
    memory_bytes: float = 0
    """Of one job."""
    disk_bytes: dict[str, float] = field(default_factory=dict)
    """By cache key, since experiments share their signals and features."""
    problem: str | None = None
    is_assumed: bool = False
    """As in `DataSize`."""


def estimate_remaining_work(run_set: RunSet, state: State) -> RunSetEstimate:
    """Time follows from finished runs of the same recipe if there are any."""
    missing, recipe = state.missing[run_set], run_set.recipe
    if not missing or recipe is None:
        return RunSetEstimate()
    size, features = (
        footprint.estimate_data_size(run_set),
        _compute_sample_features(run_set, recipe),
    )
    estimate = RunSetEstimate(is_assumed=size.is_assumed)
    estimate.disk_bytes = _estimate_disk_usage(run_set, state, size, features.size)
    window_count = len(missing) * size.training_window_count
    if recipe.kind == "estimator":
        estimate.seconds = window_count * _ESTIMATOR_SECONDS_PER_WINDOW / count_usable_cores()
        estimate.memory_bytes = footprint.estimate_estimator_memory(run_set, size, features.size)
        estimate.problem = footprint.find_memory_problem(run_set, size, features.size)
    else:
        if run_set.tuning in state.done:
            recipe = resolve_recipe(run_set, missing[0])
        _probe_augmentation(recipe, len(run_set.settings["channels"]))
        seconds_per_window, estimate.memory_bytes = _probe_network(recipe, features, size)
        epochs = recipe.epochs or state.plan.settings.tuning.epochs
        estimate.seconds = epochs * window_count * seconds_per_window
        if estimate.memory_bytes > (limit := get_memory_limit()):
            estimate.problem = (
                f"{run_set.name} may need more than the {footprint.format_bytes(limit)} of memory "
                "that are available. Lower its `batch_size`."
            )
    if finished := [run for seed, run in run_set.run_directories.items() if seed not in missing]:
        rule, records = get_training_rule(run_set), list(map(read_record, finished))
        is_serial = rule == "train_large" or (rule == "train_small" and has_usable_gpu())
        seconds = compute_typical_seconds(records) + records[-1].get("evaluation_seconds", 0)
        estimate.seconds = len(missing) * seconds / (1 if is_serial else count_usable_cores())
    return estimate


def _compute_sample_features(run_set: RunSet, recipe: Recipe) -> np.ndarray:
    """Of one window of noise."""
    shape = (1, len(run_set.settings["channels"]) or 1, recipe.window)
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    rate = run_set.signals.arguments["pool"].window_rate
    machine = Machine(rate, 1800, FaultOrders.from_model("6205"))
    return compute_features(load_callable(recipe.representation), noise, machine)[0]


def _estimate_disk_usage(
    run_set: RunSet, state: State, size: DataSize, value_count: int
) -> dict[str, float]:
    assert run_set.recipe
    value_counts = {"resample": size.sample_count, "features": size.window_count * value_count}
    stages = (stage for stage in run_set.inputs if stage not in state.done)
    usage = {stage.key: VALUE_BYTES * value_counts.get(stage.rule, 0) for stage in stages}
    test_count = 0 if run_set.is_tuning else size.window_count / 3
    logit_count = test_count * _ASSUMED_FAULT_COUNT * (1 + len(run_set.recipe.test_snr))
    return usage | {run_set.key: len(state.missing[run_set]) * VALUE_BYTES * logit_count}


def _probe_augmentation(recipe: Recipe, channel_count: int) -> None:
    """Raises the `UserError` that the first training batch would."""
    import torch

    from bearingbench.features.augmentation import create_augmentation
    from bearingbench.models.factory import PROBE_BATCH_SIZE

    if recipe.augment:
        shape = (1, PROBE_BATCH_SIZE, *[channel_count] * (channel_count > 1), recipe.window)
        device = "cuda" if has_usable_gpu() else "cpu"
        create_augmentation(recipe.augment)(torch.randn(shape, device=device))


def _probe_network(recipe: Recipe, features: np.ndarray, size: DataSize) -> tuple[float, float]:
    """The training seconds per window, and a job's host memory in bytes."""
    import torch

    from bearingbench.models import factory
    from bearingbench.training.feature_loader import CPU_CACHE_BYTES
    from bearingbench.training.step import create_training_state

    device = torch.device("cuda" if has_usable_gpu() else "cpu")
    shape = features.shape
    build = partial(
        factory.build_network, recipe.model, shape, _ASSUMED_FAULT_COUNT, recipe.options
    )
    state = create_training_state(build, recipe, shape, device, 0)
    activations: dict[int, torch.Tensor] = {}

    def record_activation(tensor: torch.Tensor) -> torch.Tensor:
        activations[tensor.data_ptr()] = tensor.detach()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(record_activation, lambda tensor: tensor):
        # The backward pass takes about twice the forward pass.
        operation_count = 3 * factory.count_flops(recipe.model, state.network, shape)
    efficiency = _EFFICIENCY[device.type == "cuda", state.is_large]
    seconds = operation_count / (efficiency * _measure_matmul_rate(device.type, state.bfloat16))
    memory = _TORCH_PROCESS_BYTES + VALUE_BYTES * size.sample_count
    if device.type == "cpu":
        cache_bytes = VALUE_BYTES * size.window_count * features.size
        memory += cache_bytes if cache_bytes <= CPU_CACHE_BYTES else 0
        # Weights, gradients and two moments.
        memory += 4 * sum(parameter.nbytes for parameter in state.network.parameters())
        weights = {parameter.data_ptr() for parameter in state.network.parameters()}
        saved = sum(tensor.nbytes for key, tensor in activations.items() if key not in weights)
        memory += saved * recipe.batch_size / factory.PROBE_BATCH_SIZE
    return seconds, memory


@cache
def _measure_matmul_rate(device_type: str, bfloat16: bool) -> float:
    import torch

    from bearingbench.training.backends.matmul import use_fastest_matmul

    size = 4096 if device_type == "cuda" else 1024
    dtype = torch.bfloat16 if bfloat16 else torch.float32
    matrix, durations = torch.ones((size, size), device=device_type, dtype=dtype), []
    with use_fastest_matmul():
        for _ in range(5):
            started = time.perf_counter()
            (matrix @ matrix)[0, 0].item()
            durations.append(time.perf_counter() - started)
    return 2 * size**3 / min(durations)
