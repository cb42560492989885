import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import write_rig

from bearingbench import Benchmark, UserError
from bearingbench.pipeline.migrate import prepare_plan
from bearingbench.pipeline.workflow import Workflow
from bearingbench.storage.runs import read_logits
from bearingbench.study import layout
from bearingbench.study.loading import load_settings
from bearingbench.study.state import State

EXTERNAL = {"external": True, "window": 4000}


@pytest.fixture
def study(new_study):
    new_study.change({"datasets": {"rig": write_rig(Path("rig"))}, "splits": 3})
    new_study.change({"suites": {"small": {"set": {"dataset": "rig"}}}})
    new_study.change({"experiments": {"model-a": EXTERNAL, "model-b": EXTERNAL}})
    return new_study


def submit_constant(benchmark, value, splits=range(3), **options):
    for split in splits:
        shape = (len(benchmark.cv.splits[split][1]), len(benchmark.faults))
        benchmark.submit(split, np.full(shape, value), **options)


def read_constants(name):
    """The value that is scored for each split, or None."""
    plan = prepare_plan(load_settings({"only": [name]}))
    run_set = plan.experiments[name]
    missing = State(plan).missing[run_set]
    runs = run_set.run_directories.items()
    return [None if seed in missing else read_logits(run)["inner"][0] for seed, run in runs]


def rename_in_params(old, new):
    path = Path("params.yaml")
    path.write_text(path.read_text().replace(old, new))


def test_experiments_with_equal_settings_keep_separate_logits(study):
    submit_constant(Benchmark("model-a"), 1)
    assert read_constants("model-b") == [None] * 3
    submit_constant(Benchmark("model-b"), 2)
    assert (read_constants("model-a"), read_constants("model-b")) == ([1] * 3, [2] * 3)


def test_renamed_experiments_keep_their_logits(study):
    submit_constant(Benchmark("model-a"), 1)
    submit_constant(Benchmark("model-b"), 2)
    for old, new, value in [("a", "c", 1), ("b", "d", 2), ("c", "e", 1)]:
        rename_in_params(f"model-{old}", f"model-{new}")
        assert read_constants(f"model-{new}") == [value] * 3
    study.change({"experiments": {"model-f": EXTERNAL}})
    assert read_constants("model-f") == [None] * 3


def test_an_ambiguous_rename_names_the_candidates(study):
    submit_constant(Benchmark("model-a"), 1)
    submit_constant(Benchmark("model-b"), 2)
    rename_in_params("model-", "renamed-")
    with pytest.raises(UserError, match=r"'model-a', 'model-b'.*one experiment per run"):
        read_constants("renamed-a")


def test_logits_survive_a_resaved_manifest_and_a_renamed_dataset(study):
    submit_constant(Benchmark("model-a"), 1)
    manifest = Path("rig/manifest.csv")
    manifest.write_bytes(manifest.read_bytes().replace(b"\n", b"\r\n") + b"\r\n,,,,,\r\n")
    rename_in_params(" rig:", " pump:")
    study.change({"suites": {"small": {"set": {"dataset": "pump"}}}})
    assert read_constants("model-a") == [1] * 3


@pytest.mark.parametrize("is_same_object", [True, False])
def test_an_interrupted_resubmission_is_incomplete_and_loses_nothing(study, is_same_object):
    submit_constant(benchmark := Benchmark("model-a"), 1)
    first = study.plan(only="model-a").experiments["model-a"]
    submit_constant(benchmark if is_same_object else Benchmark("model-a"), 2, [0])
    assert read_constants("model-a") == [2, None, None]
    with pytest.raises(UserError, match=rf"incomplete.*\[1, 2\].*kept in {first.directory}"):
        Workflow(load_settings({"only": "model-a"}), is_main_process=True)
    assert [read_logits(run)["inner"][0] for run in first.run_directories.values()] == [1] * 3
    submit_constant(Benchmark("model-a"), 2, [1, 2])
    assert read_constants("model-a") == [2] * 3


def test_separate_processes_may_each_submit_one_split(study):
    for value in (1, 2):
        for split, benchmark in enumerate([Benchmark("model-a") for _ in range(3)]):
            submit_constant(benchmark, value, [2 - split])
        assert read_constants("model-a") == [value] * 3


def test_one_split_is_replaced_on_request_or_when_repeated_at_once(study):
    benchmark = Benchmark("model-a")
    for split in range(3):
        for epoch in (1, 2):
            submit_constant(benchmark, epoch, [split])
    assert read_constants("model-a") == [2] * 3
    submit_constant(Benchmark("model-a"), 3, [1], keep_others=True)
    assert read_constants("model-a") == [2, 3, 2]


def test_restoring_older_results_does_not_undo_a_resubmission(study):
    submit_constant(Benchmark("model-a"), 1)
    shutil.copytree(layout.RUNS, "checked-in")
    submit_constant(Benchmark("model-a"), 2)
    shutil.rmtree(layout.RUNS)
    shutil.copytree("checked-in", layout.RUNS)
    assert read_constants("model-a") == [2] * 3


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table[["ball", "inner", "outer"]],
        lambda table: table[["outer", "ball", "inner"]].add_prefix("P_").assign(note="text"),
        lambda table: table.iloc[::-1],
        lambda table: {name: table[name].to_numpy() for name in ("ball", "outer", "inner")},
        lambda table: pd.DataFrame(table.to_numpy()),
    ],
    ids=["reordered", "prefixed", "shuffled rows", "dictionary", "unnamed"],
)
def test_a_table_is_matched_by_name(study, convert):
    benchmark = Benchmark("model-a")
    test = benchmark.cv.splits[0][1]
    benchmark.submit(0, convert(pd.DataFrame(benchmark.arrays(test)[1], test, benchmark.faults)))
    stored = read_logits(study.plan(only="model-a").experiments["model-a"].get_run_directory(0))
    assert np.array_equal(stored[benchmark.faults], stored.filter(like="y_"))


def test_a_table_with_unknown_columns_is_refused(study):
    benchmark = Benchmark("model-a")
    table = pd.DataFrame(0.0, benchmark.cv.splits[0][1], ["B", "IR", "OR"])
    with pytest.raises(UserError, match=r"should be named \['inner', 'outer', 'ball'\]"):
        benchmark.submit(0, table)
