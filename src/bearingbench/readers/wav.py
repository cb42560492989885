"""WAV files of any bit depth, scaled so that full range is -1 to 1."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from soundfile import SoundFile

from bearingbench.errors import UserError
from bearingbench.readers.arrays import ArrayCollection
from bearingbench.readers.contents import (
    BLOCK_LENGTH,
    HEAD_LENGTH,
    MAX_CHANNELS,
    Blocks,
    Column,
    Contents,
    check_length,
)
from bearingbench.readers.options import ReadOptions
from bearingbench.readers.rates import StatedRate

_RATE_SOURCE = "its WAV header"
_UNKNOWN_SIZES = (0x7FFFFFFF, 0x7FFFF000, 0xFFFFFFFF)  # Written to streams that cannot seek.
_INTEGER_ENCODING, _EXTENSIBLE_ENCODING = 1, 0xFFFE


@contextmanager
def open_contents(path: Path, options: ReadOptions) -> Iterator[Contents]:
    channel_count, is_int64, warnings = _parse_header(path)
    if channel_count > MAX_CHANNELS:
        raise UserError(f"it has {channel_count:,} channels, above the limit of {MAX_CHANNELS:,}.")
    if is_int64:
        yield replace(_read_int64(path), warnings=warnings)
        return
    with SoundFile(path) as sound:
        check_length("it", sound.frames)
        head = sound.read(HEAD_LENGTH, always_2d=True)
        rates = [StatedRate(float(sound.samplerate), _RATE_SOURCE)]

        def iter_blocks(columns: Sequence[Column], warnings: list[str]) -> Blocks:
            sound.seek(0)
            while len(block := sound.read(BLOCK_LENGTH // sound.channels, always_2d=True)):
                for column in columns:
                    yield column, block[:, column.index]

        columns = [
            Column(str(index), values, index, sound.frames, rates=rates)
            for index, values in enumerate(head.T)
        ]
        yield Contents(columns, iter_blocks, warnings)


def _parse_header(path: Path) -> tuple[int, bool, list[str]]:
    """Return the channel count, whether samples are integers above 32 bits, and warnings.

    libsndfile rejects too many channels and such integers alike, and ignores truncation.
    """
    chunks: dict[bytes, bytes] = {}
    with path.open("rb") as file:
        order = ">" if file.read(12).startswith(b"RIFX") else "<"
        while True:
            name, size = struct.unpack(f"{order}4sI", file.read(8))
            if name == b"data":
                break
            chunks[name] = file.read(min(size, 64))
            file.seek(size + size % 2 - len(chunks[name]), 1)
        available_size = path.stat().st_size - file.tell()
    if b"ds64" in chunks:
        size = struct.unpack_from("<Q", chunks[b"ds64"], 8)[0]
    encoding, channel_count, bit_depth = struct.unpack_from(f"{order}HH10xH", chunks[b"fmt "])
    if encoding == _EXTENSIBLE_ENCODING:
        encoding = struct.unpack_from(f"{order}H", chunks[b"fmt "], 24)[0]
    warnings = []
    if available_size < size and size not in _UNKNOWN_SIZES:
        warnings.append(
            f"it is truncated: it has {available_size / size:.1%} of the samples that its header "
            "declares. Copy or export it again."
        )
    return channel_count, encoding == _INTEGER_ENCODING and bit_depth > 32, warnings


def _read_int64(path: Path) -> Contents:
    from scipy.io import wavfile

    rate, samples = wavfile.read(path)  # Left-justified in 64 bits.
    arrays = ArrayCollection()
    arrays.add_array("", samples / 2.0**63)
    contents = arrays.build_contents()
    for column in contents.columns:
        column.rates = [StatedRate(float(rate), _RATE_SOURCE)]
    return contents
