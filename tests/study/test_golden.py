"""Each stage's output on fixed inputs, recorded in golden.json with the stage's revision.

If an output changes on purpose, increment the revision and run `pytest --update-golden` on this
file. Stored work is then recomputed, so submitted logits need a migration.
"""

import json
import re
from dataclasses import asdict
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.io import savemat, wavfile
from studies import MACHINE, build_cwru_like_table

from bearingbench import Benchmark
from bearingbench.datasets.manifest import ManifestDataset
from bearingbench.datasets.registry import DATASETS, SIGNAL_STORE_REVISION, create_dataset
from bearingbench.datasets.store import SignalStore
from bearingbench.features.compute import compute_features, load_features
from bearingbench.features.noise import add_white_noise
from bearingbench.features.windows import load_index
from bearingbench.imports import load_callable
from bearingbench.models.registry import ESTIMATORS, NETWORKS, REPRESENTATIONS, get_stable_name
from bearingbench.pipeline.build import ensure_built
from bearingbench.protocols.registry import SPLITTERS
from bearingbench.storage.runs import read_logits, read_record
from bearingbench.study.keys import REVISIONS, compute_cache_key
from bearingbench.training.tuning import read_tuning_result

GOLDEN_FILE = Path(__file__).with_name("golden.json")
RIDGE = {"estimator": "sklearn.linear_model:RidgeClassifier", "representation": "spectrum"}


def is_close(actual, expected, tolerance):
    if isinstance(actual, dict) and isinstance(expected, dict):
        actual, expected = (sorted(map(list, value.items())) for value in (actual, expected))
    if isinstance(actual, list) and isinstance(expected, list):
        pairs = zip(actual, expected, strict=False)
        return len(actual) == len(expected) and all(is_close(*pair, tolerance) for pair in pairs)
    if isinstance(actual, float) and isinstance(expected, float):
        return actual == pytest.approx(expected, rel=tolerance, abs=tolerance, nan_ok=True)
    return actual == expected


def compare_with_golden(path, name, revision, output, tolerance=1e-4, update=False):
    golden, output = json.loads(path.read_text()), json.loads(json.dumps(output))
    if golden.get(name, [None])[0] == revision:
        assert is_close(output, golden[name][1], tolerance), (
            f"The output of '{name}' changed, so increment its revision.\n"
            f"expected: {golden[name][1]}\nactual:   {output}"
        )
        return
    assert update, f"Record revision {revision} of '{name}' with `pytest --update-golden`."
    golden[name] = [revision, output]
    lines = [f"{json.dumps(key)}: {json.dumps(golden[key])}" for key in sorted(golden)]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


@pytest.fixture
def check_golden(request):
    update = request.config.getoption("--update-golden")
    return partial(compare_with_golden, GOLDEN_FILE, update=update)


def generate_noise(*shape, seed=0):
    """From the legacy generator, whose stream NumPy never changes."""
    return np.random.RandomState(seed).standard_normal(shape).astype(np.float32)


def summarize_array(array):
    """The shape, the RMS, and random projections, which depend on every value."""
    values = np.asarray(array, float).ravel()
    rms = np.linalg.norm(values) / np.sqrt(len(values) or 1)
    projections = generate_noise(4, len(values), seed=1) @ values / (np.linalg.norm(values) or 1)
    return [list(np.shape(array)), *(round(float(value), 6) for value in (rms, *projections))]


def summarize_table(table):
    # `load_table` derives these for a store without them, so they need no revision.
    table = table.drop(columns=["prefix", "test_only", "window_rate"], errors="ignore")
    numbers = table.select_dtypes("floating").fillna(-1)
    exact = table.drop(columns=numbers.columns).map(str).to_numpy().tolist()
    floats = [summarize_array(numbers[name] + 1e-9) for name in numbers]
    return [list(table), compute_cache_key(exact), *floats]


def summarize_signals(signals):
    signals = list(signals)
    table = SignalStore.build(signals, signals[0].machine.rate).table
    return [summarize_table(table), summarize_array(np.concatenate([s.samples for s in signals]))]


def generate_impacts(order, seed, length=12_000):
    """Noise with a resonance that is modulated at `order` times the shaft frequency."""
    seconds = np.arange(length) / MACHINE.rate
    modulation = np.cos(np.pi * order * MACHINE.rpm / 60 * seconds) ** 8 * bool(order)
    return generate_noise(length, seed=seed) + 2 * modulation * np.sin(2 * np.pi * 3000 * seconds)


