"""The panels of `--plot` and `--report`. Users' text is never parsed as mathematics."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from bearingbench.diagnosis.results import AnalyzedChannel, format_verdict
from bearingbench.diagnosis.summary import Trend

# Narrow enough that the text stays legible on a phone.
_PANEL_INCHES = (4.8, 2.9)
_HARMONIC_COUNT = 4
_LINE_COLOR = "0.15"
_FAULT_STYLES = {
    "inner": ("BPFI", "#d55e00"),
    "outer": ("BPFO", "#0072b2"),
    "ball": ("2 x BSF", "#009e73"),
}
_MAX_PLOTTED_CHANNELS = 6
_MAX_LABEL_LENGTH = 24
_WATERFALL_COLUMNS = 400


def plot_waveform(axes: Axes, result: AnalyzedChannel) -> None:
    minima, maxima = result.waveform_extremes
    seconds = np.linspace(0, result.duration_seconds, len(minima))
    axes.fill_between(seconds, minima, maxima, color=_LINE_COLOR, linewidth=0.4)
    axes.set(xlabel="Time (s)", ylabel=_format_amplitude_label(result), xlim=(0, seconds[-1]))


def plot_spectrum(axes: Axes, result: AnalyzedChannel) -> None:
    spectrum = result.analysis.amplitude_spectrum
    amplitudes = spectrum.amplitudes[1:]
    floor = max(1e-5 * amplitudes.max(), np.finfo(np.float32).tiny)
    axes.semilogy(spectrum.axis[1:], np.maximum(amplitudes, floor), _LINE_COLOR, linewidth=0.5)
    axes.set(xlabel="Frequency (Hz)", ylabel=_format_amplitude_label(result))
    axes.set_xlim(0, spectrum.axis[-1])


def plot_envelope_spectrum(axes: Axes, result: AnalyzedChannel) -> None:
    spectrum, shaft_hz = result.analysis.envelope_spectrum, result.analysis.rpm / 60
    is_shown = spectrum.axis <= _get_max_order(result)
    axes.plot(
        spectrum.axis[is_shown] * shaft_hz, spectrum.amplitudes[is_shown], _LINE_COLOR, lw=0.7
    )
    harmonics = np.arange(1, _HARMONIC_COUNT + 1)
    shared: Any = {"ymin": 0, "ymax": 1, "transform": axes.get_xaxis_transform(), "zorder": 0}
    label = f"shaft {shaft_hz:.4g} Hz"
    axes.vlines(harmonics * shaft_hz, color="0.5", ls=":", lw=0.9, label=label, **shared)
    for fault, order in _get_fault_orders(result).items():
        name, color = _FAULT_STYLES[fault]
        width, alpha = (4, 0.4) if fault in result.analysis.faults else (1, 0.55)
        label = f"{fault}: {name} {order * shaft_hz:.4g} Hz"
        frequencies = harmonics * order * shaft_hz
        axes.vlines(frequencies, color=color, lw=width, alpha=alpha, label=label, **shared)
    axes.set(xlabel="Envelope frequency (Hz)", ylabel=_format_amplitude_label(result))
    axes.set(xlim=(0, _get_max_order(result) * shaft_hz), ylim=(0, None))
    _add_legend(axes, column_count=2)


RECORDING_PANELS = {
    "Waveform": plot_waveform,
    "Spectrum": plot_spectrum,
    "Envelope spectrum": plot_envelope_spectrum,
}


def plot_history(axes: Axes, trend: Trend, name: str, label: str) -> None:
    """Plot an indicator, or a fault's line ratio, per channel and with the onset marked."""
    times = [item.time for item in trend.recordings]
    has_times = len(set(times)) == len(times) > 1
    positions: Any = times if has_times else range(1, len(times) + 1)
    names = dict.fromkeys(channel for item in trend.recordings for channel in item.channels)
    for rank, channel in enumerate(list(names)[:_MAX_PLOTTED_CHANNELS]):
        observations = [item.channels.get(channel) for item in trend.recordings]
        values = [
            (item.ratios | item.diagnosis.indicators).get(name, np.nan) if item else np.nan
            for item in observations
        ]
        style: Any = {"color": _LINE_COLOR, "lw": 1.3, "zorder": 3} if rank == 0 else {"lw": 0.8}
        text = _replace_unprintable(channel[:_MAX_LABEL_LENGTH])
        marker = "." if len(positions) < 30 else ""
        axes.plot(positions, values, marker=marker, label=f"channel {text}", **style)
    for item, position in zip(trend.recordings, positions, strict=True):
        if item.file == trend.onset:
            axes.axvline(position, color="#c00", ls="--", lw=1, label="onset")
    if has_times:
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.set(xlabel="Time" if has_times else "Recording", ylabel=label)
    if 0 < 20 * axes.dataLim.ymin < axes.dataLim.ymax:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    _add_legend(axes, column_count=3 if max(map(len, names)) < 6 else 2)


