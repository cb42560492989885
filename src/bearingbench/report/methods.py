"""methods.md and references.bib: the data, protocols and metrics that a study really used.

Citations are Pandoc's, `[@key]`. Users' text is escaped, so it cannot cite.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bearingbench import __version__
from bearingbench.datasets.table import get_fault_types, get_labels
from bearingbench.evaluation.design import load_design
from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.protocols.spec import get_subset_masks
from bearingbench.report import paper
from bearingbench.report.caveats import iter_caveats
from bearingbench.report.decisions import describe_thresholds
from bearingbench.report.latex import escape_latex, iter_character_fallbacks
from bearingbench.report.model_descriptions import describe_model, format_range
from bearingbench.report.results import (
    Results,
    format_names,
    format_setup,
    format_statements,
    group_experiments,
    group_statements,
)
from bearingbench.report.score_tables import SHARED_NOISE_NOTE
from bearingbench.report.setup_tables import COST_NOTE
from bearingbench.report.table import escape_markdown
from bearingbench.storage.runs import read_record

_PROTOCOLS = {
    "bearing-wise": "In each split, a third of the faulty bearings of each class, rounded up, were "
    "held out with all their recordings",
    "cross-load": "The splits were bearing-wise, and the test bearings were used at one load and "
    "the training bearings at the others, with the tested load rotating over the splits",
    "by-size": "The bearings of each fault size were held out in turn",
    "side-disjoint": "The splits were bearing-wise, and each location's healthy signals were used "
    "either for training or for testing, each split being run both ways round [@vieira2025]",
    "cross-rig": "Each training rig was held out in turn, and any test-only rigs were scored by "
    "models trained on all training rigs",
    "transfer": "Models were trained on all signals of the training rigs, and tested on other rigs",
    "leaky-by-load": "Each load was tested in turn, on the bearings that were trained on",
    "leaky-random-windows": "A random third of the windows of every signal was tested",
}
_LIBRARY_CITATIONS = {"torch": " [@paszke2019]", "scikit-learn": " [@pedregosa2011]"}


def write_methods(results: Results, directory: Path) -> None:
    experiments = results.experiments
    entries = _load_bibliography()
    paragraphs = [
        "# Methods",
        "*Written by bearingbench, and replaced by each run: adapt a copy. Citations are keys "
        "of `references.bib`.*",
        "## Data",
        *_iter_data(experiments, entries),
        "## Protocol",
        *_iter_protocols(experiments),
        "## Models",
    ]
    for text, group in group_experiments(experiments, lambda e: [describe_model(e)]).items():
        paragraphs.append(f"**{escape_markdown(format_names(group))}.** {text}")
    paragraphs += ["## Metrics", *_iter_metrics(results), "## Software", _describe_tools(results)]
    if caveats := group_statements(experiments, partial(iter_caveats, results)):
        items = [f"- {escape_markdown(f'{text} ({names})')}" for text, names in caveats]
        paragraphs += ["## Limitations", "\n".join(items)]
    if deviations := format_statements(experiments, paper.iter_deviations):
        introduction = "Reference scores are quoted from [@rosa2024], with these deviations."
        paragraphs += ["## Reference scores", f"{introduction} {escape_markdown(deviations)}"]
    text = "\n\n".join(paragraphs)
    keys = dict.fromkeys(re.findall(r"\[@(\w+)\]", text))
    bibliography = "\n\n".join(entries[key] for key in keys) + "\n"
    if fallbacks := " ".join(iter_character_fallbacks(bibliography)):
        bibliography = f"@preamble{{{{{fallbacks}}}}}\n\n{bibliography}"
    (directory / "references.bib").write_text(bibliography, "utf-8")
    methods = f"{text}\n\n## References\n\n```bibtex\n{bibliography}```\n"
    (directory / "methods.md").write_text(methods, "utf-8")


def _load_bibliography() -> dict[str, str]:
    text = (Path(__file__).parent / "assets" / "references.bib").read_text("utf-8")
    entries = {re.split("[{,]", entry)[1]: entry for entry in text.strip().split("\n\n")}
    software = _format_entry("bearingbench", title="bearingbench", note=f"Version {__version__}")
    return entries | {"bearingbench": software}


def _format_entry(key: str, **fields: str) -> str:
    lines = [f"  key = {{{key}}}"]  # BibTeX sorts an entry without authors by this field.
    for name, text in fields.items():
        # BibTeX counts escaped braces too, so unbalanced ones would end the entry.
        escaped = escape_latex(text.translate(str.maketrans("{}", "()")))
        lines.append(f"  {name} = {{{{{escaped}}}}}")
    return f"@misc{{{key},\n" + ",\n".join(lines) + "\n}"


def _iter_data(experiments: Sequence[ExperimentRuns], entries: dict[str, str]) -> Iterator[str]:
    """A paragraph per dataset. Adds an entry to `entries` for each credited one."""
    by_dataset = group_experiments(experiments, lambda experiment: experiment.dataset_names)
    for number, (name, group) in enumerate(by_dataset.items(), start=1):
        # A test-only dataset may lose signals, and `channels` merges them.
        experiment = min(
            group, key=lambda e: (name not in e.training_names, bool(e.settings.get("channels")))
        )
        signals, _ = load_design(experiment)
        source = ""
        if name == "simulated":
            source = (
                " These data are **simulated**, and their scores do not apply to real bearings."
            )
        elif name == "cwru":
            files = ", ".join(map(str, experiment.settings["healthy"]))
            source = f" The healthy recordings are the files {files} of the CWRU dataset [@cwru]."
        elif credit := experiment.credits.get(name):
            key = f"dataset{number}"
            entries[key] = _format_entry(key, title=f"The dataset {name}", note=credit)
            source = f" Source: {escape_markdown(credit.rstrip('.'))} [@{key}]."
        rows = signals[signals["rig"] == experiment.dataset_names.index(name)]
        yield f"**{escape_markdown(name)}.** {escape_markdown(_describe_signals(rows))}{source}"
    yield (
        "Diagnosis was posed as multi-label classification [@rosa2024]: a signal is positive for a "
        "fault type only if the bearing at its sensor's location has that fault. Each signal's "
        "mean was removed, and any resampling used an anti-aliasing filter."
    )


def _describe_signals(signals: pd.DataFrame) -> str:
    counts = [
        f"{fault} ({signals['bearing'][is_positive].nunique()})"
        for fault, is_positive in zip(get_fault_types(signals), get_labels(signals).T, strict=True)
        if is_positive.any()
    ]
    seconds = (signals["length"] / signals["rate"]).round(1)
    return (
        f"We used {len(signals)} signals of {format_range(seconds)} s from "
        f"{signals['recording'].nunique()} recordings, sampled at "
        f"{format_range(signals['original_rate'])} Hz and at {format_range(signals['rpm'].round())}"
        f" rpm. Sensor locations: {', '.join(sorted(set(signals['location'])))}. Fault types, "
        f"with their numbers of bearings: {', '.join(counts)}."
    )


def _iter_protocols(experiments: Sequence[ExperimentRuns]) -> Iterator[str]:
    for group in group_experiments(experiments, lambda e: [e.contest]).values():
        protocol, (_, splits) = group[0].protocol, load_design(group[0])
        method = _PROTOCOLS.get(protocol.name, f"The protocol was {escape_markdown(protocol.name)}")
        sentences = [f"**{escape_markdown(format_setup(group[0]))}.** {method}."]
        if protocol.ratio == "1:2":
            sentences.append("The training and test bearings were then exchanged.")
        if protocol.balanced:
            sentences.append("The splits were drawn to test each bearing of a class equally often.")
        elif protocol.uses_sampling:
            sentences.append("Each split was drawn independently.")
        if protocol.pooled:
            sentences.append("Each fault type was scored over all locations at once.")
        train, test = np.array([get_subset_masks(split) for split in splits]).sum(axis=2).T
        sentences.append(
            f"Runs: {len(splits)}, on {len(set(map(tuple, splits)))} distinct assignments of the "
            f"signals, with {format_range(train)} training and {format_range(test)} test signals. "
            f"Experiments: {escape_markdown(format_names(group))}."
        )
        yield " ".join(sentences)


def _iter_metrics(results: Results) -> Iterator[str]:
    summary, has_rigs = results.summary, results.summary.rigs["experiment"].duplicated().any()
    yield (
        "A detector is one fault type at one sensor location. Its area under the ROC curve (AUROC) "
        "was computed over the test windows of each run. The macro AUROC is the mean over runs and "
        f"detectors{', and then over rigs' * bool(has_rigs)}. Fault detection was scored on the "
        "mean of the fault probabilities."
    )
    yield (
        "The 95% intervals take the bearing as the sampling unit, since all splits reuse the same "
        "bearings. They are Wilson intervals [@wilson1927] with a Student's t quantile, whose "
        "variance allows for the tested bearings, for their role in training the other splits, and "
        "for the variation between runs. They apply to new bearings of the same rigs."
    ) + (
        " Experiments on identical splits were compared by paired t tests over bearings, with "
        "Bonferroni's correction for all pairs on those splits."
    ) * bool(len(summary.comparisons))
    if len(summary.decisions):
        yield (
            "A fault was reported where its logit exceeded a threshold. "
            f"{escape_markdown(describe_thresholds(results))} F1, precision and "
            "recall were averaged like the AUROC. Exact match is the fraction of windows in which "
            "every fault type was decided correctly."
        )
    if len(summary.noise):
        levels = ", ".join(f"{snr:g}" for snr in sorted(set(summary.noise["snr"]), reverse=True))
        names = escape_markdown(", ".join(summary.noise["experiment"].unique()))
        yield (
            f"Trained models ({names}) were also tested with white Gaussian noise added to each "
            f"test signal, at signal-to-noise ratios of {levels} dB relative to that signal's "
            f"variance. {SHARED_NOISE_NOTE}"
        )
    if summary.overall["latency_ms"].notna().any():
        yield COST_NOTE


def _describe_tools(results: Results) -> str:
    """From the records of the runs, which may be older than this installation."""
    versions: dict[str, set[str]] = {}
    devices = set()
    for experiment in (e for e in results.experiments if not e.settings["external"]):
        library = "torch" if experiment.settings["network"] else "scikit-learn"
        for record in map(read_record, experiment.runs.values()):
            devices.add(f"{record['device']}, {record['method']}")
            if version := record["versions"].get(library):
                versions.setdefault(library, set()).add(version)
    text = f"Scores were computed with bearingbench {__version__} [@bearingbench]."
    if libraries := [
        f"{name} {escape_markdown(', '.join(sorted(numbers)))}{_LIBRARY_CITATIONS[name]}"
        for name, numbers in versions.items()
    ]:
        text += f" Models were trained with {' and '.join(libraries)}."
        text += f" Devices and arithmetic: {escape_markdown('; '.join(sorted(devices)))}."
    return text
