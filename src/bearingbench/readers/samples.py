"""Conversion of blocks of any numeric type to float32, and validation of the result."""

import numpy as np

from bearingbench.errors import UserError
from bearingbench.readers.contents import BLOCK_LENGTH, Column, check_length

_MIN_CLIPPED_COUNT = 4
_FRAME_LENGTH = 512
_MAX_MAGNITUDE = 1e30
# Small enough that the extremes are computed while the converted chunk is in the CPU cache.
_CHUNK_LENGTH = 2**16


class SampleBuffer:
    def __init__(self, column: Column, allows_padding: bool) -> None:
        self._allows_padding, self._is_padded = allows_padding, False
        self._label = f"channel '{column.name}'"
        self._samples = np.empty(column.length or 0, np.float32)
        self._count = 0
        self._offset = 0.0
        self._gain: float | None = None
        self._chunks: list[tuple[int, int, float, float]] = []
        """The start, stop, minimum and maximum of each chunk."""

    def add_block(self, block: np.ndarray) -> None:
        if self._is_padded and not np.isnan(block).all():
            raise self._build_value_error(self._count, np.nan)
        if self._allows_padding and np.isnan(block[-1]):
            self._is_padded = True
            block = block[: len(np.trim_zeros(~np.isnan(block), "b"))]
            if not block.size:
                return
        check_length(self._label, self._count + len(block))
        # A reader's newly allocated float32 array is adopted instead of copied.
        is_whole = self._count == 0 and len(block) == len(self._samples)
        if is_whole and block.dtype == np.float32 and block.flags.owndata:
            self._samples = block
        elif self._count + len(block) > len(self._samples):
            self._samples.resize(self._count + len(block), refcheck=False)
        for start in range(0, len(block), _CHUNK_LENGTH):
            source = block[start : start + _CHUNK_LENGTH]
            if self._gain is None:
                self._select_scaling(source if self._count else block[:BLOCK_LENGTH])
            if self._offset or self._gain not in (None, 1):
                source = (source.astype(float) - self._offset) * (self._gain or 1)
            chunk = self._samples[self._count : self._count + len(source)]
            chunk[:] = source
            low, high = float(chunk.min()), float(chunk.max())
            if not -_MAX_MAGNITUDE < low <= high < _MAX_MAGNITUDE:
                position = int(np.argmin(np.abs(chunk) < _MAX_MAGNITUDE))
                raise self._build_value_error(self._count + position, source[position])
            self._chunks.append((self._count, self._count + len(chunk), low, high))
            self._count += len(chunk)

    def finalize_samples(self) -> tuple[np.ndarray, list[str]]:
        """Return the samples, and warnings about their quality."""
        if not self._chunks:
            raise UserError(f"{self._label} has no samples, or only NaN.")
        samples = self._samples[: self._count]
        _, _, minima, maxima = zip(*self._chunks, strict=True)
        low, high = min(minima), max(maxima)
        if low == high:
            raise UserError(
                f"{self._label} is flat: every sample is {low + self._offset:g}. "
                "Check the sensor, or choose another channel."
            )
        # Symmetric extremes are a converter's limits, where even two samples are significant.
        min_count = 2 if abs(high + low) < 1e-4 * high else _MIN_CLIPPED_COUNT
        clipped_count = sum(self._count_clipped(limit, min_count) for limit in (low, high))
        warnings = _detect_dropouts(samples)
        if clipped_count:
            warnings.append(
                f"the signal is clipped: {clipped_count:,} of {len(samples):,} samples equal its "
                "minimum or maximum. Record with a wider input range."
            )
        if self._is_padded:
            warnings.append(f"{self._label} has only NaN after sample {self._count:,}.")
        return samples, warnings

    def _build_value_error(self, index: int, value: float) -> UserError:
        problem = "an extreme outlier" if np.isfinite(value) else "missing values (NaN or infinite)"
        return UserError(
            f"{self._label} has {problem}, first at sample {index + 1:,}. "
            "Cut the recording to a range of valid samples."
        )

    def _select_scaling(self, values: np.ndarray) -> None:
        """Preserve a vibration that float32 would round away, by itself or beside its offset."""
        low, high = float(values.min()), float(values.max())
        if self._count == 0 and min(abs(low), abs(high)) > 100 * (high - low):
            self._offset = (low + high) / 2
        peak = max(abs(low - self._offset), abs(high - self._offset))
        if 0 < peak < np.inf:
            self._gain = 1.0 if 1e-9 < peak < 1e9 else 2.0 ** -max(round(np.log2(peak)), -1000)

    def _count_clipped(self, limit: float, min_count: int) -> int:
        """Count the samples at `limit`, if they are more than coarse quantization explains."""
        count = self._count_equal(limit)
        if count < min_count:
            return 0
        levels = {level for chunk in self._chunks for level in chunk[2:]}
        for start, stop, *extremes in self._chunks:
            if limit in extremes:
                others = self._samples[start:stop][self._samples[start:stop] != limit]
                levels.update(map(float, (others.min(), others.max()) if others.size else ()))
        next_level = min(levels - {limit}, key=lambda level: abs(level - limit))
        return count if count >= 2 * self._count_equal(next_level) else 0

    def _count_equal(self, level: float) -> int:
        return sum(
            int(np.count_nonzero(self._samples[start:stop] == level))
            for start, stop, low, high in self._chunks
            if low <= level <= high
        )


def _detect_dropouts(samples: np.ndarray) -> list[str]:
    frames = samples[: len(samples) // _FRAME_LENGTH * _FRAME_LENGTH].reshape(-1, _FRAME_LENGTH)
    is_constant = frames[:, 0] == frames[:, 1]
    candidates = np.flatnonzero(is_constant)
    for indices in np.array_split(candidates, len(candidates) * _FRAME_LENGTH // BLOCK_LENGTH + 1):
        is_constant[indices] = np.ptp(frames[indices], axis=1) == 0
    if not is_constant.any():
        return []
    return [
        f"the signal is constant in {is_constant.mean():.1%} of its {_FRAME_LENGTH}-sample frames, "
        f"first at sample {int(is_constant.argmax()) * _FRAME_LENGTH:,} (possible sensor dropout)."
    ]
