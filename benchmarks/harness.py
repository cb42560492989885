"""What the benchmarks share: a temporary study, and timing a whole command."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML

from bearingbench.study.loading import read_yaml
from bearingbench.study.template import create_study

SETTINGS_FILE = Path("benchmark.yaml")


class Timing(NamedTuple):
    seconds: float
    peak_gb: float
    """Of the largest single process."""
    output: str


def resolve_path(path):
    return Path(path).absolute()


def time_command(*command, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=log,
            stderr=log,
            env=os.environ | {"PATH": path} | variables,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if status:
        sys.exit(f"{command} failed:\n{output[-3000:]}")
    return Timing(seconds, usage.ru_maxrss / 1e6, output)


@contextmanager
def enter_new_study(directory=None):
    with tempfile.TemporaryDirectory() as temporary:
        create_study(Path(directory or temporary))
        with chdir(directory or temporary):
            yield


def configure_snakemake(configfile, **overrides):
    """Write the settings to SETTINGS_FILE, and return the command that runs them."""
    YAML().dump((read_yaml(configfile) if configfile else {}) | overrides, SETTINGS_FILE)
    options = ["--configfile", SETTINGS_FILE, "--cores", "all", "--resources", "gpu=1"]
    return [sys.executable, "-m", "snakemake", *options]
