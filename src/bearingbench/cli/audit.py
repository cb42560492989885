"""`bearingbench audit`."""

from pathlib import Path
from typing import Annotated

import typer

LEAK_EXIT_CODE = 3


def audit(
    tables: Annotated[
        list[Path], typer.Argument(help="CSV files with the columns side, recording and bearing.")
    ],
    window: Annotated[
        int | None, typer.Option(min=1, help="Samples per row, if the table gives only a start.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Count a shared healthy bearing as a leak too.")
    ] = False,
) -> None:
    """Report what the subsets of a split share. Exits with 3 if it leaks."""
    from bearingbench.protocols.audit import audit_rows, audit_selection
    from bearingbench.protocols.split_table import read_split_table

    any_leak = False
    for path in tables:
        rows = read_split_table(path, window)
        findings = audit_rows(rows)
        selection_findings = [finding for finding in audit_selection(rows) if finding.shared]
        shared = {finding.kind for finding in findings + selection_findings if finding.shared}
        leaks = bool(shared if strict else shared - {"healthy bearings"})
        any_leak |= leaks
        verdict = "LEAKS" if leaks else "shares only healthy bearings" if shared else "clean"
        lines = [f"{path}: {verdict}", *map(str, findings)]
        if selection_findings:
            lines.append("Between validation and test, so the model is selected on test data:")
            lines += [f"  {finding}" for finding in selection_findings]
        typer.echo("\n  ".join(lines))
    raise typer.Exit(LEAK_EXIT_CODE if any_leak else 0)
