"""Choosing the fastest backend that reproduces eager PyTorch for a network and device."""

import logging
from functools import partial

import torch
from torch import Tensor, nn

from bearingbench.training.backends.compiler import find_cpp_compiler
from bearingbench.training.backends.eager import EagerBackend, TrainingBackend
from bearingbench.training.backends.rewrites import RewriteMode, get_layer_rewrites
from bearingbench.training.backends.torch_internals import OperationRecorder
from bearingbench.training.backends.traced import TracedBackend
from bearingbench.training.backends.verification import STEP_COUNT, StateFactory, verify_backend
from bearingbench.training.backends.winograd_2d import convolve_2d
from bearingbench.training.config import SEEDS_PER_GROUP, Recipe
from bearingbench.training.feature_loader import NoiseLoader
from bearingbench.training.step import TrainingState

# With fewer steps, compilation costs more than it saves.
MIN_CPU_STEPS_PER_RUN, MIN_GPU_STEPS_PER_JOB = 2000, 15_000
# A group of seeds fits if one seed's layer outputs for a batch take no more than this.
_MAX_GROUPED_BYTES = {"cpu": 4 << 20, "cuda": 64 << 20}
_STREAM_COUNT = 10
# A trace unrolls loops. That of a recurrent layer over a long input would take hours to compile.
MAX_TRACED_OPERATIONS = 2000
_FUSED_LSTM = "aten.mkldnn_rnn_layer.default"  # It cannot be compiled or stacked, and is fast.
_logger = logging.getLogger(__name__)


def list_backends(
    state: TrainingState, loader: NoiseLoader, recipe: Recipe, step_count: float, run_count: int
) -> list[TrainingBackend]:
    """The accelerated backends that suit a job of `run_count` runs, fastest first."""
    device_type = loader.device.type
    window_bytes, operations = _profile_forward_pass(state.network, loader)
    fits_group = window_bytes * recipe.batch_size <= _MAX_GROUPED_BYTES[device_type]
    is_groupable = fits_group and not state.is_large
    stack = partial(TracedBackend, group_size=SEEDS_PER_GROUP[device_type])
    backends: list[TrainingBackend] = []
    if len(operations) > MAX_TRACED_OPERATIONS or _FUSED_LSTM in operations:
        return backends
    if device_type == "cuda":
        if is_groupable:
            backends.append(
                stack("stacked CUDA graph", rewrites=get_layer_rewrites(compiled=False))
            )
            backends.append(TracedBackend("CUDA graph on streams", _STREAM_COUNT, _STREAM_COUNT))
        elif step_count * run_count >= MIN_GPU_STEPS_PER_JOB:
            backends.append(TracedBackend("compiled CUDA graph", compile=True))
        backends.append(TracedBackend("CUDA graph"))
    elif state.is_large:
        if recipe.precision == "auto" and not state.bfloat16 and len(loader.shape) == 3:
            context = partial(RewriteMode, {torch.conv2d: convolve_2d})
            backends.append(EagerBackend("Winograd", context))
    elif step_count >= MIN_CPU_STEPS_PER_RUN and find_cpp_compiler():
        rewrites = get_layer_rewrites(compiled=True)
        backends.append(TracedBackend("compiled", compile=True, rewrites=rewrites))
    elif is_groupable:
        backends.append(stack("stacked", rewrites=get_layer_rewrites(compiled=False)))
    return backends


def select_backend(
    candidates: list[TrainingBackend], create_state: StateFactory, loader: NoiseLoader, size: int
) -> tuple[TrainingBackend, list[str]]:
    """The first candidate that passes verification, else eager; and why each other one failed."""
    failures = []
    while candidates:
        backend = candidates.pop(0)  # A rejected backend's device memory must be released.
        if reason := try_backend(backend, create_state, loader, size):
            failures.append(f"{backend.name}: {reason}")
            _logger.warning("Not using the backend '%s': %s", backend.name, reason)
        else:
            return backend, failures
    return EagerBackend(), failures


def try_backend(
    backend: TrainingBackend, create_state: StateFactory, loader: NoiseLoader, batch_size: int
) -> str | None:
    """Prepare and verify `backend`. Return the reason if it cannot be used."""
    try:
        verify_backend(backend, create_state, loader, batch_size)
    except Exception as error:  # Tracers and compilers raise many types for unsupported code.
        first_line = str(error).strip().partition("\n")[0]
        return f"{type(error).__name__}: {first_line[:200]}"
    return None


def create_noise_loader(
    shape: tuple[int, ...], output_count: int, batch_size: int, device: torch.device
) -> NoiseLoader:
    return NoiseLoader(shape, output_count, STEP_COUNT * batch_size, device)


@torch.no_grad()
def _profile_forward_pass(network: nn.Module, loader: NoiseLoader) -> tuple[float, list[str]]:
    """The size in bytes of all layers' outputs for one window, and the operations that ran."""
    sizes = []

    def record_output(module: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and not any(module.children()):
            sizes.append(output.nbytes)

    with (
        nn.modules.module.register_module_forward_hook(record_output),
        OperationRecorder() as recorder,
    ):
        network.eval()(loader.load_features(torch.arange(2, device=loader.device)))
    return sum(sizes) / 2, recorder.names
