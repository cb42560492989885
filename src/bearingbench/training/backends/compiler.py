"""Removing Python from a step: compiled C++ on a CPU, a CUDA graph on a GPU."""

import hashlib
import logging
import os
import shutil
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from filelock import FileLock
from platformdirs import user_cache_path
from torch import Tensor
from torch.fx import GraphModule

from bearingbench import __version__
from bearingbench.storage.atomic import create_directory_atomically, verify_checksums
from bearingbench.training.backends.matmul import get_matmul_rewrites, materialize
from bearingbench.training.backends.torch_internals import (
    compile_package,
    load_package,
    trace_function,
)

StepFunction = Callable[..., Any]
"""Takes features, labels, learning rates and then the state, which it updates in place."""

_logger = logging.getLogger(__name__)


def find_cpp_compiler() -> str | None:
    return shutil.which(os.environ.get("CXX", "g++"))


def skip_triton_import() -> None:
    """torch.optim imports this 100 MB GPU compiler wherever it is installed."""
    if not torch.cuda.is_available():
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]


def compile_for_cpu(step: StepFunction, arguments: Sequence[Tensor]) -> StepFunction:
    """Compile ahead of time. The traced graph is the cache key, so later jobs only load it."""
    graph = _store_scalars(trace_function(step, arguments, get_matmul_rewrites()))
    identity = [
        graph.code,
        [(tensor.shape, tensor.stride(), tensor.dtype) for tensor in arguments],
        [constant.tolist() for constant in graph.buffers()],
        (__version__, torch.__version__, torch.get_num_threads()),
        sorted(torch.cpu.get_capabilities().items()),
    ]
    digest = hashlib.sha256(str(identity).encode()).hexdigest()[:24]
    directory = user_cache_path("bearingbench") / digest
    with FileLock(f"{directory}.lock"):
        if not verify_checksums(directory):
            _logger.info("Compiling the training step, once per network and machine.")
            with create_directory_atomically(directory) as temporary:
                compile_package(graph, arguments, temporary / "step.pt2")
    run_package = load_package(directory / "step.pt2")
    return lambda *tensors: run_package(list(tensors))


def _store_scalars(graph: GraphModule) -> GraphModule:
    """The compiler would recompute a scalar, such as Adam's powers, for each vector of a loop."""
    for node in list(graph.graph.nodes):
        if not isinstance(result := node.meta.get("val"), Tensor) or result.numel() == 1:
            continue
        for source in node.all_input_nodes:
            value = source.meta.get("val")
            if source.op == "call_function" and isinstance(value, Tensor) and value.numel() == 1:
                with graph.graph.inserting_before(node):
                    node.replace_input_with(
                        source, graph.graph.call_function(materialize, (source,))
                    )
    graph.recompile()
    return graph


def compile_for_gpu(step: StepFunction, arguments: Sequence[Tensor]) -> StepFunction:
    _logger.info("Compiling the training step.")
    return torch.compile(trace_function(step, arguments), fullgraph=True, dynamic=False)


def capture_cuda_graph(
    step: StepFunction, arguments: Sequence[Tensor], stream_count: int
) -> StepFunction:
    """Capture one graph, in which each stream runs `step` on its share of the first axis."""
    streams = [torch.cuda.Stream() for _ in range(stream_count)]
    shares = list(zip(*(tensor.chunk(stream_count) for tensor in arguments), strict=True))

    def run_streams() -> None:
        origin = torch.cuda.current_stream()
        for stream, share in zip(streams, shares, strict=True):
            stream.wait_stream(origin)
            with torch.cuda.stream(stream):
                step(*share)
        for stream in streams:
            origin.wait_stream(stream)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
        run_streams()  # Libraries compile kernels and allocate workspaces on their first call.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        run_streams()

    def replay(*tensors: Tensor) -> None:
        for argument, tensor in zip(arguments, tensors, strict=True):
            if tensor is not argument:
                argument.copy_(tensor)
        graph.replay()

    return replay