def write_manifest(directory, seed=0):
    directory.mkdir()
    orders = {"inner": MACHINE.orders.bpfi, "outer": MACHINE.orders.bpfo, "healthy": 0}
    lines = ["file,rate,rpm,bearing,faults,model"]
    for index, fault in enumerate(list(orders) * 3):
        np.save(directory / f"{index}.npy", generate_impacts(orders[fault], seed + index))
        lines.append(f"{index}.npy,12000,{MACHINE.rpm},{'abcdefghi'[index]},{fault},6205")
    (directory / "manifest.csv").write_text("\n".join(lines))
    return {"manifest": str(directory / "manifest.csv")}


@pytest.fixture
def configure(new_study):
    """Defines the experiment `golden` on a rig that does not depend on the simulator."""

    def configure_experiment(**settings):
        defaults = {"dataset": "rig", "window": 2048, "overlap": 0.5, "splits": 3}
        suite = {"experiments": ["golden"]}
        new_study.change({"experiments": {"golden": defaults | settings}, "suite": "golden"})
        new_study.change({"suites": {"golden": suite}})
        return new_study.plan().experiments["golden"]

    new_study.change({"datasets": {"rig": write_manifest(Path("rig"))}})
    return configure_experiment


def test_a_changed_output_needs_a_new_revision(tmp_path):
    (path := tmp_path / "golden.json").write_text("{}")
    compare_with_golden(path, "stage", 1, [1.0, "a"], update=True)
    compare_with_golden(path, "stage", 1, [1.00001, "a"])
    with pytest.raises(AssertionError, match="increment its revision"):
        compare_with_golden(path, "stage", 1, [1.01, "a"], update=True)
    with pytest.raises(AssertionError, match="Record revision 2"):
        compare_with_golden(path, "stage", 2, [1.01, "a"])


@pytest.mark.parametrize("name", DATASETS)
def test_built_in_dataset(name, check_golden, request, tmp_path, monkeypatch):
    settings = {"cwru": {"healthy": [97]}, "simulated": {"seconds": 0.25}}.get(name)
    dataset = create_dataset(name, settings)
    if dataset.requires_download:
        source = request.getfixturevalue("recordings") / name
        monkeypatch.setenv(f"BEARINGBENCH_{name.upper()}", str(source))
        dataset.download_files(tmp_path)
    output = summarize_signals(dataset.iter_signals(tmp_path))
    check_golden(f"dataset {name}", dataset.revision, output)


def test_manifest_dataset_in_every_format(check_golden, tmp_path):
    def write_hdf5(path, samples):
        with h5py.File(path, "w") as file:
            file["x"] = samples

    writers = {
        "csv": lambda path, samples: np.savetxt(path, samples),
        "wav": lambda path, samples: wavfile.write(path, 12_000, (3000 * samples).astype(np.int16)),
        "npy": np.save,
        "npz": lambda path, samples: np.savez(path, x=samples),
        "mat": lambda path, samples: savemat(path, {"x": samples}),
        "parquet": lambda path, samples: pd.DataFrame({"x": samples}).to_parquet(path),
        "h5": write_hdf5,
    }
    lines = ["file,rate,rpm,bearing,faults,model"]
    for seed, (suffix, write) in enumerate(writers.items()):
        write(tmp_path / f"signal.{suffix}", generate_noise(4096, seed=seed))
        lines.append(f"signal.{suffix},12000,1750,{suffix},{['IR', 'normal'][seed % 2]},6205")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    dataset = ManifestDataset(name="rig", manifest=tmp_path / "manifest.csv")
    signals = list(dataset.iter_signals(tmp_path))
    output = [summarize_signals(signals), *(summarize_array(item.samples) for item in signals)]
    check_golden("dataset manifest", dataset.revision, output)


def test_signals_windows_and_features(check_golden, configure, new_study):
    new_study.change({"datasets": {"rig": {"rate": 9000}, "other": write_manifest(Path("b"), 20)}})
    run_set = configure(test_dataset="other", overlap=0.97, **RIDGE)
    ensure_built(new_study.plan(), run_set.features)
    store = SignalStore.load(run_set.signals.directory)
    output = [summarize_table(store.table), summarize_array(store.samples)]
    check_golden("resample", SIGNAL_STORE_REVISION, output)
    noise = add_white_noise(store, 10).samples - store.samples
    check_golden("noise", [REVISIONS["features"], REVISIONS["network"]], summarize_array(noise))
    index = load_index(run_set.windows.directory)
    check_golden("segment", REVISIONS["segment"], summarize_table(index))
    features = load_features(run_set.features.directory)
    check_golden("features", REVISIONS["features"], summarize_array(features), 1e-3)


