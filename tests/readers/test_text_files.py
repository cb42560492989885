"""Every text layout gives the same samples or a message with the cause."""

import pytest
from waveforms import RATE, T, X, Y, assert_samples, format_rows, write_text

from bearingbench.errors import UserError
from bearingbench.readers import read_signal, rows

LVM = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nDecimal_Separator\t,\nTime\t10:01:02,5\n"
    "***End_of_Header***\t\n\t\nChannels\t1\t\nSamples\t3000\t\nX_Dimension\tTime\t\n"
    "X0\t0,0E+0\t\nDelta_X\t0,000083\t\n***End_of_Header***\t\t\nX_Value\tAccel\tComment\n"
)
TEXTS_WITH_RATE = {
    "seconds": "time (s),accel\n" + format_rows("{t:.9f},{x}"),
    "rounded stamps": "Time [s],accel\n" + format_rows("{t:.4f},{x}"),
    "milliseconds": "time_ms,accel\n" + format_rows("{t},{x}", time=T * 1000),
    "time last": "accel,t/s\n" + format_rows("{x},{t}"),
    "unit row": "Zeit;Beschl\ns;m/s²\n" + format_rows("{t:.9f};{x}", decimal_comma=True),
    "title": "Pump 3, bearing A\n\nSample rate: 12 kHz\n\naccel\n" + format_rows("{x}"),
    "comment": "# fs=12000\n" + format_rows("{x}"),
    "rate cell": "Sampling Frequency (Hz),12000,\nRPM,1797,\nn,accel,\n" + format_rows("{i},{x},"),
    "grouped rate": "Abtastrate;12.000 Hz\nNr;a\n" + format_rows("{i};{x}", decimal_comma=True),
    "interval": "dt = 83.33333333333 us\n" + format_rows("{x}"),
    "rate column": "fs,accel,rpm\n" + format_rows("12000,{x},1797"),
    "labview": LVM + format_rows("{t:.6f}\t{x:f}", decimal_comma=True),
    "aligned": "  Time (s)   Accel (g)\n" + format_rows("  {t:.8f}  {x:12.6f}"),
    "dates": "stamp,accel\n" + format_rows("2024-03-01 10:00:0{t:.6f},{x}"),
    "zoned dates": "stamp,accel\n" + format_rows("2024-03-01T10:00:0{t:.6f}Z,{x}"),
    "time of day": "stamp;accel\n" + format_rows("10:00:0{t:.6f};{x}", decimal_comma=True),
    "epoch": "time_ns,accel\n" + format_rows("{t:.0f},{x}", time=T * 1e9 + 1.7e18),
}
TEXTS_WITHOUT_RATE = {
    "bare": format_rows("{x}"),
    "decimal commas": format_rows("{x}", decimal_comma=True),
    "no header": format_rows("{t},{x}"),
    "index": ",0\n" + format_rows("{i},{x}"),
    "numbered header": "0,1\n" + format_rows("{t},{x}"),
    "series header": "0\n" + format_rows("{x}"),
    "day column": "day;accel\n" + format_rows("01.02.2024;{x}"),
    "index and time": ",time,accel\n" + format_rows("{i},{t},{x}"),
    "spaces and commas": format_rows("{t:.8f} {x}", decimal_comma=True),
    "quoted commas": '"t","accel"\n' + format_rows('"{t:.8f}","{x}"', decimal_comma=True),
    "empty rows": "t;accel\n;\n" + format_rows("{t};{x}\n;") + ";\n\n",
    "label column": "accel,state\n" + format_rows("{x},run 1"),
    "unicode minus": format_rows("{x:f}").replace("-", "\N{MINUS SIGN}"),
    "old mac": "accel\r" + format_rows("{x}").replace("\n", "\r"),
    "excel hint": "sep=;\nt;accel\n" + format_rows("{t};{x}"),
    "settings above": "rpm,load\n1797,2\nt,accel\n" + format_rows("{t},{x}"),
    "one long line": ",".join(f"{x:.12f}" for x in X),
}


@pytest.mark.parametrize("layout", TEXTS_WITH_RATE)
def test_text_that_states_its_rate(tmp_path, layout):
    path = write_text(tmp_path, TEXTS_WITH_RATE[layout])
    assert not assert_samples(path).warnings
    with pytest.raises(UserError, match="contradicts"):
        read_signal(path, rate=12_800)


