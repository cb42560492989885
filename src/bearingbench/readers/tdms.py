"""National Instruments TDMS files. Channels are named 'group.channel'."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from nptdms import TdmsChannel, TdmsFile
from nptdms.log import log_manager

from bearingbench.readers.arrays import ArrayCollection, convert_times
from bearingbench.readers.contents import HEAD_LENGTH, Column, Contents
from bearingbench.readers.options import ReadOptions
from bearingbench.readers.rates import parse_rate_variable

_MIN_BLOCK_LENGTH = 2**14
# The library prints its warnings through its own handler. Truncation is reported below.
log_manager.set_level(logging.ERROR)


@contextmanager
def open_contents(path: Path, options: ReadOptions) -> Iterator[Contents]:
    # Given a path, the library would trust an index file beside it, which may be stale.
    with path.open("rb") as file, TdmsFile.open(file) as tdms:
        arrays = ArrayCollection()
        arrays.add_attributes("", tdms.properties)
        for group in tdms.groups():
            arrays.add_attributes(group.name, group.properties)
            for channel in group.channels():
                name = f"{group.name}.{channel.name}"
                if len(channel) < 2 or channel.dtype.kind not in "iufM":
                    arrays.reject_variable(name, f"has {len(channel)} {channel.dtype} values")
                else:
                    arrays.add_column(
                        _describe_channel(name, channel), partial(_read_blocks, channel)
                    )
        contents = arrays.build_contents()
        if tdms.file_status.incomplete_final_segment:
            contents.warnings.append("it is truncated: its last segment is incomplete.")
        yield contents


def _read_blocks(channel: TdmsChannel) -> Iterator[np.ndarray]:
    """Yield the channel's chunks, joining small ones: a logger may write one per sample."""
    chunks, length = [], 0
    for chunk in channel.data_chunks():
        chunks.append(chunk[:])
        length += len(chunk)
        if length >= _MIN_BLOCK_LENGTH or chunk.offset + len(chunk) == len(channel):
            yield convert_times(np.concatenate(chunks) if len(chunks) > 1 else chunks[0])
            chunks, length = [], 0


def _describe_channel(name: str, channel: TdmsChannel) -> Column:
    properties = channel.properties
    keys = {"wf_increment": f"dt ({properties.get('wf_xunit_string') or 's'})"}
    rates = [
        parse_rate_variable(f"{name}.{key}", value, keys.get(key, ""))
        for key, value in properties.items()
    ]
    # A channel with its own rate is a waveform, so its values need no inspection.
    head = np.empty(0) if any(rates) else convert_times(channel.read_data(0, HEAD_LENGTH))
    column = Column(name, head.astype(float), None, len(channel), channel.group_name)
    column.is_time = channel.dtype.kind == "M"
    column.rates = list(filter(None, rates))
    column.unit = str(properties.get("unit_string", ""))
    start = properties.get("wf_start_time")
    # LabVIEW's epoch, in 1904, marks a relative time.
    if isinstance(start, np.datetime64) and start > np.datetime64("1905"):
        offset = np.timedelta64(round(properties.get("wf_start_offset", 0) * 1e6), "us")
        column.start_time = (start.astype("M8[us]") + offset).item()
    return column
