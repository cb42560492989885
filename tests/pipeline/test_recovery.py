"""Faults injected on purpose. Each must end in a clear error or a clean recovery."""

import errno
import os
import re
import resource
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
from studies import list_trained
from typer.testing import CliRunner

from bearingbench.cli.app import app, main
from bearingbench.errors import UserError
from bearingbench.pipeline.failures import format_failure_summary
from bearingbench.pipeline.workflow import Workflow, acquire_lock, create_study_lock
from bearingbench.storage.atomic import create_directory_atomically, verify_checksums
from bearingbench.study import layout
from bearingbench.study.loading import load_last_settings, load_settings, load_snapshot
from bearingbench.study.state import State


def flip_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


def kill_during(study, marker, kill_snakemake):
    """Start the pipeline, and kill -9 the first job whose command holds `marker`."""
    process = study.start("snakemake", "--cores", "2", start_new_session=True)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                command = child.cmdline()
                if "bearingbench" in command and marker in " ".join(command):
                    time.sleep(0.7)
                    os.killpg(process.pid, signal.SIGKILL) if kill_snakemake else child.kill()
                    process.communicate()
                    return
        time.sleep(0.05)
    pytest.fail(f"no job had '{marker}':\n{process.communicate()[0][-3000:]}")


def test_kills_in_every_phase_end_with_the_reference_scores(new_study, reference_study):
    plan = new_study.plan()
    runs = plan.experiments["wdcnn-cepstrum"]
    for marker, kill_snakemake in [
        (runs.signals.key, True),
        (runs.splits.key, False),
        (runs.key, True),
        (plan.summary.key, True),
        (plan.report.key, False),
    ]:
        kill_during(new_study, marker, kill_snakemake)
        assert not Path("results/report.html").exists()
    assert not list_trained(new_study.snakemake())
    assert new_study.metrics == reference_study.metrics


def test_damaged_and_deleted_files_are_rebuilt(finished_study, reference_study):
    network, orders = finished_study.plan().experiments.values()
    shutil.rmtree(layout.RUN_BACKUPS)
    flip_byte(network.get_run_directory(0) / "logits.parquet")
    shutil.rmtree(orders.get_run_directory(1))
    flip_byte(network.signals.directory / "samples.npy")
    (network.windows.directory / "windows.parquet").unlink()
    manifest = network.splits.directory / "split-00.csv"
    manifest.write_text(manifest.read_text().replace("test", "train", 1))
    output = finished_study.snakemake()
    assert [line.split(":")[0] for line in sorted(output.splitlines()) if ": done in" in line] == [
        "orders, seed 1",
        "wdcnn-cepstrum, seed 0",
    ]
    assert finished_study.metrics == reference_study.metrics


def test_damage_that_leaves_no_trace_in_the_dates_is_never_scored(finished_study):
    from bearingbench.evaluation.summary import summarize_runs

    plan = finished_study.plan()
    logits = plan.experiments["orders"].get_run_directory(0) / "logits.parquet"
    flip_byte(logits)
    os.utime(logits, (0, 0))
    with pytest.raises(UserError, match="damaged"):
        summarize_runs(plan.experiment_runs)
    assert not verify_checksums(logits.parent)


def test_failing_experiments_are_named_and_stop_no_other(finished_study):
    finished_study.change({"experiments": {"wdcnn-cepstrum": {"learning_rate": 1e30}}, "splits": 3})
    Path("results/figures/mine.svg").touch()
    Path("mine.py").write_text("def broken():\n    return 1 / 0\n")
    Path("quits.py").write_text("import sys\ndef build():\n    sys.exit(0)\n")
    Path("aborts.py").write_text("import os\nos._exit(0)\n")
    for path in ("mine:broken", "quits:build", "aborts:build"):
        experiment = {"estimator": path, "representation": "orders"}
        finished_study.change({"experiments": {path.partition(":")[0]: experiment}})
    output = finished_study.snakemake(
        "--config", "only=[wdcnn-cepstrum,orders,mine,quits,aborts]", fails=True
    )
    assert "Failed: wdcnn-cepstrum diverged on the seeds [0, 1, 2]" in output
    assert re.search(r'Failed: mine: ZeroDivisionError.*\n.*mine.py", line 2', output)
    assert re.search(r'Failed: quits: .*sys.exit\(0\).*\n.*quits.py", line 3', output)
    assert "Failed: aborts: the process ended without a result" in output
    assert list_trained(output) == {"orders"}
    assert not [name for name in ("report.html", "metrics.json") if Path("results", name).exists()]
    assert [path.name for path in Path("results/figures").iterdir()] == ["mine.svg"]


