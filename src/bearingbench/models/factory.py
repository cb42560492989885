"""Calling a network's factory, built in or a user's, and checking what it returns."""

import inspect
import logging
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.parameter import is_lazy

from bearingbench.errors import UserError
from bearingbench.imports import format_user_exception, load_callable

PROBE_BATCH_SIZE = 2
_ACTIVATIONS = ("Softmax", "LogSoftmax", "Sigmoid")


def build_network(
    path: str, shape: tuple[int, ...], outputs: int, options: dict[str, Any]
) -> nn.Module:
    factory = load_callable(path)
    signature, inputs = inspect.signature(factory), {"shape": shape, "outputs": outputs}
    arguments: tuple[Any, ...] = (shape, outputs)
    if not _takes_shape_first(factory, options):
        arguments = ()
        options = {name: inputs[name] for name in inputs if name in signature.parameters} | options
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        raise UserError(
            f"{path} cannot be called with the experiment's `options`: {error}. They must give "
            "each argument without a default, except `shape` and `outputs`."
        ) from error
    try:
        network = factory(*arguments, **options)
    except UserError:
        raise
    except Exception as error:
        cause = format_user_exception(error)
        if not arguments:
            raise UserError(f"{path} was called with {options}. It failed with {cause}") from error
        names = ", ".join(list(signature.parameters)[:2])
        raise UserError(
            f"`options` does not set ({names}), so {path} gets one input's shape and the number of "
            f"outputs, here {shape} and {outputs}. If those arguments mean something else, set "
            f"them in `options`. It failed with {cause}"
        ) from error
    if not isinstance(network, nn.Module):
        raise UserError(
            f"{path} must return a torch.nn.Module, not {type(network).__name__}. "
            "A scikit-learn model goes under `estimator`, not `network`."
        )
    if any(map(is_lazy, network.parameters())):
        run_probe_batch(path, network, shape)
    return network


def _takes_shape_first(factory: Callable[..., Any], options: dict[str, Any]) -> bool:
    """Whether to call `factory(shape, outputs, **options)`, and not with keywords alone."""
    signature = inspect.signature(factory)
    try:
        signature.bind(None, None, **options)
    except TypeError:
        return False
    first, *others = signature.parameters.values()
    if "shape" not in first.name and {"shape", "outputs"} & {item.name for item in others[1:]}:
        return False
    # A class whose first argument has a default, such as `in_channels=1`, is an ordinary module.
    is_shape = "shape" in first.name or isinstance(first.default, tuple)
    return is_shape or first.default is first.empty or not inspect.isclass(factory)


def validate_logits(path: str, network: nn.Module, shape: tuple[int, ...], outputs: int) -> None:
    result = run_probe_batch(path, network, shape)
    found = tuple(result.shape) if isinstance(result, Tensor) else f"a {type(result).__name__}"
    if found != (expected := (PROBE_BATCH_SIZE, outputs)):
        raise UserError(
            f"{path} must give one logit per fault type: the shape {expected} for a batch of "
            f"{PROBE_BATCH_SIZE}, not {found}."
        )
    if (last := type(result.grad_fn).__name__.partition("Backward")[0]) in _ACTIVATIONS:
        raise UserError(
            f"{path} ends in a {last}, but must give raw logits: the loss applies a sigmoid to "
            "each fault type. Remove that last step."
        )


def run_probe_batch(path: str, network: nn.Module, shape: tuple[int, ...]) -> Any:
    """The pass also gives lazy layers their sizes."""
    device = next((parameter.device for parameter in network.parameters()), None)
    batch = torch.zeros(PROBE_BATCH_SIZE, *shape, device=device)
    try:
        return network.eval()(batch)
    except Exception as error:
        raise UserError(
            f"The network {path} failed on a batch of shape {tuple(batch.shape)} "
            f"with {format_user_exception(error)}"
        ) from error


def count_flops(path: str, network: nn.Module, shape: tuple[int, ...]) -> int:
    """Per window: 2 per multiply-add in convolutions, matrix products and attention."""
    logging.getLogger("torch.utils.flop_counter").disabled = True  # It warns if triton is absent.
    from torch.utils.flop_counter import FlopCounterMode

    # The counter skips fused recurrent and attention kernels, which these settings turn off.
    with (
        warnings.catch_warnings(action="ignore"),
        torch.enable_grad(),
        torch.backends.mkldnn.flags(enabled=False),
        torch.backends.cudnn.flags(enabled=False),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        run_probe_batch(path, network, shape)
    return counter.get_total_flops() // PROBE_BATCH_SIZE
