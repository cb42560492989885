"""`bearingbench trend`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bearingbench.cli.diagnose import (
    BaselineOption,
    BearingOption,
    ChannelsOption,
    GeometryOption,
    JsonOption,
    ModelOption,
    OrdersOption,
    PlotOption,
    ReportOption,
    RpmOption,
    UnitOption,
    make_record,
    parse_shared_options,
)
from bearingbench.cli.inspect import (
    DelimiterOption,
    HeaderRowOption,
    RateOption,
    TimeColumnOption,
    print_line,
)

if TYPE_CHECKING:
    from bearingbench.diagnosis.summary import TrendRecording

_MAX_SKIP_NOTES = 10


def show_trend(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="DIRECTORY", help="One machine's recordings; or their manifest."),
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
    """Find the onset, type and growth of a fault in successive recordings of one machine."""
    options = parse_shared_options(locals())
    from bearingbench.diagnosis.trend import trend

    result = trend(paths, plots=plot, report=report, **options)
    for failure in result.skipped[:_MAX_SKIP_NOTES]:
        print_line(f"Skipped {failure.format_error()}", err=True)
    if len(result.skipped) > _MAX_SKIP_NOTES:
        print_line(f"Skipped {len(result.skipped)} in total; --json lists them.", err=True)
    for warning in result.warnings:
        print_line(f"Warning: {warning}", err=True)
    if as_json:
        recordings = list(map(_make_recording_record, result.recordings))
        skipped = list(map(make_record, result.skipped))
        record = vars(result) | {"recordings": recordings, "skipped": skipped}
        typer.echo(json.dumps(record, indent=2))
        return
    print_line(result.format_verdict())
    for label, text in result.format_details().items():
        print_line(f"{label}: {text}")


def _make_recording_record(recording: TrendRecording) -> dict[str, Any]:
    """The strongest channel's keys, and those of the others under `other_channels`."""
    strongest, *others = (
        make_record(observation.diagnosis) | {"alarms": observation.alarms}
        for observation in recording.channels.values()
    )
    time = recording.time.isoformat() if recording.time else None
    return strongest | {"time": time, "other_channels": others}
