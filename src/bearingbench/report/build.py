"""Builds the report: one HTML page, and each of its tables and figures as separate files."""

import base64
import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bearingbench.evaluation.experiment_runs import ExperimentRuns
from bearingbench.evaluation.summary import Summary
from bearingbench.report import paper, table_layout
from bearingbench.report.caveats import iter_caveats
from bearingbench.report.decisions import iter_missing_f1_notes
from bearingbench.report.exports import write_exports
from bearingbench.report.latex import format_latex
from bearingbench.report.methods import write_methods
from bearingbench.report.results import (
    Results,
    format_detection,
    format_interval,
    format_percent,
    format_setup,
    group_statements,
)
from bearingbench.report.score_tables import HIGHEST, compare_with_best
from bearingbench.report.sections import list_sections
from bearingbench.report.style import ReportFigure, apply_style
from bearingbench.report.table import Table


def build_report(
    experiments: Sequence[ExperimentRuns],
    summary: Summary,
    suite_tables: Mapping[str, list[str]],
    directory: Path,
    unfinished: Sequence[str] = (),
) -> None:
    """`suite_tables` maps titles to experiment names. `unfinished` marks a partial report."""
    results = Results(experiments, summary)
    write_exports(results, directory)
    write_methods(results, directory)
    with apply_style():
        sections = {
            title: [_write_item(name, content, directory) for name, content in items]
            for title, items in list_sections(results, suite_tables).items()
        }
    headline = _format_headline(results)
    loader = PackageLoader("bearingbench.report", "assets")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    page = environment.get_template("report.html").render(
        headline=headline,
        sections=sections,
        layout=table_layout,
        has_reference=any(map(paper.find_reference, experiments)),
        deviations=group_statements(experiments, paper.iter_deviations),
        caveats=group_statements(experiments, partial(iter_caveats, results)),
        f1_notes=group_statements(experiments, partial(iter_missing_f1_notes, results)),
        simulated=any(experiment.simulated for experiment in experiments),
        credits={name: text for e in experiments for name, text in e.credits.items() if text},
        unfinished=unfinished,
        citation=paper.CITATION,
    )
    (directory / "report.html").write_text(page, "utf-8")
    others = [_format_ranking_line(results, e) for e in results.ranking if e is not results.lead]
    (directory / "headline.txt").write_text("\n".join([" ".join(headline), *others]), "utf-8")


def _format_headline(results: Results) -> tuple[str, str]:
    lead = results.lead
    metrics, (best, *others) = results.get_metrics(lead), results.list_competitors(lead)
    details = [f"Runs: {metrics['runs']} ({format_setup(lead)})."]
    if (bounds := format_interval(metrics["macro_low"], metrics["macro_high"])) != "n/a":
        details.append(f"95% interval over bearings: {bounds}.")
    if not metrics["f1_note"]:
        details.append(f"Macro F1: {format_percent(metrics['macro_f1'])}.")
    details.append(f"Fault detection: {format_detection(metrics)}.")
    if best is not lead:
        score = format_percent(results.get_metrics(best)["macro_auroc"])
        verdict = compare_with_best(results, lead)
        details.append(f"Against the best, {results.format_label(best)} with {score}: {verdict}.")
    elif others:
        details.append(f"It is the highest of {len(others) + 1} scores on these splits.")
    if published := paper.find_reference(lead):
        details.append(f"For reference, {paper.AUTHORS} report {published['macro']:.1f}.")
    score = format_percent(metrics["macro_auroc"])
    return f"{results.format_label(lead)} scores {score} macro AUROC.", " ".join(details)


def _format_ranking_line(results: Results, experiment: ExperimentRuns) -> str:
    score = format_percent(results.get_metrics(experiment)["macro_auroc"])
    verdict = compare_with_best(results, experiment)
    comparison = "" if verdict in ("", HIGHEST) else f"; against the best: {verdict}"
    return (
        f"  {score:>5}  {results.format_label(experiment)}: {format_setup(experiment)}{comparison}"
    )


def _write_item(name: str, content: Table | ReportFigure, directory: Path) -> dict[str, Any]:
    """Write the files of `content` under an unused name, and return its template variables."""
    parent = directory / ("tables" if isinstance(content, Table) else "figures")
    parent.mkdir(exist_ok=True)
    slug = re.sub("[^a-z0-9]+", "-", name.lower())[:100].strip("-") or "untitled"
    candidates = (slug if number == 1 else f"{slug}-{number}" for number in count(1))
    stem = next(candidate for candidate in candidates if not any(parent.glob(f"{candidate}.*")))
    png = b""
    if isinstance(content, Table):
        content.write_csv(parent / f"{stem}.csv")
        (parent / f"{stem}.md").write_text(content.format_markdown(), "utf-8")
        (parent / f"{stem}.tex").write_text(format_latex(content, stem), "utf-8")
    else:
        content.write_files(parent / stem)
        png = (parent / f"{stem}.png").read_bytes()
    return {"content": content, "stem": stem, "png_base64": base64.b64encode(png).decode()}
