"""Text layouts of loggers, analysers and public datasets, and the explicit options."""

from datetime import datetime

import numpy as np
import pytest
from waveforms import RATE, T, X, Y, assert_samples, format_rows, write_text

from bearingbench.errors import UserError
from bearingbench.readers import read_array, read_signal, rows
from bearingbench.readers.options import parse_read_options
from bearingbench.readers.rates import parse_rate_statement


@pytest.mark.parametrize(
    "header",
    [
        "Title:\trun\nLegend\tDE\tFE\n\nOn/Off\tON\tON\nVolts/Unit\t1\t1\nData\n",
        "Legend\tDE\tFE\n",
        "Channel name\tDE\tFE\t\n",
        "Kanal:\tDE\tFE\n",
        "Messstelle\tDE\tFE\nFaktor\t1\t1\n",
    ],
)
@pytest.mark.parametrize("template", ["{x}\t{y}\t", "{x}\t{y}"])
@pytest.mark.parametrize("delimiter", "\t,")
def test_row_label_is_not_a_column_name(tmp_path, header, template, delimiter):
    path = write_text(tmp_path, (header + format_rows(template)).replace("\t", delimiter))
    assert_samples(path, "DE", RATE)
    assert_samples(path, "FE", RATE, expected=Y)


@pytest.mark.parametrize("header", ["ch1,ch2,ch3", "ax,ay,az", "DE,FE,Comment"])
def test_empty_last_column_does_not_shift_names(tmp_path, header):
    path = write_text(tmp_path, f"{header}\n{format_rows('{x},{y},')}")
    assert_samples(path, header.split(",")[1], RATE, expected=Y)


def test_row_label_before_an_axis(tmp_path):
    body = format_rows("{i},{x},{y},")
    assert_samples(write_text(tmp_path, "Legend,Sample,DE,FE\n" + body), "DE", RATE)
    with pytest.raises(UserError, match="may be a row label"):
        read_signal(write_text(tmp_path, "Legend,DE,FE,BA\n" + body), "DE", RATE)


def test_given_rate_overrides_a_bare_rate_that_may_be_a_shaft_speed(tmp_path):
    assert_samples(write_text(tmp_path, "rate: 1772\n" + format_rows("{x}")), rate=RATE)
    with pytest.raises(UserError, match="contradicts"):
        read_signal(write_text(tmp_path, "rate: 25600\n" + format_rows("{x}")), rate=RATE)


def test_ambiguous_names_require_an_index_or_header_row(tmp_path):
    path = write_text(tmp_path, "pump,motor,fan\n" + format_rows("{x},{y},"))
    with pytest.raises(UserError, match=r"3 names above 2 columns.*--header-row"):
        read_signal(path, "motor", RATE)
    assert_samples(path, "0", RATE)
    assert_samples(path, "motor", RATE, expected=Y, header_row=1)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("FS = 5000 mV", None),
        ("FS,5000,mV", None),
        ("FS (mV): 5000", None),
        ("FS = 2000 lbf", None),
        ("FS = 5000 mV, gain: 2", None),
        ("rate: 1772 rpm", None),
        ("Rate = 1772 1/min", None),
        ("Sample rate: 1024 samples/rev", None),
        ("FS = 5000 mV; fs = 12 kHz", 12_000),
        ("fs=12000 channels=2", 12_000),
        ("Sample rate: 12000 (nominal)", 12_000),
        ("Sampled at 12000 samples per second", 12_000),
        ("dt = 20 us", 50_000),
        ("Delta_X (s)\t1.953125E-5", 51_200),
        ("Delta_X (s)\t1.953E-5", 51_200),
    ],
)
def test_rate_statements(line, expected):
    rate = parse_rate_statement(line)
    assert (rate and rate.hertz) == expected


def format_labview(header_row, template, delta_x, segment_length=3000, time=T):
    lines = format_rows(template, time=time).splitlines(keepends=True)
    text = "LabVIEW Measurement\t\nSeparator\tTab\n***End_of_Header***\t\n"
    for start in range(0, len(lines), segment_length):
        text += (
            f"\t\nChannels\t1\t\nSamples\t{segment_length}\t\nDate\t2024/03/01\t\n"
            f"Time\t10:00:0{time[start]:.9f}\t\nY_Unit_Label\tg\t\nX_Dimension\tTime\t\n"
            f"X0\t{time[start]:E}\t\nDelta_X\t{delta_x}\t\n***End_of_Header***\t\t\n{header_row}\n"
        ) + "".join(lines[start : start + segment_length])
    return text


