"""Which outputs of a plan are on disk and valid."""

import logging

from bearingbench.datasets.manifest import check_manifest_headers
from bearingbench.storage.atomic import CHECKSUM_FILE, verify_checksums
from bearingbench.study.backups import has_run, is_current
from bearingbench.study.keys import compute_cache_key
from bearingbench.study.plan import Plan
from bearingbench.study.stages import RunSet, Stage

INPUT_DIGEST_FILE = "basis.txt"
_logger = logging.getLogger(__name__)


def compute_input_digest(plan: Plan) -> str:
    """A hash of the runs behind a summary: a retrained run may differ from its predecessor."""
    runs = (run for item in plan.experiments.values() for run in item.run_directories.values())
    return compute_cache_key([(run / CHECKSUM_FILE).read_text() for run in runs])


class State:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.missing: dict[RunSet, list[int]] = {
            run_set: [seed for seed, run in run_set.run_directories.items() if not has_run(run)]
            for run_set in plan.run_sets
        }
        self.done: set[Stage] = {
            stage for stage in plan.stages.values() if is_current(stage.directory)
        }
        is_complete = not any(self.missing[run_set] for run_set in plan.experiments.values())
        input_digest = compute_input_digest(plan) if is_complete else None
        for stage in self.done & {plan.summary, plan.report}:
            if (stage.directory / INPUT_DIGEST_FILE).read_text() != input_digest:
                self.done.remove(stage)

    def invalidate_stale_outputs(self) -> None:
        """Snakemake treats a checksum file as a finished job, so invalid outputs lose theirs."""
        for stage in set(self.plan.stages.values()) - self.done:
            if stage.checksum_file.exists():
                if not verify_checksums(stage.directory):
                    _logger.warning("%s is damaged and will be rebuilt.", stage.directory)
                stage.checksum_file.unlink(missing_ok=True)

    def check_input_files(self) -> None:
        """Read the headers of recordings that are not prepared yet, before any job starts."""
        unbuilt = (stage for stage in self.plan.stages.values() if stage not in self.done)
        check_manifest_headers(dataset for stage in unbuilt for dataset in stage.datasets)

    def list_pending_run_sets(self) -> list[RunSet]:
        """The unfinished experiments, and the tuning trials that they wait for."""
        experiments = list(self.plan.experiments.values())
        searches = [item.tuning for item in experiments if item.tuning]
        trials = [trial for stage in searches if stage not in self.done for trial in stage.run_sets]
        return [item for item in dict.fromkeys(trials + experiments) if self.missing[item]]