def plot_waterfall(axes: Axes, rows: Mapping[int, AnalyzedChannel], onset: int | None) -> None:
    """`rows` maps the recordings' numbers to one channel. `onset` is such a number."""
    first = next(iter(rows.values()))
    edges = np.linspace(0, _get_max_order(first), _WATERFALL_COLUMNS + 1)
    image = np.stack([_resample_maxima(result, edges) for result in rows.values()])
    high = max(float(image.max()), 1e-30)
    low = np.clip(np.median(image[0]), 1e-4 * high, high / 2)
    numbers = np.array(list(rows))
    row_edges = np.r_[numbers[0] - 0.5, (numbers[1:] + numbers[:-1]) / 2, numbers[-1] + 0.5]
    mesh = axes.pcolormesh(
        edges, row_edges, np.maximum(image, low), norm=LogNorm(low, high), cmap="magma_r"
    )
    axes.figure.colorbar(mesh, label=_format_amplitude_label(first))
    for fault, order in _get_fault_orders(first).items():
        name, color = _FAULT_STYLES[fault]
        marker: Any = {"transform": axes.get_xaxis_transform(), "clip_on": False, "color": color}
        axes.plot(order, 1.02, "v", label=name, **marker)
    if onset is not None:
        axes.axhline(onset, color="#c00", ls="--", lw=1, label="onset")
    axes.set(xlabel="Envelope order (multiples of the shaft speed)", ylabel="Recording")
    _add_legend(axes, column_count=4)


def save_diagnosis_figure(result: AnalyzedChannel, path: Path) -> None:
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    waveform, spectrum, envelope = RECORDING_PANELS
    panels = figure.subplot_mosaic([[waveform, spectrum], [envelope] * 2], height_ratios=[2, 3])
    for title, plot_panel in RECORDING_PANELS.items():
        plot_panel(panels[title], result)
    scores = ", ".join(f"{fault} {score:.2f}" for fault, score in result.analysis.scores.items())
    name = f"{Path(result.file or 'Samples').name}, channel {result.channel}"
    title = f"{_replace_unprintable(name)}\n{format_verdict([result.make_diagnosis()])} ({scores})"
    figure.suptitle(title, parse_math=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    _save_figure(figure, path, dpi=110)


def render_panel(plot_panel: Callable[..., None], *arguments: object) -> str:
    """Return a PNG image as a data URI."""
    figure, buffer = Figure(figsize=_PANEL_INCHES, layout="constrained"), io.BytesIO()
    plot_panel(figure.subplots(), *arguments)
    _save_figure(figure, buffer, dpi=160)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _save_figure(figure: Figure, target: Path | io.BytesIO, dpi: int) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in a script without a font.
        figure.savefig(target, dpi=dpi)


def _add_legend(axes: Axes, column_count: int) -> None:
    position: Any = {"loc": "lower left", "bbox_to_anchor": (-0.02, 1.02), "columnspacing": 1}
    legend = axes.legend(ncols=column_count, frameon=False, fontsize="small", **position)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _replace_unprintable(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text)


def _format_amplitude_label(result: AnalyzedChannel) -> str:
    return f"Amplitude ({result.unit})" if result.unit else "Amplitude"


def _get_fault_orders(result: AnalyzedChannel) -> dict[str, float]:
    orders = result.machine.orders
    return {"inner": orders.bpfi, "outer": orders.bpfo, "ball": 2 * orders.bsf}


def _get_max_order(result: AnalyzedChannel) -> float:
    highest_marker = _HARMONIC_COUNT * max(_get_fault_orders(result).values())
    return min(1.05 * highest_marker, result.analysis.envelope_spectrum.axis[-1])


def _resample_maxima(result: AnalyzedChannel, edges: Sequence[float] | np.ndarray) -> np.ndarray:
    """The highest envelope amplitude between adjacent `edges`, so that no line is lost."""
    spectrum = result.analysis.envelope_spectrum
    indices = np.minimum(np.round(np.divide(edges, spectrum.step)), len(spectrum.amplitudes) - 1)
    return np.maximum.reduceat(spectrum.amplitudes, indices.astype(int))[:-1]
