"""The Snakefile's interface: each rule's inputs, given the outputs that already exist."""

import uuid
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock, Timeout

from bearingbench.errors import UserError
from bearingbench.pipeline.migrate import prepare_plan
from bearingbench.pipeline.publish import remove_stale_outputs
from bearingbench.pipeline.scheduling import format_seeds, get_training_rule, partition_seeds
from bearingbench.storage.atomic import remove_directory, write_atomically, write_if_changed
from bearingbench.study import layout
from bearingbench.study.loading import get_snapshot_path, serialize_settings
from bearingbench.study.plan import Plan
from bearingbench.study.settings import Settings
from bearingbench.study.stages import RunSet, Stage
from bearingbench.study.state import State
from bearingbench.study.submissions import list_submissions


class Workflow:
    """Training jobs do not declare their runs as outputs: Snakemake would delete the finished ones
    when a job fails. They write a sentinel file, under a name that no later invocation requests."""

    def __init__(self, settings: Settings, is_main_process: bool) -> None:
        self.plan = prepare_plan(settings) if is_main_process else Plan(settings)
        self.state = State(self.plan)
        self._sentinel_directory = layout.SENTINELS / uuid.uuid4().hex[:8]
        self._lock = create_study_lock()
        # Jobs read this snapshot, so later edits of params.yaml do not affect them.
        snapshot = serialize_settings(settings)
        self.settings_file = get_snapshot_path(snapshot)
        write_if_changed(self.settings_file, snapshot)
        if is_main_process:
            self.state.invalidate_stale_outputs()
            self._check_external_runs()

    def start_run(self) -> None:
        acquire_lock(self._lock)
        self.state.check_input_files()
        remove_directory(layout.SENTINELS)
        write_atomically(layout.LAST_SETTINGS, self.settings_file.read_bytes())
        remove_stale_outputs(self.plan.report if self.plan.report in self.state.done else None)

    def link_package(self) -> Path:
        """A directory that contains only this bearingbench, for jobs in another environment."""
        link = layout.STATE / "package" / "bearingbench"
        if link.resolve() != (package := Path(__file__).parents[1].resolve()):
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(package)
        return link.parent

    def list_stage_inputs(self, key: str, core_count: int, gpu_count: int) -> list[str]:
        stage = self.plan.get_stage(key)
        if stage in self.state.done:
            # Listing a missing input would make Snakemake rebuild this stage after it.
            return _list_checksum_files(item for item in stage.inputs if item in self.state.done)
        inputs = _list_checksum_files(stage.inputs)
        inputs += self._list_training_sentinels(stage.run_sets, core_count, gpu_count)
        if any(dataset.requires_download for dataset in stage.datasets):
            inputs.append(str(self._sentinel_directory / "download"))
        return inputs

    def list_training_inputs(self, key: str) -> list[str]:
        """Its own inputs, and all splits and weights: if one is invalid, nothing trains."""
        stages = self.plan.get_run_set(key).inputs
        for run_set in self.state.list_pending_run_sets():
            stages += filter(None, (run_set.splits, run_set.weights))
        return _list_checksum_files(dict.fromkeys(stages))

    def _list_training_sentinels(
        self, run_sets: Iterable[RunSet], core_count: int, gpu_count: int
    ) -> list[str]:
        is_only_run_set = len(self.state.list_pending_run_sets()) == 1
        sentinels = []
        for run_set in dict.fromkeys(self.plan.get_run_set(item.key) for item in run_sets):
            missing = self.state.missing[run_set]
            for seeds in partition_seeds(run_set, missing, core_count, gpu_count, is_only_run_set):
                directory = self._sentinel_directory / get_training_rule(run_set) / run_set.key
                sentinels.append(str(directory / format_seeds(seeds)))
        return sentinels

    def _check_external_runs(self) -> None:
        for run_set in self.state.list_pending_run_sets():
            if run_set.recipe is None:
                message = (
                    f"The external experiment '{run_set.name}' is incomplete: it has no logits for "
                    f"the splits {self.state.missing[run_set]}. Submit them with "
                    "`bearingbench.Benchmark`, or see the runs so far with `bearingbench report`."
                )
                if len(submissions := list_submissions(run_set.directory)) > 1:
                    message += (
                        f" Its previous submission is kept in {submissions[-2]}. To score that "
                        f"one, delete {run_set.key} from {layout.RUNS} and {layout.RUN_BACKUPS}."
                    )
                raise UserError(message)


def create_study_lock() -> FileLock:
    """Unlike Snakemake's lock, it ends with its process, so a killed run needs no unlocking."""
    return FileLock(layout.LOCKS / "study.lock")


def acquire_lock(lock: FileLock) -> None:
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise UserError(
            f"Another run is using {Path.cwd()}. Wait for it to end, or stop it."
        ) from error


def _list_checksum_files(stages: Iterable[Stage]) -> list[str]:
    return [str(stage.checksum_file) for stage in stages]
