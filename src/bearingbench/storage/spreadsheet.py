"""Writing users' names and labels so that they stay text."""

from pathlib import Path

import pandas as pd

# A cell that a spreadsheet would evaluate. Plain signed numbers are left alone.
_FORMULA = r"^(?=[=@\t\r]|[+-](?![\d.]+$))"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    safe = frame.copy()
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        safe[column] = frame[column].astype(object).replace(_FORMULA, "'", regex=True)
    safe.columns = safe.columns.astype(object).str.replace(_FORMULA, "'", regex=True)
    safe.to_csv(path, index=False, lineterminator="\n")
