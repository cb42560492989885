"""The report of four experiments whose logits are synthetic."""

import base64
import html
import inspect
import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from report_files import compile_latex, measure_overflows, parse_markdown_texts
from sklearn.metrics import f1_score, roc_auc_score

from bearingbench.bearings.faults import BEARING_FAULTS
from bearingbench.datasets.store import SignalStore
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.evaluation.summary import summarize_runs
from bearingbench.models.registry import ESTIMATORS, NETWORKS, REPRESENTATIONS
from bearingbench.protocols.registry import SPLITTERS, create_splitter
from bearingbench.protocols.spec import get_subset_masks
from bearingbench.protocols.split_files import read_split, write_split_files
from bearingbench.protocols.splitters import ByLoadSplitter, SideDisjointSplitter
from bearingbench.report import methods, model_descriptions, paper
from bearingbench.report.build import build_report
from bearingbench.report.caveats import iter_caveats
from bearingbench.report.decisions import iter_missing_f1_notes
from bearingbench.report.results import Results, format_setup
from bearingbench.report.score_tables import build_comparison_table
from bearingbench.simulation.rig import simulate_rig
from bearingbench.storage.atomic import create_directory_atomically
from bearingbench.storage.runs import write_noisy_logits, write_run
from bearingbench.study.settings import Experiment

MARKUP_NAME = r"_cost $5, 10% & $6 <b>^\{#~|Ж"
RUN_COUNT = 6
PAPER_SETTINGS = Experiment(network="wdcnn", representation="cepstrum", window=4096).model_dump()
PAPER_SETTINGS["healthy"] = [98, 99, 100]
USER_SETTINGS = {
    **{"network": "my_models:Network", "options": {"width": 8}, "loss": "focal", "seed": 7},
    **{"optimizer": "adamw", "weight_decay": 0.01, "schedule": "cosine"},
    "augment": {"snr": (10.0, 30.0)},
}
THRESHOLD = 1.0
pytestmark = pytest.mark.filterwarnings("error:.*layout not applied")


def create_experiment(directory, store, name, protocol, separation):
    """Write runs whose logits are Gaussian noise plus `separation` times the label."""
    splitter, split_directory = create_splitter(protocol), directory / protocol
    if not split_directory.exists():
        split_directory.mkdir()
        write_split_files(store.table, splitter, RUN_COUNT, split_directory)
    runs = {seed: directory / f"run-{separation}-{seed}" for seed in range(RUN_COUNT)}
    for seed, run_directory in runs.items():
        signals = store.table[get_subset_masks(read_split(split_directory, seed))[1]]
        logits = signals.filter(regex="^(recording|location|y_.*)$").loc[signals.index.repeat(4)]
        logits = logits.assign(start=np.tile(np.arange(4), len(signals))).reset_index(drop=True)
        rng = np.random.default_rng(seed)
        for fault in BEARING_FAULTS:
            logits[fault] = rng.normal(separation * logits[f"y_{fault}"]).astype(np.float32)
        record = {"seconds": 1.0, "device": "CPU", "method": "eager", "losses": [[0.7, 0.4]]}
        with create_directory_atomically(run_directory) as temporary_directory:
            if name == MARKUP_NAME:
                thresholds = dict.fromkeys(BEARING_FAULTS, THRESHOLD)
                record["thresholds"] = {"DE": thresholds, "FE": thresholds}
                record["threshold_methods"] = ["highest F1 on training windows"]
                record["cost"] = {"parameter_count": 1375, "latency_ms": 0.5}
                clean = logits[faults := list(BEARING_FAULTS)].to_numpy()
                write_noisy_logits(temporary_directory, {10.0: clean, -5.0: -clean}, faults)
            write_run(temporary_directory, record, logits)
    return ExperimentRuns(
        name=name,
        settings=PAPER_SETTINGS | {"protocol": protocol},
        protocol=splitter,
        runs=runs,
        planned=RUN_COUNT,
        signals=directory,
        splits=split_directory,
        choice=None,
        featured=False,
    )


