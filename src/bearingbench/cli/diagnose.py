"""`bearingbench diagnose`. It prints plain text, so that file names are not parsed as markup."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bearingbench.bearings.quantities import parse_rate, parse_rpm
from bearingbench.cli.inspect import (
    DelimiterOption,
    HeaderRowOption,
    RateOption,
    TimeColumnOption,
    get_single_channel,
    print_line,
)

if TYPE_CHECKING:
    from bearingbench.diagnosis.results import Diagnosis, Failure

_NO_FAULT_NOTE = (
    "'No fault found' means that no harmonics were detected at this bearing's fault frequencies. "
    "Some faults produce none, and --rpm must be accurate to within 10%."
)

RpmOption = Annotated[
    str | None,
    typer.Option(metavar="N", help="Shaft speed in rev/min, unless a manifest states it."),
]
BearingOption = Annotated[
    str | None, typer.Option(metavar="MODEL", help="The bearing's model, such as 6205.")
]
OrdersOption = Annotated[
    str | None,
    typer.Option(
        metavar="BPFI,BPFO,BSF,FTF",
        help="Instead of --bearing: fault frequencies as multiples of shaft speed.",
    ),
]
GeometryOption = Annotated[
    str | None,
    typer.Option(
        metavar="N,BALL,PITCH",
        help="Instead of --bearing: ball count, ball diameter, pitch diameter and "
        "optionally the contact angle in degrees.",
    ),
]
ChannelsOption = Annotated[
    list[str] | None,
    typer.Option(metavar="C", help="A variable or column name, a 0-based column index, or 'all'."),
]
UnitOption = Annotated[
    str | None,
    typer.Option(metavar="U", help="The samples' unit, such as g or m/s2. Adds the velocity RMS."),
]
BaselineOption = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Recordings of the same machine when it was healthy."),
]
ModelOption = Annotated[
    Path | None, typer.Option(metavar="PATH", help="A model trained by the pipeline.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
PlotOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Save one figure per file and channel in DIR.")
]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write one offline page with figures.")
]


def parse_shared_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Convert a command's arguments to the fields of `DiagnosisOptions`."""
    from bearingbench.diagnosis.options import DiagnosisOptions

    rpm, rate = arguments["rpm"], arguments["rate"]
    return {name: arguments[name] for name in DiagnosisOptions.__dataclass_fields__} | {
        "rpm": None if rpm is None else parse_rpm(rpm),
        "rate": None if rate is None else parse_rate(rate),
        "channel": get_single_channel(arguments["channel"]),
    }


def diagnose(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Recordings, directories or manifests."),
    ],
    rpm: RpmOption = None,
    rate: RateOption = None,
    bearing: BearingOption = None,
    orders: OrdersOption = None,
    geometry: GeometryOption = None,
    channel: ChannelsOption = None,
    unit: UnitOption = None,
    baseline: BaselineOption = None,
    delimiter: DelimiterOption = None,
    header_row: HeaderRowOption = None,
    time_column: TimeColumnOption = None,
    as_json: JsonOption = False,
    model: ModelOption = None,
    plot: PlotOption = None,
    report: ReportOption = None,
) -> None:
    """Find inner-race, outer-race and ball faults in vibration recordings."""
    options = parse_shared_options(locals())
    from bearingbench.diagnosis.diagnose import Batch
    from bearingbench.diagnosis.options import DiagnosisOptions

    batch = Batch(paths, DiagnosisOptions(**options), plot, report)
    name_width = max(len(source.file) for source in batch.sources)
    records: list[dict[str, Any]] = []
    for results in batch.iter_files():
        records += map(make_record, results)
        _print_file(results, name_width, as_json)
    if as_json:
        typer.echo(json.dumps(records, indent=2))
    elif model is None and any(r.get("running") and not r["damaged"] for r in records):
        print_line(_NO_FAULT_NOTE, err=True)
    if any("error" in record for record in records):
        raise typer.Exit(1)


def make_record(result: Diagnosis | Failure) -> dict[str, Any]:
    """An error of a whole file has no `channel`."""
    return {key: value for key, value in vars(result).items() if key != "channel" or value}


def _print_file(results: list[Diagnosis | Failure], name_width: int, as_json: bool) -> None:
    from bearingbench.diagnosis.results import Failure, format_indicators, format_verdict

    channels = {result.channel for result in results if result.channel}
    channel_width = max(len("all"), *map(len, channels)) if len(channels) > 1 else 0
    diagnoses = []
    for result in results:
        if isinstance(result, Failure):
            print_line(f"Error: {result.format_error()}", err=True)
            continue
        diagnoses.append(result)
        name = f"{result.file}, channel {result.channel}" if channel_width else result.file
        for warning in result.warnings:
            print_line(f"Warning: {name}: {warning}", err=True)
        if as_json:
            continue
        cells = [f"{result.file:{name_width}}"]
        cells += [f"{result.channel:{channel_width}}"] if channel_width else []
        cells += [f"{fault} {score:.2f}" for fault, score in result.scores.items()]
        cells += [f"{result.rpm:4.0f} rpm"]
        cells += [f"{label} {text:4}" for label, text in format_indicators(result).items()]
        print_line("  ".join([*cells, format_verdict([result])]))
        for finding in result.findings:
            print_line(f"Finding: {name}: {finding}", err=True)
    if channel_width and diagnoses and not as_json:
        cells = [f"{diagnoses[0].file:{name_width}}", f"{'all':{channel_width}}"]
        print_line("  ".join([*cells, format_verdict(diagnoses)]))