def iter_splitters():
    for splitter in SPLITTERS.values():
        for ratio in ("2:1", "1:2") if splitter.uses_ratio else ("2:1",):
            for sampling in ("independent", "balanced")[: 1 + splitter.uses_sampling]:
                yield splitter(ratio, sampling)


@pytest.mark.parametrize("splitter", list(iter_splitters()), ids=repr)
def test_splitter(splitter, check_golden):
    signals = build_cwru_like_table()
    if splitter.holds_out_rigs:
        other = signals.assign(rig=1, test_only=splitter.name == "transfer")
        signals = pd.concat([signals, other], ignore_index=True)
    splits = [list(map(str, split)) for split in splitter.generate_splits(signals, 30)]
    name = " ".join(["splitter", splitter.name, *asdict(splitter).values()])
    check_golden(name, splitter.revision, compute_cache_key(splits))


@pytest.mark.parametrize("name", REPRESENTATIONS)
def test_representation(name, check_golden):
    entry = REPRESENTATIONS[name]
    windows = np.stack([generate_impacts(order, 0, entry.window) for order in (0, 5.415)])
    features = compute_features(load_callable(entry.path), windows.astype(np.float32), MACHINE)
    check_golden(f"representation {name}", entry.revision, summarize_array(features), 2e-3)


# One network per factory: the other torchvision networks differ only in a library's code.
@pytest.mark.parametrize("name", {f.path: name for name, f in reversed(NETWORKS.items())}.values())
def test_network(name, check_golden):
    factory = NETWORKS[name]
    shape = (1, 2048) if name == "wdcnn" else (1, 224, 224)
    torch.manual_seed(0)
    network = load_callable(factory.path)(shape, 3, **factory.options).eval()
    with torch.no_grad():
        logits = network(torch.from_numpy(generate_noise(2, *shape)))
    parameters = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
    output = [summarize_array(logits), len(parameters), float(parameters.double().norm())]
    check_golden(f"network {get_stable_name(factory.path)}", factory.revision, output, 2e-3)


def summarize_run(run_directory):
    logits = read_logits(run_directory)
    return [summarize_table(logits), read_record(run_directory)["training_windows"]]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_built_in_estimator(name, check_golden, configure, new_study):
    representation = name if name in REPRESENTATIONS else "statistics"
    run_set = configure(estimator=name, representation=representation, window=6000, splits=1)
    new_study.train_in_process()
    output = summarize_run(run_set.get_run_directory(0))
    check_golden(f"estimator {name}", ESTIMATORS[name].revision, output, 2e-2)


def test_network_training(check_golden, configure, new_study):
    settings = {"epochs": 2, "batch_size": 16, "learning_rate": 1e-4, "train_fraction": 0.9}
    run_set = configure(network="wdcnn", representation="time", splits=1, **settings)
    new_study.train_in_process()
    run = run_set.get_run_directory(0)
    check_golden(
        "network", REVISIONS["network"], [summarize_run(run), read_record(run)["losses"]], 2e-2
    )


def test_estimator_fitting_and_tuning(check_golden, configure, new_study):
    grid = {"alpha": [1e5, 100]}
    settings = RIDGE | {"representation": "time", "protocol": "leaky-random-windows"}
    run_set = configure(tune="paper", grid=grid, splits=1, **settings)
    new_study.train_in_process()
    check_golden("choose", REVISIONS["choose"], read_tuning_result(run_set.tuning.directory), 1e-2)
    output = summarize_run(run_set.get_run_directory(0))
    check_golden("estimator", REVISIONS["estimator"], output, 1e-2)


def test_summary_and_report(check_golden, configure, new_study):
    configure(external=True)
    benchmark = Benchmark("golden")
    for split, (_, test) in enumerate(benchmark.cv):
        labels = benchmark.arrays(test)[1]
        benchmark.submit(split, labels + generate_noise(*labels.shape, seed=split))
    plan = new_study.plan()
    ensure_built(plan, plan.report)
    tables = {
        path.stem: summarize_table(pd.read_parquet(path).drop(columns="logits", errors="ignore"))
        for path in plan.summary.directory.glob("*.parquet")
    }
    assert tables
    check_golden("aggregate", REVISIONS["aggregate"], tables, 1e-3)
    directory = plan.report.directory
    text = re.sub(r'base64,[^"]+', "", (directory / "report.html").read_text())
    names = sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*.*"))
    metrics = json.loads((directory / "metrics.json").read_text())
    check_golden("report", REVISIONS["report"], [compute_cache_key(text, names), metrics], 1e-3)
