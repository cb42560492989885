"""The paths of a study's files, relative to the study directory."""

import re
from pathlib import Path

KEYED_NAME = re.compile(r"([a-z0-9-]*-)?[a-f0-9]{16}")

RAW_DATA = Path("data/raw")
WEIGHTS = Path("data/weights")
DERIVED = Path("data/derived")
RESULTS = Path("results")
RUNS = RESULTS / "runs"
SUMMARIES = RESULTS / "summaries"
RUN_BACKUPS = RESULTS / ".spare"
STAGE_ROOTS = {
    "weights": WEIGHTS,
    "resample": DERIVED / "signals",
    "segment": DERIVED / "windows",
    "split": DERIVED / "splits",
    "features": DERIVED / "features",
    "choose": RUNS / "tuning",
    "aggregate": SUMMARIES,
    "report": SUMMARIES / "reports",
}

STATE = Path(".bearingbench")
CHECKPOINTS = STATE / "checkpoints"
LOCKS = STATE / "locks"
SENTINELS = STATE / "sentinels"
SETTINGS = STATE / "settings"
LAST_SETTINGS = SETTINGS / "last.yaml"
FILE_CACHE = STATE / "fingerprints.json"