@pytest.mark.parametrize("segment_length", [25, 100, 1000])
@pytest.mark.parametrize("template", ["{t:.6f}\t{x:f}", "\t{x:f}"])
def test_labview_header_per_segment(tmp_path, monkeypatch, segment_length, template):
    monkeypatch.setattr(rows, "_BLOCK_CHARACTERS", 20_000)
    text = format_labview("X_Value\taccel\tComment", template, "8.333333E-5", segment_length)
    reading = assert_samples(write_text(tmp_path, text), "accel")
    assert (reading.unit, reading.start_time) == ("g", datetime(2024, 3, 1, 10))
    assert not reading.warnings
    before, _, after = text.rpartition("8.333333E-5")
    with pytest.raises(UserError, match=r"Delta_X.* interrupts"):
        read_signal(write_text(tmp_path, f"{before}1.0E-4{after}"))


@pytest.mark.parametrize("unused", ["", "NaN", "0.000000"])
@pytest.mark.parametrize("time_cell", ["", "{t:.6f}"])
def test_labview_unused_channels(tmp_path, unused, time_cell):
    template = f"{time_cell}\t{unused}\t{{x:f}}\t{unused}"
    text = format_labview("X_Value\ta\tb\tc\tComment", template, "1.0\t8.333333E-5\t1.0")
    assert_samples(write_text(tmp_path, text), "b")


def test_labview_rate_per_channel(tmp_path):
    text = format_labview("X_Value\ta\tb\tComment", "\t{y:f}\t{x:f}", "1.000E-3\t8.333333E-5")
    path = write_text(tmp_path, text)
    assert_samples(path, "b")
    assert read_signal(path, "a").rate == 1000


def test_rounded_interval_only_validates_a_rate(tmp_path):
    time = np.arange(len(X)) / 51_200
    path = write_text(tmp_path, format_labview("X_Value\ta", "\t{x:f}", "0.000020"))
    with pytest.raises(UserError, match=r"too coarse.*--rate"):
        read_signal(path)
    assert read_signal(path, rate=51_200).rate == 51_200
    with pytest.raises(UserError, match="contradicts"):
        read_signal(path, rate=48_000)
    text = format_labview("X_Value\ta", "{t:.6f}\t{x:f}", "0.000020", time=time)
    assert read_signal(write_text(tmp_path, text)).rate == 51_200


def generate_stamps(kind, sample_count=50_000):
    rng = np.random.default_rng(1)
    time = np.arange(sample_count) / RATE
    return {
        "exact": time,
        "uniform jitter": time + rng.uniform(-0.2, 0.2, sample_count) / RATE,
        "normal jitter": time + rng.normal(0, 0.1, sample_count) / RATE,
        "rounded": (time / 2**-14).round() * 2**-14,
        "unix": time + 1.7e9,
    }[kind]


def read_stamps(stamps):
    return read_array(np.rec.fromarrays([stamps, np.resize(X, len(stamps))], names="time_s,x"))


@pytest.mark.parametrize("kind", ["exact", "uniform jitter", "normal jitter", "rounded", "unix"])
def test_jitter_is_accepted_and_lost_samples_are_not(kind):
    stamps = generate_stamps(kind)
    assert read_stamps(stamps).rate == RATE
    for lost in ([20_001], [30], range(30_000, 30_500), range(101, 50_000, 997)):
        with pytest.raises(UserError, match="gap after sample"):
            read_stamps(np.delete(stamps, lost))


def test_loss_is_found_in_drifting_stamps():
    stamps = np.cumsum(np.random.default_rng(0).uniform(0.8, 1.2, 50_000)) / RATE
    assert read_stamps(stamps).rate == pytest.approx(RATE, rel=2e-3)
    for lost in range(1000, 50_000, 7000):
        with pytest.raises(UserError, match=f"gap after sample {lost:,}"):
            read_stamps(np.delete(stamps, lost))


