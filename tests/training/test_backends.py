"""The contract of every training backend: the same steps as a plain `torch.optim` loop."""

import copy
import random
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from bearingbench.models.vision import torchvision_network
from bearingbench.models.wdcnn import wdcnn
from bearingbench.training.backends import compiler, selection, torch_internals
from bearingbench.training.backends.compiler import find_cpp_compiler
from bearingbench.training.backends.eager import EagerBackend, EpochTask
from bearingbench.training.backends.rewrites import RewriteMode, get_layer_rewrites
from bearingbench.training.backends.traced import TracedBackend
from bearingbench.training.backends.winograd_2d import convolve_2d
from bearingbench.training.config import Recipe
from bearingbench.training.feature_loader import NoiseLoader
from bearingbench.training.step import create_training_state

SHAPE, BATCH_SIZE = (1, 1024), 8
RECIPE = Recipe("network", "", {}, "", 0, batch_size=BATCH_SIZE, learning_rate=1e-4, epochs=1)
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
requires_gpu = pytest.mark.skipif(DEVICE.type != "cuda", reason="no GPU")
requires_compiler = pytest.mark.skipif(not find_cpp_compiler(), reason="no C++ compiler")


class Sequence(nn.Module):
    """A convolutional stem, then `body` on (batch, position, channel)."""

    def __init__(self, body):
        super().__init__()
        self.stem, self.body, self.head = nn.Conv1d(1, 8, 64, 64), body, nn.Linear(8, 3)

    def forward(self, inputs):
        output = self.body(self.stem(inputs).mT)
        return self.head((output[0] if isinstance(output, tuple) else output).mean(1))


class Viewing(nn.Module):
    def __init__(self):
        super().__init__()
        self.frozen, self.unused = nn.Conv1d(1, 4, 16, 16).requires_grad_(False), nn.Linear(2, 2)
        self.shared, self.head = nn.Conv1d(4, 4, 3, padding=1), nn.Linear(256, 3)

    def forward(self, inputs):
        values = self.frozen(inputs)
        values = values + self.shared(self.shared(values).tanh())
        return self.head(values.view(len(values), -1))


def add_head(*layers):
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(4), nn.Flatten(), nn.Linear(32, 3))


ARCHITECTURES = {
    "wdcnn": lambda: wdcnn(SHAPE, 3),
    "attention": lambda: Sequence(nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True)),
    "lstm": lambda: Sequence(nn.LSTM(8, 8, batch_first=True)),
    "dilation": lambda: add_head(nn.Conv1d(1, 8, 9, 8), nn.SiLU(), nn.Conv1d(8, 8, 3, dilation=4)),
    "groups": lambda: add_head(nn.Conv1d(1, 8, 8, 8), nn.GELU(), nn.Conv1d(8, 8, 5, groups=4)),
    "2d": lambda: add_head(
        *(nn.Unflatten(2, (32, 32)), nn.Conv2d(1, 8, 3, bias=False), nn.BatchNorm2d(8)),
        *(nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Flatten(2)),
    ),
    "frozen, shared and unused layers": Viewing,
}
BACKENDS = {
    "eager": EagerBackend,
    "traced": partial(TracedBackend, "traced", rewrites=get_layer_rewrites(compiled=True)),
    "stacked": partial(TracedBackend, "stacked", 4, rewrites=get_layer_rewrites(compiled=False)),
    "streams": partial(TracedBackend, "streams", 4, 4),
    "compiled": partial(TracedBackend, "compiled", compile=True, rewrites=get_layer_rewrites(True)),
}
CASES = [
    *((backend, name) for backend in ("eager", "traced") for name in ARCHITECTURES),
    *(("stacked", name) for name in ARCHITECTURES if name not in ("lstm", "attention")),
    *(pytest.param("streams", name, marks=requires_gpu) for name in ARCHITECTURES),
    pytest.param("compiled", "wdcnn", marks=requires_compiler),
    *(
        pytest.param("compiled", name, marks=[requires_compiler, pytest.mark.slow])
        for name in ARCHITECTURES
        if name not in ("wdcnn", "lstm")  # oneDNN's LSTM fails once compiled, and trains eagerly.
    ),
]


