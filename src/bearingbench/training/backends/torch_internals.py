"""Every use of a private or experimental PyTorch interface. A test covers each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.fx import GraphModule
from torch.utils._python_dispatch import TorchDispatchMode

__all__ = [
    "OperationRecorder",
    "TorchDispatchMode",
    "compile_package",
    "load_package",
    "trace_function",
]

_CPU_COMPILER_OPTIONS = {
    "cpp.enable_floating_point_contract_flag": "fast",
    "realize_reads_threshold": 8,  # Recomputing a batch norm is cheaper than storing its output.
    # These only shorten compilation.
    "aot_inductor.compile_wrapper_opt_level": "O0",
    "aot_inductor.precompile_headers": False,
    "cpp.enable_tiling_heuristics": False,
    "cpp.vec_isa_ok": True,
}


class OperationRecorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.names.append(str(func))
        return func(*args, **(kwargs or {}))


def trace_function(
    function: Callable[..., Any], arguments: Sequence[Tensor], rewrites: Mapping | None = None
) -> GraphModule:
    """Record ATen operations, gradients included. Data-dependent control flow raises."""
    from torch.fx.experimental.proxy_tensor import make_fx

    graph = make_fx(lambda *tensors: function(*tensors), rewrites, tracing_mode="fake")(*arguments)
    for node in reversed(graph.graph.nodes):  # torch.optim's profiler marks stop torch.compile.
        if getattr(node.target, "namespace", "") == "profiler":
            graph.graph.erase_node(node)
    graph.recompile()
    return graph


def compile_package(graph: GraphModule, arguments: Sequence[Tensor], package: Path) -> None:
    from torch._inductor import aoti_compile_and_package
    from torch._inductor.codegen.cpp import CppScheduling

    # Buffers are reused only between C++ functions. One function per loop keeps them in cache.
    with (
        patch.object(CppScheduling, "MAX_FUSED_KERNEL_ARGS_NUM", 0, create=True),
        _build_in_parallel(),
    ):
        aoti_compile_and_package(
            torch.export.export(graph, tuple(arguments)),
            package_path=str(package),
            inductor_configs=dict(_CPU_COMPILER_OPTIONS),
        )


@contextmanager
def _build_in_parallel() -> Iterator[None]:
    """Compile the wrapper beside the kernels, on the core of a job that waits for this package."""
    from torch._inductor.cpp_builder import CppBuilder

    build, pending = CppBuilder.build, []

    def start_build(builder: CppBuilder) -> None:
        if builder.get_target_file_path().endswith(".wrapper.o"):
            pending.append(pool.submit(build, builder))
            return
        build(builder)
        for future in pending:
            future.result()

    with ThreadPoolExecutor(1) as pool, patch.object(CppBuilder, "build", start_build):
        yield


@cache
def load_package(package: Path) -> Callable[[list[Tensor]], Any]:
    # The public loader imports the whole compiler, and flattens its arguments at every call.
    return torch._C._aoti.AOTIModelPackageLoader(str(package), "model", True, 1, -1).run
