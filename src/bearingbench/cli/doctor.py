"""`bearingbench doctor`."""

import platform

import typer


def run_doctor() -> None:
    """Show the device, driver and compiler, then verify and time each training backend."""
    import torch

    from bearingbench.training.backends.compiler import find_cpp_compiler
    from bearingbench.training.devices import acquire_device, describe_device
    from bearingbench.training.doctor import check_backends
    from bearingbench.training.gpu_probe import list_gpus

    typer.echo(f"Python {platform.python_version()}, torch {torch.__version__}")
    typer.echo(f"C++ compiler: {find_cpp_compiler() or 'none (install g++ for faster training)'}")
    typer.echo(f"GPU and driver: {'; '.join(list_gpus()) or 'none visible'}")
    with acquire_device("doctor", "auto") as device:
        typer.echo(f"Training device: {describe_device(device)}")
        typer.echo("Checking each backend against eager PyTorch. Compilation can take minutes.")
        for check in check_backends(device):
            outcome = check.failure or f"matches, {check.speedup:.1f}x the speed of eager"
            typer.echo(f"  {check.network}, {check.backend}: {outcome}")
