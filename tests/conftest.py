import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from studies import Study, build_cwru_like_table, isolate_imports

os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that take minutes")
    parser.addoption("--update-golden", action="store_true", help="record new revisions' outputs")


def pytest_collection_modifyitems(items):
    # The Slurm test mostly waits, so it goes first and the others fill the time.
    items.sort(key=lambda item: item.path.name != "test_slurm.py")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("takes minutes; run with --slow")


@pytest.fixture(autouse=True)
def isolated_imports():
    """Tests reuse module names such as `mine`, each in its own study directory."""
    with isolate_imports():
        yield


@pytest.fixture(scope="session")
def recordings():
    directory = os.environ.get("BEARINGBENCH_RECORDINGS")
    if not directory:
        pytest.skip("BEARINGBENCH_RECORDINGS does not name a directory of real recordings")
    return Path(directory)


@pytest.fixture(scope="session")
def table():
    return build_cwru_like_table()


@pytest.fixture
def new_study(tmp_path, monkeypatch):
    """A small study that has not run, as the working directory."""
    study = Study.create(tmp_path / "étude with spaces")
    monkeypatch.chdir(study.directory)
    return study


@pytest.fixture(scope="session")
def reference_study(tmp_path_factory):
    """The small study after one run. Parallel test workers share it."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "reference_study"
    with FileLock(f"{directory}.lock"):
        if not (directory / "results/report.html").exists():
            shutil.rmtree(directory, ignore_errors=True)
            Study.create(directory).snakemake("--cores", "8", "--resources", "gpu=1")
    return Study(directory)


@pytest.fixture
def finished_study(reference_study, tmp_path, monkeypatch):
    """A copy of it at another path, without git or .snakemake, as the working directory."""
    directory = tmp_path / "étude with spaces"
    shutil.copytree(
        reference_study.directory, directory, ignore=shutil.ignore_patterns(".snakemake", ".git")
    )
    monkeypatch.chdir(directory)
    return Study(directory)