def test_missing_weights_stop_all_training(finished_study):
    Path("cut-short.safetensors").write_bytes(b"\0" * 100)
    finished_study.change({"experiments": {"resnet18": {"weights": "cut-short.safetensors"}}})
    output = finished_study.snakemake("--config", "only=[orders,resnet18]", "splits=3", fails=True)
    assert "cut-short.safetensors is not a state dictionary" in output
    assert not list_trained(output)


def test_a_second_run_at_once_is_refused(finished_study):
    lock = create_study_lock()
    acquire_lock(lock)
    assert "Another run is using" in finished_study.snakemake(fails=True)
    assert "Another run is using" in finished_study.run(
        "bearingbench", "prune", "--yes", fails=True
    )


def test_a_write_that_fails_half_way_leaves_nothing_behind(new_study):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    output = new_study.snakemake(fails=True, preexec_fn=limit_file_size)
    assert re.search(r"Failed: resample: .*(too large|written)", output)
    assert not list(layout.DERIVED.rglob("*.*"))


def test_a_full_disk_keeps_the_old_directory_and_names_the_way_out(tmp_path, monkeypatch):
    with create_directory_atomically(tmp_path / "run") as directory:
        (directory / "file").write_text("old")

    def fill_disk(**options):
        with create_directory_atomically(tmp_path / "run") as directory:
            (directory / "file").write_text("n")
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("bearingbench.cli.app.app", fill_disk)
    with pytest.raises(SystemExit, match=r"No space left.*prune"):
        main()
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert (tmp_path / "run/file").read_text() == "old"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "No space left on device. Free some"),
        (ZeroDivisionError("a bug"), "ZeroDivisionError: a bug"),
        (MemoryError(), "out of memory"),
    ],
    ids=["full disk", "crash", "memory"],
)
def test_the_closing_lines_name_why_the_report_failed(finished_study, monkeypatch, error, cause):
    workflow = Workflow(load_settings(), is_main_process=True)
    monkeypatch.setattr("bearingbench.report.build.build_report", Mock(side_effect=error))
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr("gc.set_threshold", Mock())
    command = ["step", "--settings", str(workflow.settings_file), "build", workflow.plan.report.key]
    assert CliRunner().invoke(app, command).exit_code == 1
    assert re.search(f"Failed: report: .*{cause}", format_failure_summary())


def test_the_closing_lines_mention_the_disk_if_no_cause_could_be_written(new_study):
    assert re.search(r"Failed: .*may be full: \d+ MB are free", format_failure_summary())


@pytest.mark.parametrize("length", [0, 20])
def test_truncated_state_files_are_rebuilt(new_study, length):
    def start_run():
        (workflow := Workflow(load_settings(), is_main_process=True)).start_run()
        return workflow.settings_file

    start_run()
    layout.FILE_CACHE.write_text('{"bytes:/a/recording.wav": [[1, 2, 3, 4], "digest"]}')
    for path in (*layout.SETTINGS.iterdir(), layout.FILE_CACHE):
        os.truncate(path, length)
    assert load_last_settings() is None
    assert load_snapshot(start_run()) == load_last_settings() == load_settings()


def test_pruning_lists_first_and_keeps_reachable_work(finished_study):
    old, kept = (runs.directory for runs in finished_study.plan().experiments.values())
    layout.LAST_SETTINGS.unlink()
    (layout.RUNS / "my notes").mkdir()
    finished_study.change({"experiments": {"wdcnn-cepstrum": {"epochs": 3}}})
    elsewhere = ("bearingbench", "prune", "--config", "suite=paper")
    listing = finished_study.run(*elsewhere)
    assert str(old) in listing
    assert str(kept) not in listing
    assert old.exists()
    finished_study.run(*elsewhere, "--yes")
    assert not old.exists()
    assert (layout.RUNS / "my notes").exists()
    assert [runs.name for runs in State(finished_study.plan()).list_pending_run_sets()] == [
        "wdcnn-cepstrum"
    ]
