"""The commands that Snakemake's rules call."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bearingbench.study.plan import Plan

app = typer.Typer()


@app.callback()
def configure_process(
    context: typer.Context,
    settings: Annotated[Path, typer.Option()],
    threads: int = 1,
    cpu: bool = False,
) -> None:
    # Set before NumPy or torch is imported, which is when they read these.
    for library in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Importing torch and compiling make millions of long-lived objects, and little garbage.
    gc.set_threshold(100_000)
    if cpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        atexit.register(gc.freeze)  # Collecting torch's modules at exit takes a second.
    context.obj = settings, threads


@contextmanager
def _start_job(context: typer.Context, job_id: str, subject: str) -> Iterator["Plan"]:
    from bearingbench.pipeline.failures import record_failure
    from bearingbench.study.loading import load_snapshot
    from bearingbench.study.plan import Plan

    with record_failure(job_id, subject):
        yield Plan(load_snapshot(context.obj[0]))


@app.command("download")
def run_download(context: typer.Context) -> None:
    from bearingbench.pipeline.build import download_datasets
    from bearingbench.study.backups import is_current

    with _start_job(context, "download", "download") as plan:
        download_datasets(item for item in plan.stages.values() if not is_current(item.directory))


@app.command("build")
def run_build(context: typer.Context, key: str) -> None:
    from bearingbench.pipeline.build import build_stage
    from bearingbench.pipeline.failures import record_failure

    with _start_job(context, key, "planning") as plan:
        stage = plan.get_stage(key)
    with record_failure(key, stage.rule):
        build_stage(plan, stage, context.obj[1])


@app.command("train")
def run_training(context: typer.Context, key: str, seeds: str) -> None:
    from bearingbench.pipeline.failures import record_failure
    from bearingbench.pipeline.scheduling import parse_seeds
    from bearingbench.pipeline.train import train_seeds

    with _start_job(context, f"{key}-{seeds}", "planning") as plan:
        run_set = plan.get_run_set(key)
    with record_failure(f"{key}-{seeds}", run_set.name):
        train_seeds(run_set, parse_seeds(seeds))


@app.command("publish")
def run_publish(context: typer.Context, key: str) -> None:
    from bearingbench.pipeline.publish import publish_report

    with _start_job(context, "publish", "publish") as plan:
        typer.echo(publish_report(plan.get_stage(key)))
