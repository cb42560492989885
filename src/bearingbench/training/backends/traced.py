"""Any `nn.Module`, traced with its loss and optimizer into one step for a group of seeds."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call, vmap
from torch.nn.utils.rnn import pad_sequence

from bearingbench.training.backends import compiler
from bearingbench.training.backends.eager import EpochTask
from bearingbench.training.backends.matmul import use_fastest_matmul
from bearingbench.training.backends.randomness import DropoutSwitch
from bearingbench.training.backends.rewrites import RewriteMode, Rewrites
from bearingbench.training.backends.torch_internals import trace_function
from bearingbench.training.feature_loader import FeatureLoader
from bearingbench.training.optimization import create_optimizer, get_moment_names
from bearingbench.training.step import TrainingState, compute_logits

_VALUES_PER_FETCH = {"cpu": 1 << 20, "cuda": 1 << 25}


@dataclass
class TracedBackend:
    """Each tensor of the step has a row per seed. A seed's parameters are one flat vector."""

    name: str
    group_size: int = 1
    stream_count: int = 1
    """The seeds on one CUDA stream, or on the CPU, are stacked with `vmap`."""
    compile: bool = False
    rewrites: Rewrites = field(default_factory=dict)
    is_traced = True

    def prepare(self, state: TrainingState, loader: FeatureLoader, batch_size: int) -> None:
        tensors = state.get_tensors()
        self._layouts = {
            key.removeprefix("weight/"): (tensor.shape, self._get_axis_order(tensor))
            for key, tensor in tensors.items()
            if key.startswith("weight/")
        }
        self._buffer_names = [k.removeprefix("buffer/") for k in tensors if k.startswith("buffer/")]
        size = sum(shape.numel() for shape, _ in self._layouts.values())
        self._moment_names = get_moment_names(state.recipe)
        row = {key: torch.zeros(1) for key in ("step", "loss_sum")}
        row |= {kind: torch.zeros(size) for kind in (*self._moment_names, "weight")}
        row |= {"dropout": torch.ones(()), "scaling": state.scaling}
        row |= {key: tensor for key, tensor in tensors.items() if key.startswith("buffer/")}
        self._state = {
            key: torch.stack([tensor.to(loader.device)] * self.group_size)
            for key, tensor in row.items()
        }
        for slot in range(self.group_size):
            self._load_state(state, slot)
        indices = torch.zeros((self.group_size, batch_size), dtype=torch.long, device=loader.device)
        learning_rates = torch.zeros((self.group_size, 1), device=loader.device)
        arguments = [*loader.load_batch(indices), learning_rates, *self._state.values()]
        step = self._trace_step(state, arguments)
        if loader.device.type == "cpu":
            self._step = compiler.compile_for_cpu(step, arguments) if self.compile else step
            return
        if self.compile:
            share = [tensor.chunk(self.stream_count)[0] for tensor in arguments]
            step = compiler.compile_for_gpu(step, share)
        self._step = compiler.capture_cuda_graph(step, arguments, self.stream_count)

    @contextmanager
    def disable_dropout(self, device: torch.device) -> Iterator[None]:
        self._state["dropout"].fill_(0)
        yield
        self._state["dropout"].fill_(1)

    def train_batches(
        self, tasks: Sequence[EpochTask], loader: FeatureLoader, advance: Callable[[int], None]
    ) -> list[float]:
        for task in tasks:
            self._load_state(task.state, task.slot)
        indices = self._fill_slots(tasks, [task.batches for task in tasks]).to(loader.device)
        rates = self._fill_slots(tasks, [task.learning_rates.float()[:, None] for task in tasks])
        steps = zip(_iter_batches(loader, indices), rates.to(loader.device), strict=True)
        state = list(self._state.values())
        loss_sums: dict[int, Tensor] = {}
        start = 0
        # A seed with fewer batches is stored when it ends. Its slot's further steps are discarded.
        for task in sorted(tasks, key=lambda task: len(task.batches)):
            with use_fastest_matmul():
                for batch, learning_rates in islice(steps, len(task.batches) - start):
                    self._step(*batch, learning_rates, *state)
                    advance(indices.shape[2] * (len(tasks) - len(loss_sums)))
            start = len(task.batches)
            for target, source in self._pair_tensors(task.state, task.slot):
                target.copy_(source)
            loss_sums[task.slot] = self._state["loss_sum"][task.slot].clone()
        return [loss_sums[task.slot].item() for task in tasks]

    def _fill_slots(self, tasks: Sequence[EpochTask], values: list[Tensor]) -> Tensor:
        """Stack each task's values per step into (step, slot, ...), padded with zeros."""
        padded = pad_sequence(values)
        stacked = padded.new_zeros((len(padded), self.group_size, *padded.shape[2:]))
        stacked[:, [task.slot for task in tasks]] = padded
        return stacked

    def _get_axis_order(self, parameter: Tensor) -> list[int]:
        """The parameter's axes in memory, outermost first."""
        if self.rewrites and parameter.dim() <= 3:  # As the right operand of a matrix product.
            return list(reversed(range(parameter.dim())))
        return list(parameter.dim_order())

    def _split_parameters(self, vector: Tensor) -> dict[str, Tensor]:
        chunks = vector.split([shape.numel() for shape, _ in self._layouts.values()])
        return {
            name: chunk.view([shape[axis] for axis in order]).movedim(
                list(range(len(order))), order
            )
            for (name, (shape, order)), chunk in zip(self._layouts.items(), chunks, strict=True)
        }

    def _pair_tensors(self, state: TrainingState, slot: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Each tensor of `state`, and its view in the slot."""
        views = {key: tensor[slot] for key, tensor in self._state.items()}
        for kind in (*self._moment_names, "weight"):
            views |= {f"{kind}/{k}": v for k, v in self._split_parameters(views[kind]).items()}
        for key, tensor in state.get_tensors().items():
            yield tensor, views["step"][0] if key.startswith("step/") else views[key]

    def _load_state(self, state: TrainingState, slot: int) -> None:
        for source, target in self._pair_tensors(state, slot):
            target.copy_(source)
        self._state["scaling"][slot] = state.scaling
        self._state["loss_sum"][slot] = 0

    def _trace_step(self, state: TrainingState, arguments: list[Tensor]) -> compiler.StepFunction:
        def compute_gradient(
            features: Tensor, labels: Tensor, weight: Tensor, dropout: Tensor, *rest: Tensor
        ) -> tuple[Tensor, Tensor]:
            scaling, *buffers = rest
            weight = weight.detach().requires_grad_()
            tensors = self._split_parameters(weight)
            tensors |= zip(self._buffer_names, buffers, strict=True)
            network = partial(functional_call, state.network.train(), tensors)
            with DropoutSwitch(dropout), RewriteMode(self.rewrites):
                logits = compute_logits(network, features, scaling, state.bfloat16)
            loss = state.compute_loss(logits, labels)
            return loss.detach(), torch.autograd.grad(loss, weight)[0]

        moment_count = len(self._moment_names)
        examples = (*arguments[:2], *arguments[5 + moment_count :])
        graph: Any = trace_function(compute_gradient, [tensor[0].clone() for tensor in examples])
        is_stacked = self.group_size > self.stream_count
        if is_stacked:
            warnings.filterwarnings("ignore", "There is a performance drop")  # A loop over seeds.
            graph = vmap(_replace_views(graph), randomness="different")

        def step(features: Tensor, labels: Tensor, learning_rate: Tensor, *rest: Tensor) -> Tensor:
            step_count, loss_sum, *moments, weight = rest[: moment_count + 3]
            inputs = [features, labels, weight, *rest[moment_count + 3 :]]
            loss, gradient = graph(*(inputs if is_stacked else [tensor[0] for tensor in inputs]))
            updated, gradient = weight.clone(), gradient.reshape(weight.shape).contiguous()
            # The compiler fuses the first implementation. The second takes one step count per row.
            implementation = {"differentiable" if self.compile else "fused": True}
            rows: Any = [slice(None)] if self.compile else range(len(weight))
            parameters = [updated[row] for row in rows]
            optimizer = create_optimizer(parameters, state.recipe, **implementation)
            optimizer.param_groups[0]["capturable"] = weight.is_cuda
            for row, parameter in zip(rows, parameters, strict=True):
                parameter.grad = gradient[row]
                values = zip(self._moment_names, (moment[row] for moment in moments), strict=True)
                optimizer.state[parameter].update(values, step=step_count[row])
            optimizer.step()
            weight.lerp_(updated, learning_rate)  # Each seed is at its own point of the schedule.
            loss_sum += loss.view_as(loss_sum)
            return loss

        return step


def _replace_views(graph: torch.fx.GraphModule) -> torch.fx.GraphModule:
    """Under `vmap`, strides can differ from those for which a view was valid."""
    for node in graph.graph.nodes:
        if node.target in (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default):
            node.target = torch.ops.aten.reshape.default
    graph.recompile()
    return graph


def _iter_batches(loader: FeatureLoader, indices: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Each step's features and labels, fetched several steps at a time."""
    values_per_step = math.prod((*indices.shape[1:], *loader.shape))
    steps_per_fetch = max(_VALUES_PER_FETCH[loader.device.type] // values_per_step, 1)
    if loader.augmentation:  # Random draws must not depend on the other seeds' step counts.
        steps_per_fetch = 1
    for start in range(0, len(indices), steps_per_fetch):
        yield from zip(*loader.load_batch(indices[start : start + steps_per_fetch]), strict=True)
