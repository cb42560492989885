import numpy as np
import pandas as pd
import pytest
from studies import build_signal_store

from bearingbench.datasets.manifest import ManifestDataset
from bearingbench.errors import UserError
from bearingbench.features.compute import compute_all_features
from bearingbench.features.windows import build_window_index

SAMPLES = np.random.default_rng(0).standard_normal((2, 3, 4096))
# The columns file, channel, location and recording of one recording's rows.
LAYOUTS = {
    "one row": ["{}.csv,,,"],
    "one row with a channel": ["{}.csv,x,,"],
    "a row per axis": [f"{{}}.csv,{axis},," for axis in "xyz"],
    "a location per axis": [f"{{}}.csv,{axis.upper()},DE {axis}," for axis in "yzx"],
    "a file per axis": [f"{{0}}{axis}.npy,,{axis},{{0}}" for axis in "xyz"],
}


@pytest.fixture
def create_dataset(tmp_path):
    for index, samples in enumerate(SAMPLES):
        pd.DataFrame(samples.T, columns=list("xyz")).to_csv(tmp_path / f"{index}.csv", index=False)
        for axis, values in zip("xyz", samples, strict=True):
            np.save(tmp_path / f"{index}{axis}.npy", values)

    def create(rows, channels):
        lines = ["file,channel,location,recording,bearing,rate,rpm,faults,model"]
        lines += [
            f"{row.format(i)},{'ab'[i]},12000,1750,inner,6205" for i in (0, 1) for row in rows
        ]
        (tmp_path / "manifest.csv").write_text("\n".join(lines))
        return ManifestDataset(name="rig", manifest=tmp_path / "manifest.csv", channels=channels)

    return create


@pytest.mark.parametrize("layout", LAYOUTS)
def test_windows_hold_the_channels_in_the_given_order(create_dataset, layout, tmp_path):
    store = build_signal_store(create_dataset(LAYOUTS[layout], ("z", "x")), None, tmp_path)
    index = build_window_index(store.table, 2048, 0)
    actual = compute_all_features(lambda windows, machine: windows, store, index, 2048)
    centered = (SAMPLES - SAMPLES.mean(2, keepdims=True))[:, [2, 0]]
    expected = [half for signal in centered for half in np.split(signal, 2, axis=1)]
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    single = build_signal_store(create_dataset(LAYOUTS[layout], ("x",)), None, tmp_path)
    assert single.table["location"].equals(store.table["location"])


@pytest.mark.parametrize(
    ("layout", "message"), [("one row", "'w'"), ("a row per axis", r"'w'.*rows for \['x', 'y', 'z")]
)
def test_a_missing_channel_is_named_before_any_job(create_dataset, layout, message):
    with pytest.raises(UserError, match=message):
        create_dataset(LAYOUTS[layout], ("x", "w")).check_headers()


def test_channels_of_different_lengths_are_refused(create_dataset, tmp_path):
    np.save(tmp_path / "1y.npy", SAMPLES[1, 1, :4000])
    with pytest.raises(UserError, match=r"line 5: Its `channels` must agree.*4000"):
        list(create_dataset(LAYOUTS["a file per axis"], ("x", "y")).iter_signals(tmp_path))
