"""Reading a table of training, validation and test rows for the audit."""

from pathlib import Path
from typing import Any

import pandas as pd

from bearingbench.datasets.labels import (
    is_healthy_label,
    normalize_bearing_name,
    remove_case_and_spaces,
)
from bearingbench.errors import UserError
from bearingbench.parsing import normalize_name
from bearingbench.protocols.spec import BOTH, TEST, TRAIN, UNUSED, VALIDATION
from bearingbench.readers.tables import Row, read_table

_SUBSETS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
    BOTH: BOTH,
    UNUSED: UNUSED,
}
_OPTIONAL_COLUMNS = ("faulty", "fault", "location", "start", "stop", "length")
_ALIASES = {
    **dict.fromkeys(("split", "set", "subset"), "side"),
    **dict.fromkeys(("file", "filename", "file_name"), "recording"),
    **dict.fromkeys(("channel", "sensor"), "location"),
    "faults": "fault",
    "bearing_id": "bearing",
    "end": "stop",
}


def read_split_table(path: Path, window: int | None = None) -> pd.DataFrame:
    """The rows as `audit_rows` takes them. Names that differ only in case or spacing are one."""
    rows = read_table(path, ("side", "recording", "bearing"), _OPTIONAL_COLUMNS, _ALIASES)
    # 0 means healthy only in a boolean column. As a class number it may be any class.
    is_boolean = {row["faulty"] for row in rows} <= {"0", "1", ""}
    records = []
    spellings: dict[tuple[str, str], str] = {}
    bearings: dict[str, str] = {}
    for row in rows:
        names = {
            column: spellings.setdefault((column, remove_case_and_spaces(row[column])), row[column])
            for column in ("recording", "bearing", "location")
        }
        is_healthy = is_healthy_label(row["faulty"] or row["fault"])
        is_healthy |= is_boolean and row["faulty"] == "0"
        try:
            records.append(_parse_row(row, window) | names | {"faulty": not is_healthy})
            bearing = names["bearing"]
            if (other := bearings.setdefault(normalize_bearing_name(bearing), bearing)) != bearing:
                raise UserError(
                    f"the bearings '{bearing}' and '{other}' may be the same. "
                    "Spell them alike, or clearly apart."
                )
        except UserError as error:
            raise UserError(f"{path}, line {row.line}: {error}") from error
    subsets = {record["side"] for record in records}
    for subset, equivalents in ((TRAIN, {TRAIN, BOTH}), (TEST, {TEST, VALIDATION, BOTH})):
        if not subsets & equivalents:
            raise UserError(f"{path} has no row with side='{subset}', so it is not a split.")
    return pd.DataFrame(records)


def _parse_row(row: Row, window: int | None) -> dict[str, Any]:
    subset = _SUBSETS.get(normalize_name(row["side"]))
    if subset is None:
        raise UserError(f"side is '{row['side']}'. Write train, validation or test.")
    for column in ("recording", "bearing"):
        if not row[column]:
            raise UserError(f"{column} is empty. Without it a leak cannot be ruled out.")
    if "start" not in row.cells:
        return {"side": subset}
    start = row.number("start")
    if "stop" in row.cells:
        stop = row.number("stop")
    elif window or "length" in row.cells:
        stop = start + (window or row.number("length"))
    else:
        raise UserError("a start needs an end. Add a stop or length column, or give --window.")
    if stop <= start:
        raise UserError(f"the window ends at {stop:g}, not after its start, {start:g}.")
    return {"side": subset, "start": start, "stop": stop}