@pytest.fixture(autouse=True)
def use_full_precision(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.fixture(scope="module")
def loader():
    return NoiseLoader(SHAPE, 3, 64, DEVICE)


def create_factory(build):
    return partial(create_training_state, build, RECIPE, SHAPE, DEVICE)


def train_with_plain_loop(network, features, labels, epochs):
    optimizer, loss_sums = torch.optim.Adam(network.parameters(), RECIPE.learning_rate), []
    for batches in epochs:
        loss_sums.append(0.0)
        for indices in batches:
            optimizer.zero_grad()
            loss = nn.BCEWithLogitsLoss()(network(features[indices]), labels[indices])
            loss.backward()
            optimizer.step()
            loss_sums[-1] += loss.item()
    return loss_sums


@pytest.mark.parametrize(("backend_name", "architecture"), CASES)
def test_steps_match_a_plain_loop(loader, backend_name, architecture):
    """Each seed has its own weights, scaling and batches, and a different number of steps."""
    backend, create_state = BACKENDS[backend_name](), create_factory(ARCHITECTURES[architecture])
    slots, step_counts = [0, 3, 2][: backend.group_size], [3, 1, 0]
    states = [create_state(slot) for slot in slots]
    references = [copy.deepcopy(state.network) for state in states]
    backend.prepare(create_state(9), loader, BATCH_SIZE)
    tasks = []
    for state, slot, step_count in zip(states, slots, step_counts, strict=False):
        state.scaling += 0.1 * (slot + 1)
        batches = torch.randperm(64)[: step_count * BATCH_SIZE].view(-1, BATCH_SIZE)
        tasks.append(EpochTask(state, batches, torch.full([step_count], 1e-4), slot))
    losses = np.array([backend.train_batches(tasks, loader, lambda _: None) for _ in range(2)])

    features, labels = loader.load_batch(torch.arange(64, device=DEVICE))
    for task, reference, found in zip(tasks, references, losses.T, strict=True):
        scaled = (features - task.state.scaling[0]) / task.state.scaling[1]
        expected = train_with_plain_loop(reference, scaled, labels, [task.batches] * 2)
        np.testing.assert_allclose(found, expected, rtol=2e-4)
        logits = [network.eval()(scaled) for network in (task.state.network, reference)]
        torch.testing.assert_close(*logits, atol=2e-4, rtol=0)


def test_dropout_passes_verification_and_is_active_afterwards(loader):
    create_state = create_factory(lambda: add_head(nn.Conv1d(1, 8, 8, 8), nn.Dropout(0.5)))
    backend = BACKENDS["stacked"]()
    assert selection.try_backend(backend, create_state, loader, BATCH_SIZE) is None
    batches, rates = torch.arange(8)[None], torch.zeros(1)
    tasks = [EpochTask(create_state(0), batches, rates, slot) for slot in range(4)]
    assert len(set(backend.train_batches(tasks, loader, lambda _: None))) == 4


class Layer(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.call_count = function, 0

    def forward(self, values):
        return self.function(self, values)


def scale_by_call_count(layer, values):
    layer.call_count += 1
    return values * (1 if layer.call_count < 100 else 2)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (scale_by_call_count, "Python state"),
        (lambda layer, values: -values if random.random() < 1e-9 else values, "Python state"),
        (lambda layer, values: values if values.sum() > -1e9 else -values, "DataDependent"),
    ],
)
def test_a_network_that_a_trace_would_change_trains_eagerly(loader, function, reason, caplog):
    create_state = create_factory(lambda: add_head(nn.Conv1d(1, 8, 8, 8), Layer(function)))
    backend, (failure,) = selection.select_backend([BACKENDS["traced"]()], create_state, loader, 8)
    assert backend.name == "eager"
    assert reason in failure
    assert reason in caplog.text


@pytest.mark.skipif(DEVICE.type == "cuda", reason="cuDNN has one operation per recurrent layer")
@pytest.mark.parametrize(("length", "is_traced"), [(16, True), (1024, False)])
def test_a_long_recurrence_is_not_unrolled(loader, length, is_traced):
    def build():
        network = Sequence(nn.GRU(8, 8, batch_first=True))
        network.stem = nn.Conv1d(1, 8, 1, SHAPE[1] // length)
        return network

    assert (
        bool(selection.list_backends(create_factory(build)(0), loader, RECIPE, 1, 1)) == is_traced
    )


def scale_gradient(input, weight, *arguments):
    return torch.conv1d(input, 1.1 * weight - 0.1 * weight.detach(), *arguments)


def skip_statistics(input, mean, variance, **options):
    return nn.functional.batch_norm(input, None, None, **options)


@pytest.mark.parametrize(
    ("rewrites", "tensor"),
    [
        ({torch.conv1d: scale_gradient}, "exp_avg"),
        ({nn.functional.batch_norm: skip_statistics}, "buffer"),
    ],
)
def test_a_backend_that_miscomputes_is_rejected(loader, rewrites, tensor):
    create_state = create_factory(lambda: add_head(nn.Conv1d(1, 8, 8, 8), nn.BatchNorm1d(8)))
    backend = TracedBackend("faulty", rewrites=rewrites)
    assert f"'{tensor}/" in selection.try_backend(backend, create_state, loader, BATCH_SIZE)


@pytest.mark.slow
def test_winograd_passes_verification_on_resnet18():
    shape, cpu = (1, 224, 224), torch.device("cpu")
    build = partial(torchvision_network, shape, 3, "resnet18")
    create_state = partial(create_training_state, build, RECIPE, shape, cpu)
    backend = EagerBackend("Winograd", partial(RewriteMode, {torch.conv2d: convolve_2d}))
    noise = selection.create_noise_loader(shape, 3, 8, cpu)
    assert selection.try_backend(backend, create_state, noise, 8) is None


def test_the_private_torch_interfaces_exist():
    from torch._inductor import config
    from torch._inductor.codegen.cpp import CppScheduling

    assert CppScheduling.MAX_FUSED_KERNEL_ARGS_NUM > 0
    assert torch_internals._CPU_COMPILER_OPTIONS.keys() <= config.get_config_copy().keys()
    assert hasattr(torch._C._aoti.AOTIModelPackageLoader, "run")


def test_the_gpu_compiler_accepts_the_traced_step(loader, monkeypatch):
    """On a CPU, so without code generation: Dynamo and AOTAutograd must keep its updates."""
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    monkeypatch.setattr(compiler, "compile_for_cpu", compiler.compile_for_gpu)
    create_state = create_factory(ARCHITECTURES["2d"])
    backend = TracedBackend("compiled", compile=True)
    assert selection.try_backend(backend, create_state, loader, BATCH_SIZE) is None