@pytest.fixture(scope="module")
def experiments(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    store = SignalStore.build(simulate_rig(seconds=0.05, seed=0), 12_000)
    store.save(directory)
    leaky = create_experiment(directory, store, "leaky", "leaky-by-load", 3.0)
    weak = create_experiment(directory, store, MARKUP_NAME, "bearing-wise", 0.3)
    strong = create_experiment(directory, store, "strong", "bearing-wise", 2.0)
    pooled = create_experiment(directory, store, "pooled", "side-disjoint", 1.0)
    candidate = {"batch_size": 64, "learning_rate": 1e-3, "epochs": 2}
    trials = [
        {"cell": candidate, "scores": [0.7, 0.8]},
        {"cell": candidate | {"learning_rate": 0.1}, "scores": []},
    ]
    tuning_result = {"cell": 0, "chosen": candidate, "score": 0.8, "trials": trials}
    (directory / "choice.json").write_text(json.dumps(tuning_result))
    weak = replace(weak, featured=True, settings=weak.settings | USER_SETTINGS)
    pooled = replace(pooled, choice=directory, settings=pooled.settings | {"tune": "paper"})
    return [leaky, weak, strong, pooled]


@pytest.fixture(scope="module")
def summary(experiments):
    return summarize_runs(experiments)


@pytest.fixture(scope="module")
def report(experiments, summary, tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    suite_tables = {"Leaderboard (again)": ["strong", "leaky", "not planned"]}
    build_report(experiments, summary, suite_tables, directory, ["x (0 of 3)"])
    return directory


def read_table(report, name):
    return pd.read_csv(report / f"tables/{name}.csv", dtype=str, keep_default_na=False)


def test_exported_scores_match_scikit_learn(report):
    runs = pd.read_csv(report / "runs.csv").query("experiment == 'strong'")
    assert len(runs) == RUN_COUNT * 6
    for run in runs.itertuples():
        logits = pd.read_parquet(run.logits).query("location == @run.location")
        expected = roc_auc_score(logits[f"y_{run.fault}"], logits[run.fault])
        assert run.auroc == pytest.approx(expected)
    metrics = json.loads((report / "metrics.json").read_text())
    assert metrics["strong"]["macro_auroc"] == pytest.approx(runs["auroc"].mean())
    assert [name for name in metrics if metrics[name]["leaky"]] == ["leaky"]


def test_the_leaderboard_compares_only_identical_splits_and_ranks_leaky_last(report):
    leaderboard = read_table(report, "leaderboard")
    names = ["strong", MARKUP_NAME, "pooled (optimistic)", "leaky (LEAKY)"]
    assert list(leaderboard["Experiment"]) == names
    assert list(leaderboard["Against the best"]) == ["highest", "lower", "", ""]
    assert list(leaderboard["Reference"]) == ["89.7", "", "", ""]
    headline = (report / "headline.txt").read_text("utf-8")
    assert headline.startswith(f"{MARKUP_NAME} scores {leaderboard['Macro AUROC'][1]} macro AUROC.")
    assert f"Against the best, strong with {leaderboard['Macro AUROC'][0]}: lower." in headline


def test_a_suite_table_quotes_the_paper_and_gets_an_unused_file_name(report):
    table = read_table(report, "leaderboard-2").set_index("Experiment")
    assert list(table.index) == ["strong", "strong, published reference", "leaky (LEAKY)"]
    assert table.loc["strong, published reference", "DE ball"] == "97.5 ± 2.3"


def test_the_audit_table_lists_the_overlap_of_each_protocol(report):
    audit = read_table(report, "audit").set_index("Data and split")
    assert list(audit["Faulty bearings"]) == ["0", "0", "21"]
    assert audit.loc["cwru, side-disjoint", "Healthy bearings"] == "0"


def test_the_page_embeds_every_figure_and_escapes_names(report):
    page = (report / "report.html").read_text("utf-8")
    images = [base64.b64decode(image) for image in re.findall(r'base64,([^"]+)"', page)]
    assert sorted(images) == sorted(path.read_bytes() for path in report.glob("figures/*.png"))
    assert (report / "figures/tuning-pooled.pdf").exists()
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert MARKUP_NAME not in page
    assert html.escape(MARKUP_NAME) in page
    assert "x (0 of 3)" in page


def test_markup_in_a_featured_name_stays_text_in_figures(report):
    pdftotext = shutil.which("pdftotext") or pytest.skip("pdftotext is not installed")
    (loss_figure,) = report.glob("figures/loss-*.pdf")
    for path in (report / "figures/roc.pdf", report / "figures/noise.pdf", loss_figure):
        text = subprocess.check_output([pdftotext, "-raw", path, "-"], text=True)
        assert "".join(MARKUP_NAME.split()) in "".join(text.split())


@pytest.mark.parametrize("width", [1200, 400])
def test_only_a_narrow_window_scrolls_and_only_within_tables_and_figures(report, tmp_path, width):
    page_overflow, *overflows = measure_overflows(report / "report.html", width, tmp_path)
    assert page_overflow == 0
    assert any(overflows) == (width == 400)


def test_figures_have_the_width_of_an_ieee_column_or_page(report):
    images = [Image.open(path) for path in report.glob("figures/*.png")]
    assert {round(image.width / image.info["dpi"][0], 2) for image in images} == {3.5, 7.16}


def test_the_exports_compile_for_an_ieee_journal(report, tmp_path):
    tables = [path.read_text("utf-8") for path in sorted(report.glob("tables/*.tex"))]
    assert all(r"\label{tab:" in source for source in tables)
    assert compile_latex(tmp_path, tables, (report / "references.bib").read_text()) == []


def test_the_featured_model_is_beside_its_baselines_and_no_leaky_score_is_bold(report):
    names = [MARKUP_NAME, "strong, published reference", "pooled (optimistic)", "leaky (LEAKY)"]
    assert set(read_table(report, "scores")["Experiment"]) == {"strong", *names}
    for name in ("scores", "leaderboard", "leaderboard-2", "detection"):
        rows = (report / f"tables/{name}.md").read_text("utf-8").splitlines()
        bold = [row.split("|")[1].strip() for row in rows if row.startswith("|") and "**" in row]
        assert bold == ["strong"]


def test_the_area_of_the_macro_roc_curve_is_the_macro_auroc(experiments, summary):
    results = Results(experiments, summary)
    for experiment in experiments:
        curve = results.compute_macro_roc(experiment)
        expected = results.get_metrics(experiment)["macro_auroc"]
        assert np.trapezoid(1 - curve["fpr"], curve["tpr"]) == pytest.approx(expected, abs=0.01)


def test_decisions_noise_and_cost_match_the_stored_runs(experiments, report):
    runs = experiments[1].runs.values()
    logits = [pd.read_parquet(run / "logits.parquet") for run in runs]
    f1 = np.mean(
        [
            f1_score(rows[f"y_{fault}"], rows[fault] > THRESHOLD)
            for table in logits
            for _, rows in table.groupby("location")
            for fault in BEARING_FAULTS
        ]
    )
    assert read_table(report, "decisions")["Macro F1"].tolist() == [f"{100 * f1:.1f}"]
    healthy = pd.concat(logits).query("y_inner + y_outer + y_ball == 0")
    is_correct = (healthy[list(BEARING_FAULTS)] <= THRESHOLD).all(axis=1)
    (path,) = report.glob("tables/confusion-*.csv")
    assert pd.read_csv(path, index_col=0).loc["healthy", "healthy"] == pytest.approx(
        100 * is_correct.mean(), abs=0.05
    )
    # The noisy logits at -5 dB are the clean ones, negated.
    noise = read_table(report, "noise").iloc[0]
    assert float(noise["SNR -5 dB"]) == pytest.approx(100 - float(noise["No noise"]), abs=0.11)
    assert read_table(report, "cost")["Parameters"].tolist() == ["", "1,375", "", ""]
    metrics = json.loads((report / "metrics.json").read_text())
    assert metrics[MARKUP_NAME]["macro_f1"] == pytest.approx(f1)
    assert metrics["strong"]["macro_f1"] is None
    assert (report / "report.html").read_text("utf-8").count("No F1, because") == 1


def test_the_methods_state_the_settings_and_cite_only_what_was_used(report):
    text, bibliography = (report / "methods.md").read_text("utf-8").split("```bibtex\n")
    assert bibliography == (report / "references.bib").read_text("utf-8") + "```\n"
    assert set(re.findall(r"@\w+\{(\w+),", bibliography)) == {
        *("cwru", "rosa2024", "vieira2025", "zhang2017", "wilson1927", "paszke2019"),
        *("kingma2015", "loshchilov2019", "loshchilov2017", "lin2017", "bearingbench"),
    }
    rendered = " ".join(parse_markdown_texts(text))
    for expected in (
        f"{MARKUP_NAME}. Signals at 12000 Hz were cut into windows of 4096 samples",
        "my_models:Network, with width=8",
        "AdamW [@loshchilov2019] and weight decay 0.01",
        "signal-to-noise ratio of 10 to 30 dB",
        "It selected a batch size of 64, a learning rate of 0.001 and 2 epochs.",
        "56 training and 32 test signals",
        "highest F1 on training windows",
        "LEAKY",
    ):
        assert expected in rendered


def test_settings_are_written_as_in_the_settings_file(experiments, report):
    assert "augment={snr: [10.0, 30.0]}" in read_table(report, "settings")["Other settings"][1]
    experiment = replace(experiments[1], settings=experiments[1].settings | {"channels": ["x"]})
    assert "Only channel x was used." in model_descriptions.describe_model(experiment)
    assert "multi" not in format_setup(experiment)


def test_the_note_on_missing_thresholds_is_the_same_for_any_name(experiments):
    experiment = replace(experiments[2], name=MARKUP_NAME)
    results = Results([experiment], summarize_runs([experiment]))
    (note,) = iter_missing_f1_notes(results, experiment)
    assert "--experiment NAME --yes" in note


def test_the_interval_of_a_difference_stays_within_its_range(experiments, summary):
    summary = replace(summary, comparisons=summary.comparisons.assign(margin=3.0))
    (row,) = build_comparison_table(Results(experiments, summary)).rows
    assert row["95% interval"] == "-100.0 to 100.0"


def test_every_built_in_is_described_with_known_sources():
    models = {*NETWORKS, *ESTIMATORS}
    assert model_descriptions._MODELS.keys() == models
    assert model_descriptions._REPRESENTATIONS.keys() == REPRESENTATIONS.keys()
    assert methods._PROTOCOLS.keys() == SPLITTERS.keys() - {"tuning"}
    sources = "".join(inspect.getsource(module) for module in (methods, model_descriptions))
    assert set(re.findall(r"\[@(\w+)\]", sources)) - {"key"} == methods._load_bibliography().keys()


def test_a_study_on_another_rig_does_not_mention_the_paper(experiments, summary, tmp_path):
    credits = {"pump": "R&D {lab, 100% Стенд"}
    experiments = [
        replace(e, settings=e.settings | {"dataset": "pump"}, credits=credits, featured=False)
        for e in experiments
    ]
    build_report(experiments, summary, {"Ablations (the paper's Table 3)": ["strong"]}, tmp_path)
    for path in [tmp_path / "report.html", tmp_path / "headline.txt", *tmp_path.glob("tables/*")]:
        text = re.sub(
            r'base64,[^"]+|<footer>.*|(?s:<style>.*</style>)', "", path.read_text("utf-8")
        )
        assert not re.findall(
            "(?i)(?<!tune: )paper|rosa|deviations|published|reference|cwru", text
        ), path
    assert compile_latex(tmp_path, [], (tmp_path / "references.bib").read_text("utf-8")) == []


@pytest.mark.parametrize(
    "change",
    [{"dataset": "pump"}, {"test_dataset": "pump"}, {"options": {"width": 8}}, {"ratio": "1:2"}],
)
def test_other_data_or_models_have_no_reference_and_no_deviations(experiments, change):
    experiment = replace(experiments[2], settings=experiments[2].settings | change | {"splits": 3})
    assert not paper.find_reference(experiment)
    assert not list(paper.iter_deviations(experiment))


def test_deviations_use_the_tuned_hyperparameters(experiments):
    assert not list(paper.iter_deviations(experiments[2]))
    settings = experiments[2].settings | {"optimizer": "sgd"}
    tuned = replace(experiments[2], choice=experiments[3].choice, settings=settings)
    assert list(paper.iter_deviations(tuned)) == [
        "batch_size is 64 (selected by tuning), not the paper's 32.",
        "epochs is 2 (selected by tuning), not the paper's 6.",
        "optimizer is sgd, not the paper's adam.",
    ]


def test_balanced_sampling_is_a_deviation_and_part_of_the_setup(experiments):
    experiment = replace(experiments[2], protocol=create_splitter(sampling="balanced"))
    (deviation,) = paper.iter_deviations(experiment)
    assert "sampling='balanced'" in deviation
    assert format_setup(experiment) == "cwru, bearing-wise, balanced"


@pytest.mark.parametrize("base_class", [ByLoadSplitter, SideDisjointSplitter])
def test_caveats_follow_splitter_attributes_and_not_names(experiments, summary, base_class):
    splitter = type("CustomSplitter", (base_class,), {"name": "custom"})()
    experiment = replace(experiments[2], protocol=splitter)
    caveats = " ".join(iter_caveats(Results([experiment], summary), experiment))
    assert ("intentionally leaky" in caveats) == (base_class is ByLoadSplitter)