@pytest.mark.parametrize("layout", TEXTS_WITHOUT_RATE)
def test_text_that_needs_a_rate(tmp_path, layout):
    path = write_text(tmp_path, TEXTS_WITHOUT_RATE[layout])
    assert not assert_samples(path, rate=RATE).warnings
    with pytest.raises(UserError, match="does not state its sample rate"):
        read_signal(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    content = "Zeit (µs)\tLäufer\tGehäuse\n" + format_rows("{t}\t{x}\t{y}", time=T * 1e6)
    assert_samples(write_text(tmp_path, content.replace("\n", "\r\n"), encoding), "läufer")


def test_blocks_join_and_keep_line_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_BLOCK_CHARACTERS", 1000)
    lines = TEXTS_WITH_RATE["rounded stamps"].splitlines()
    assert_samples(write_text(tmp_path, "\n".join(lines)))
    lines[2500] = "0.2083,"
    with pytest.raises(UserError, match="line 2501 has a missing value"):
        read_signal(write_text(tmp_path, "\n".join(lines)))


def test_empty_line_in_one_column_is_a_warning(tmp_path):
    lines = format_rows("{x}").splitlines()
    path = write_text(tmp_path, "\n".join([*lines[:50], "", *lines[50:]]))
    assert "line 51 is empty" in assert_samples(path, rate=RATE).warnings[0]


def test_footer_is_a_warning(tmp_path):
    reading = assert_samples(write_text(tmp_path, TEXTS_WITH_RATE["seconds"] + "\nMean,0.001\n"))
    assert "line 3003" in reading.warnings[0]


@pytest.mark.parametrize(
    ("line", "replacement", "message"),
    [
        (1, "0,NaN", "line 2 has a missing value"),
        (3, "0.000166667,#N/A", "line 4 has a missing value"),
        (1, "#DIV/0!,0.1", "line 2 has a missing value"),
        (1, "0,", "line 2 has a missing value"),
        (3, "overflow", "line 4 .* interrupts"),
        (2000, "0.1665833,0,5", "line 2001 .* interrupts"),
        (2000, "", "gap after sample 1,999"),
        (2000, "0,0.1", "gap after sample 1,999"),
    ],
)
def test_error_names_the_invalid_row(tmp_path, line, replacement, message):
    lines = TEXTS_WITH_RATE["seconds"].splitlines()
    lines[line] = replacement
    with pytest.raises(UserError, match=message):
        read_signal(write_text(tmp_path, "\n".join(lines)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("time,accel\n", "no columns of numbers"),
        ("\0\1\2" * 100, "not a MATLAB, text"),
        (format_rows("{t}"), "only time or index"),
        ("time,accel\n" + format_rows("{t},{x}", time=T * 2), "contradicts"),
        ("12,5\n3,25\n7,5\n" * 20, "decimal comma, or two columns"),
        (
            "t,a\n" + format_rows("{t:f},{x:f}", decimal_comma=True),
            "both separator and decimal mark",
        ),
        ("a;b\n" + "1.234;1\n987;2\n" * 20, "thousands separator"),
        ("0.5\n" * 100, "flat"),
    ],
    ids=range(9),
)
def test_text_that_is_rejected(tmp_path, content, message):
    with pytest.raises(UserError, match=rf"signal\.csv: .*{message}"):
        read_signal(write_text(tmp_path, content), rate=RATE)


def test_channels(tmp_path):
    path = write_text(tmp_path, "Time (s),AccelX (g),AccelY (g)\n" + format_rows("{t},{x},{y}"))
    for channel in ("AccelY (g)", "accely", "y", "2"):
        assert assert_samples(path, channel, expected=Y).channel == "AccelY (g)"
    for channel, message in {
        None: r"several signals.*AccelX.*AccelY",
        "accel": "ambiguous",
        "0": "time or index",
        "time": "time or index",
        "3": "no channel",
    }.items():
        with pytest.raises(UserError, match=message):
            read_signal(path, channel)


def test_names_above_other_header_rows(tmp_path):
    header = "Time;DE;FE\nQuantity;Accel;Accel\ns;g;g\nSensitivity;100.5;99.1\n"
    assert_samples(write_text(tmp_path, header + format_rows("{t};{x};{y}")), "DE")
