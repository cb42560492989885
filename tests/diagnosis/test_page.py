"""The HTML pages and figures, on simulated recordings."""

import base64
import io
import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from simulated_files import OPTIONS, save_channels, simulate_channel

from bearingbench import UserError, diagnose, diagnose_files, trend
from bearingbench.diagnosis import page
from bearingbench.diagnosis.figure import plot_envelope_spectrum
from bearingbench.diagnosis.options import DiagnosisOptions
from bearingbench.diagnosis.runner import DiagnosisRunner

MARKUP = r"<b>$\x^$ & {{ 1 }}"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_page(path):
    """Return the page's visible text and its images' titles, after checking that it is offline."""
    html = Path(path).read_text(encoding="utf-8")
    assert all(re.match("data:|#", url) for url in re.findall(r'(?:src|href)="(.*?)"', html))
    assert "<b>" not in html
    images = re.findall(r'<img alt="(.*?)" src="data:image/png;base64,(.*?)"', html)
    assert all(imread(io.BytesIO(base64.b64decode(data))).std() > 0 for _, data in images)
    return unescape(re.sub("<.*?>", " ", html)), [unescape(title) for title, _ in images]


def test_a_batch_page_has_figures_of_the_most_severe(monkeypatch):
    monkeypatch.setattr(page, "MAX_SECTIONS", 1)
    monkeypatch.setattr(page, "MAX_TABLE_ROWS", 2)
    for name, fault in {"a": None, MARKUP: "outer", "z": None}.items():
        save_channels(Path(f"rig/{name}.npy"), simulate_channel(fault))
    diagnose_files(["rig", "missing.csv"], report="out/page.html", **OPTIONS)
    text, titles = read_page("out/page.html")
    assert titles == ["Waveform", "Spectrum", "Envelope spectrum"]
    assert f"rig/{MARKUP}.npy, channel 0" in text
    for expected in ("1 of 3 recordings", "fault: outer", "kurtosis", "2 most severe", "missing"):
        assert expected in text


def test_a_trend_page_has_histories_and_a_waterfall():
    files = [f"2024-03-0{day} {MARKUP}.npz" for day in range(1, 6)]
    for seed, file in enumerate(files):
        np.savez(file, **{MARKUP: simulate_channel("outer" if seed > 1 else None, seed=seed)})
    trend(files, report="page.html", **OPTIONS)
    text, titles = read_page("page.html")
    assert f"fault: outer, onset at {files[-1]}" in text
    assert {"RMS", "Kurtosis", f"Waterfall of channel {MARKUP}", "Waveform"} <= set(titles)


@pytest.mark.filterwarnings("error")
def test_a_trend_page_of_one_recording_has_no_onset():
    trend(save_channels(Path("2024-03-01.npy"), simulate_channel()), report="a.html", **OPTIONS)
    assert "too few for an onset" in read_page("a.html")[0]


def test_the_markers_lie_on_the_lines_at_a_wrong_stated_speed():
    runner = DiagnosisRunner(DiagnosisOptions(**OPTIONS | {"rpm": 1840}))
    axes = Figure().subplots()
    plot_envelope_spectrum(axes, runner.analyze_array(simulate_channel("outer")))
    frequencies, amplitudes = axes.lines[0].get_data()
    (markers,) = (item for item in axes.collections if "BPFO" in item.get_label())
    peak_hz = frequencies[amplitudes.argmax()]
    assert markers.get_segments()[0][0, 0] == pytest.approx(peak_hz, rel=0.01)
    assert peak_hz == pytest.approx(3.585 * 30, rel=0.01)


def test_outputs_never_replace_a_recording():
    names = ("a.html", "a.png", "other.npy")
    paths = [save_channels(Path(name), simulate_channel("outer")) for name in names]
    Path("link.html").symlink_to("a.html")
    for report in ("a.html", "link.html", "other.npy"):
        with pytest.raises(UserError, match=report):
            diagnose("a.html", report=report, **OPTIONS)
    with pytest.raises(UserError, match="is an input"):
        trend(["a.png"], baseline="a.html", report="a.html", **OPTIONS)
    (result,) = diagnose_files("a.png", plots=".", **OPTIONS)
    assert "is an input" in result.warnings[-1]
    assert all(path.read_bytes().startswith(b"\x93NUMPY") for path in paths)
