import re
from pathlib import Path

import pytest
from studies import REPOSITORY, write_rig

from bearingbench import Benchmark, UserError
from bearingbench.report import paper
from bearingbench.study.loading import load_settings, parse_assignments
from bearingbench.study.settings import Experiment, Settings


def network(**changes):
    return {"experiments": {"wdcnn-cepstrum": changes}}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"suit": "demo"}, "suit is not a setting. Did you mean 'suite'?"),
        ({"overlap": 0.5}, "overlap belongs to an experiment."),
        ({"suite": "Papr"}, "no suite 'Papr'. Did you mean 'paper'?"),
        ({"only": "resnet-18"}, "Did you mean 'resnet18'?"),
        ({"only": "orders+ablations"}, "Did you mean 'ablation'?"),
        ({"cwru": {"healthy": [98, 101]}}, "cwru.healthy is '[98, 101]', but should list"),
        ({"splits": 10**6}, "splits is '1000000', but should be less than or equal to 1000"),
        (network(learning_rte=1), "Did you mean 'learning_rate'?"),
        (network(learning_rate="0,001"), "Write decimals with a point"),
        (network(learning_rate=float("nan")), "learning_rate is 'nan'"),
        (network(epochs=True), "epochs is 'True', but should be a number"),
        (network(optimizer="adamv"), "optimizer cannot be 'adamv'. Did you mean"),
        (network(loss="mse"), "should be bce, focal or module:function"),
        (network(loss="absent:loss"), "neither a file in the study directory"),
        (network(augment="noise"), "should be like {snr: [10, 30]"),
        (network(augment={"gains": [1, 2]}), "Did you mean 'gain'?"),
        (network(augment={"snr": [30, 10]}), "`snr` should be [low, high]"),
        (network(augment={"gain": [0, 2]}), "0.001 <= low"),
        ({"experiments": {"orders": {"augment": {"snr": 9}}}}, "it applies to a `network`"),
        (network(channels="x, y"), "only to datasets with a `manifest`"),
        (network(channels="x, X"), "should name each channel once"),
        (network(test_snr=["loud"]), "test_snr.0 is 'loud'"),
        (network(protocol="random-windows"), "Did you mean 'leaky-random-windows'?"),
        (network(representation="cepstrom"), "Did you mean 'cepstrum'?"),
        (network(network="absent:Net"), "neither a file in the study directory"),
        (network(weights="w.pth"), "takes no `weights`"),
        (network(estimator="orders"), "exactly one of"),
        (network(protocol="side-disjoint", ratio="1:2"), "`ratio` applies only"),
        ({"experiments": {"orders": {"epochs": 3}}}, "`epochs` has no effect"),
        ({"only": "resnet18", "experiments": {"resnet18": {"weights": "w.pth"}}}, "do not exist"),
    ],
)
def test_a_bad_setting_is_named(new_study, overrides, message):
    with pytest.raises(UserError, match=re.escape(message)):
        new_study.plan(**overrides)


def test_each_training_option_has_its_own_key(new_study):
    def get_run_set(**changes):
        return new_study.plan(**network(**changes)).experiments["wdcnn-cepstrum"]

    defaults = {"optimizer": "adam", "weight_decay": 0, "seed": 0, "loss": "bce", "augment": {}}
    assert get_run_set(**defaults).key == get_run_set().key
    Path("extras.py").write_text("def change(x, y=None): return x")
    options = [{}, {"optimizer": "sgd"}, {"weight_decay": 0.1}, {"schedule": "cosine"}, {"seed": 1}]
    options += [{"loss": "focal"}, {"augment": {"snr": [10, 30]}}, {"augment": {"snr": 10}}]
    user_options = [{"loss": "extras:change"}, {"augment": "extras:change"}]
    run_sets = [get_run_set(**changes) for changes in options + user_options]
    Path("extras.py").write_text("def change(x, y=None): return 2 * x")
    run_sets += [get_run_set(**changes) for changes in user_options]
    assert len({run_set.key for run_set in run_sets}) == len(run_sets)
    assert len({run_set.splits.key for run_set in run_sets}) == 1
    assert run_sets[-1].dependencies.training_labels == {"module extras"}


