"""The `bearingbench` command."""

import logging
import sys

import typer

from bearingbench.cli import audit, diagnose, doctor, inspect, step, study, trend
from bearingbench.errors import UserError, format_system_error
from bearingbench.imports import format_user_exception, format_user_frames

app = typer.Typer(
    help="Leak-free benchmarks and diagnosis for rolling-bearing faults.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("init")(study.init_study)
app.command("plan")(study.show_plan)
app.command("report")(study.write_partial_report)
app.command("prune")(study.prune_study)
app.command("audit")(audit.audit)
app.command("diagnose")(diagnose.diagnose)
app.command("trend")(trend.show_trend)
app.command("inspect")(inspect.inspect_recording)
app.command("doctor")(doctor.run_doctor)
app.command("bundle")(study.bundle_detector)
app.add_typer(step.app, name="step", hidden=True)


def main() -> None:
    # Plain lines on stderr: Snakemake's jobs share a terminal, and are copied to log files.
    logging.basicConfig(format="%(message)s")
    logging.getLogger("bearingbench").setLevel(logging.INFO)
    try:
        app(prog_name="bearingbench")
    except UserError as error:
        sys.exit(f"Error: {error}")
    except (OSError, MemoryError) as error:
        sys.exit(f"Error: {format_system_error(error)}")
    except SystemExit as error:
        if format_user_frames(error):  # The user's model called sys.exit.
            sys.exit(f"Error: {format_user_exception(error)}")
        raise
