"""Simulated recordings of one machine, for the tests of batches, trends and pages."""

from functools import cache

import numpy as np
from typer.testing import CliRunner

from bearingbench.bearings.geometry import BEARING_MODELS
from bearingbench.cli.app import app

RATE = 12_000
OPTIONS = {"rate": RATE, "rpm": 1800, "bearing": "6205"}
FLAGS = [text for name, value in OPTIONS.items() for text in (f"--{name}", value)]


@cache
def simulate_channel(fault=None, strength=2.0, seed=0, rpm=1800):
    """One second of noise and shaft tones, and impacts on a resonance at the fault's frequency."""
    rng = np.random.default_rng(seed)
    seconds = np.arange(RATE) / RATE
    revolutions = seconds * rpm / 60 + rng.random()
    samples = rng.normal(size=RATE) + sum(np.sin(2 * np.pi * k * revolutions) / k for k in (1, 2))
    if fault:
        orders = BEARING_MODELS["6205"]
        order = {"inner": orders.bpfi, "outer": orders.bpfo}[fault]
        impact_count = int(order * rpm / 60) - 2
        times = np.cumsum(rng.normal(1, 0.005, impact_count)) / (order * rpm / 60)
        force = np.zeros(RATE)
        force[(times * RATE).astype(int)] = 1
        force *= 1 + 0.8 * (fault == "inner") * np.cos(2 * np.pi * revolutions)
        samples += strength * compute_impact_response(force)
    return samples


def compute_impact_response(force):
    """The response of a resonance at 3.3 kHz, with an RMS of 1."""
    seconds = np.arange(100) / RATE
    response = np.convolve(force, np.exp(-800 * seconds) * np.sin(2 * np.pi * 3300 * seconds))
    return response[:RATE] / response.std()


def save_channels(path, *channels):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        np.save(file, np.column_stack(channels))
    return path


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