def test_periodic_loss_is_not_a_lower_rate():
    with pytest.raises(UserError, match="gap after sample 20"):
        read_stamps(np.delete(generate_stamps("exact"), slice(20, None, 20)))


@pytest.mark.parametrize("header", ["", "hour;minute;second;microsecond;accel\n"])
def test_clock_in_several_columns(tmp_path, header):
    microseconds = (T * 1e6).round().astype(int) + 3_599_900_000
    lines = [
        f"{t // 3_600_000_000};{t // 60_000_000 % 60};{t // 10**6 % 60};{t % 10**6};{x}\n"
        for t, x in zip(microseconds, X, strict=True)
    ]
    assert_samples(write_text(tmp_path, header + "".join(lines)), rate=None if header else RATE)
    del lines[1190:1210]
    with pytest.raises(UserError, match="gap after sample 1,190"):
        read_signal(write_text(tmp_path, header + "".join(lines)), rate=RATE)


def test_restarting_time_is_a_gap_unless_ignored(tmp_path):
    path = write_text(
        tmp_path, "time (ms),a\n" + format_rows("{t},{x}", time=np.arange(3000) % 1000)
    )
    with pytest.raises(UserError, match=r"gap after sample 1,000.*--time-column"):
        read_signal(path)
    assert_samples(path, rate=RATE, time_column="none")


@pytest.mark.parametrize("short_length", [60, 2000])
@pytest.mark.parametrize("template", ["{x},", "{x}", "{x},NaN", ",{x}"])
def test_columns_of_unequal_length(tmp_path, short_length, template):
    is_first_short = template.startswith(",")
    header = "short,long\n" if is_first_short else "long,short\n"
    full = format_rows("{y},{x}" if is_first_short else "{x},{y}").splitlines(True)
    rest = format_rows(template).splitlines(True)
    path = write_text(tmp_path, "".join([header, *full[:short_length], *rest[short_length:]]))
    assert not assert_samples(path, "long", RATE).warnings
    reading = assert_samples(path, "short", RATE, expected=Y[:short_length])
    assert f"no values from line {short_length + 2}" in reading.warnings[0]


@pytest.mark.parametrize("title", [b"\xb1\xb8\xd7\xa2\0\0", b"\x81\x8d\x90\xff", b"\0" * 50])
def test_undecodable_header_bytes(tmp_path, title):
    path = tmp_path / "a.xls"
    path.write_bytes(title + b"\r\nfs\t12000\0\r\nDE\tFE\0\r\n" + format_rows("{y}\t{x}").encode())
    assert_samples(path, "FE")


def test_delimiter_option(tmp_path):
    path = write_text(tmp_path, "12,5\n3,25\n7,5\n" * 20)
    with pytest.raises(UserError, match="--delimiter"):
        read_signal(path, rate=RATE)
    assert_samples(path, rate=RATE, expected=[12.5, 3.25, 7.5] * 20, delimiter="semicolon")
    assert_samples(path, "1", RATE, expected=[5, 25, 5] * 20, delimiter=",")


def test_header_row_option(tmp_path):
    path = write_text(tmp_path, "7,8\n" * 3000 + "101,102\n" + format_rows("{y},{x}"))
    assert_samples(path, "102", RATE, header_row=3001)
    path = write_text(tmp_path, "0,1\n" + format_rows("{y},{x}"))
    assert_samples(path, "1", RATE, expected=[1, *X], header_row=0)
    with pytest.raises(UserError, match="--header-row"):
        read_signal(path, "1", RATE, parse_read_options(header_row=9000))


def test_time_column_option(tmp_path):
    assert_samples(write_text(tmp_path, format_rows("{x},{t}")), time_column=1)
    path = write_text(tmp_path, "tick,x\n" + format_rows("{t},{x}", time=T * 1000))
    assert assert_samples(path, time_column="tick:ms").rate_source == "the time column 'tick'"
    with pytest.raises(UserError, match="no time column 'clock'"):
        assert_samples(path, time_column="clock")


@pytest.mark.parametrize("options", [{"delimiter": "ab"}, {"delimiter": "."}, {"header_row": -1}])
def test_invalid_options(options):
    with pytest.raises(UserError, match=f"{next(iter(options))}=.* is invalid"):
        parse_read_options(**options)