def test_snakemake_stops_before_any_job(new_study):
    output = new_study.snakemake("--config", "splts=3", fails=True)
    assert "Did you mean 'splits'?" in output
    assert not Path("data").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_params_as_windows_saves_them(new_study, encoding):
    clean, params = load_settings(), Path("params.yaml")
    params.write_bytes(params.read_text().replace("\n", "\r\n").encode(encoding))
    assert load_settings() == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"suite: a\nsuite: b\n", "duplicate key"),
        (b"cwru:\n\thealthy: 97\n", "spaces"),
        ("# réglages\nsuite: a".encode("cp1252"), "UTF-8"),
        (b"", "key: value"),
        (b"#" * 2_000_000, "at most"),
    ],
    ids=["repeated", "tab", "legacy", "empty", "huge"],
)
def test_unreadable_params_name_the_cause(new_study, text, message):
    Path("params.yaml").write_bytes(text)
    with pytest.raises(UserError, match=message):
        load_settings()


def test_config_assignments_are_yaml():
    assert parse_assignments(["only=[a, b]", "splits=3"]) == {"only": ["a", "b"], "splits": 3}


def test_a_variant_overrides_the_suite(new_study):
    suite = {"experiments": ["orders", "orders+half"], "set": {"train_fraction": 0.8}}
    selected = new_study.plan(suite="mine", suites={"mine": suite}).selection.experiments
    assert [experiment.train_fraction for experiment in selected.values()] == [0.8, 0.5]


def test_a_dataset_declares_its_other_fault_types(new_study):
    rig = write_rig(Path("rig"))
    manifest = Path(rig["manifest"])
    manifest.write_text(manifest.read_text().replace(",ball,", ",corrosion,"))
    new_study.change({"datasets": {"rig": rig}, "suites": {"small": {"set": {"dataset": "rig"}}}})
    with pytest.raises(UserError, match=r"fault_types: \[corrosion\]"):
        new_study.plan()
    benchmark = Benchmark("orders", datasets={"rig": {"fault_types": ["corrosion"]}})
    assert benchmark.faults == ["inner", "outer", "corrosion"]


def test_the_paper_suite_is_the_paper(new_study):
    new_study.change({"experiments": {"wdcnn-cepstrum": {"epochs": 6}}})
    plan = new_study.plan(suite="paper", sampling="independent")
    assert len(plan.experiment_runs) == 16 + 5
    assert (
        len(
            {
                paper.find_reference(entry)["macro sd"] + paper.find_reference(entry)["macro"] * 100
                for entry in plan.experiment_runs
            }
        )
        == 21
    )
    assert not [text for entry in plan.experiment_runs for text in paper.iter_deviations(entry)]


def test_departures_follow_from_the_settings(new_study):
    plan = new_study.plan(
        suite="quick", only="resnet18", splits=3, epochs=1, cwru={"healthy": [97, 98]}
    )
    assert list(paper.iter_deviations(plan.experiment_runs[0])) == [
        "The healthy recordings are [97, 98], not [98, 99, 100].",
        "The number of splits is 3, not 30.",
        "Splits use sampling='balanced', not the paper's 'independent'.",
        "epochs is 1, not the paper's 4.",
    ]


def test_every_setting_is_documented():
    page = (REPOSITORY / "docs/settings.md").read_text()
    assert not [
        key for key in (*Settings.model_fields, *Experiment.model_fields) if f"`{key}" not in page
    ]


def test_the_conda_environment_has_the_same_pins():
    pins = set((REPOSITORY / "envs/requirements.txt").read_text().split())
    in_conda = re.findall(r"\S+==\S+", (REPOSITORY / "envs/environment.yaml").read_text())
    assert in_conda
    assert set(in_conda) <= pins
