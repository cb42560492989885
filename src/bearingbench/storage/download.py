"""Resumable downloads. A file gets its final name only once its checksum matches."""

import re
import time
from http import HTTPStatus
from pathlib import Path

import requests
import urllib3

from bearingbench.progress import Progress
from bearingbench.storage.atomic import hash_file

RETRY_DELAYS = (1.0, 3.0, 8.0)
"""Seconds to wait after each consecutive attempt that brought no new bytes."""
STALL_SECONDS = 30.0
_CHUNK_BYTES = 1 << 16
_RETRYABLE_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class DownloadError(Exception):
    """The message is the reason alone, so that files with one reason can be listed together."""


class UnreachableError(DownloadError):
    pass


class _PermanentError(DownloadError):
    pass


class _CorruptError(DownloadError):
    """The partial file cannot be continued."""


def download_file(url: str, target: Path, sha256: str, progress: bool = False) -> None:
    """Retry for as long as new bytes arrive. `sha256` may be a prefix of the checksum.

    An incomplete download stays in `.<name>.part`, from which a later call resumes.
    """
    partial = target.with_name(f".{target.name}.part")
    max_size, delays = _get_size(partial), iter(RETRY_DELAYS)
    restart_count = 0
    while True:
        try:
            is_complete = _continue_download(url, partial, progress)
            if partial.exists() and hash_file(partial).startswith(sha256):
                partial.replace(target)
                return
            if is_complete:
                raise _CorruptError("the server sent other bytes than the checksum describes")
            raise DownloadError("the transfer ended early")
        except _PermanentError:
            raise
        except _CorruptError:
            partial.unlink(missing_ok=True)
            restart_count += 1
            if restart_count > len(RETRY_DELAYS):
                raise
            time.sleep(RETRY_DELAYS[restart_count - 1])
            max_size, delays = 0, iter(RETRY_DELAYS)
        except DownloadError:
            if _get_size(partial) > max_size:
                max_size, delays = _get_size(partial), iter(RETRY_DELAYS)
            elif (delay := next(delays, None)) is None:
                raise
            else:
                time.sleep(delay)


def _continue_download(url: str, partial: Path, progress: bool) -> bool:
    """Make one request. Returns whether the server is known to have no further bytes."""
    offset = _get_size(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=STALL_SECONDS) as response:
            if offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return True
            start, total_size = _get_range(response)
            if start > offset:
                raise _CorruptError(f"the server sent a range from byte {start}, not {offset}")
            remaining = (total_size or 0) - start
            meter = (
                Progress(f"Downloading {url}", remaining) if progress and remaining > 0 else None
            )
            partial.touch()
            # Overwrite in place: a server that ignores Range must not shorten the partial file.
            with partial.open("r+b") as file:
                file.seek(start)
                # read1 returns the bytes before a disconnection, which read would discard.
                while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=True):
                    file.write(chunk)
                    if meter:
                        meter.advance(len(chunk))
                if total_size is None:
                    return file.tell() <= offset
                return file.tell() >= total_size
    except (requests.ConnectionError, requests.Timeout) as error:
        raise UnreachableError("the server is out of reach or stalled") from error
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise DownloadError(f"the transfer failed ({type(error).__name__})") from error


def _get_range(response: requests.Response) -> tuple[int, int | None]:
    """The offset of the response's first byte, and the file's size if the server states it."""
    status = response.status_code
    if not response.ok:
        retryable = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _RETRYABLE_STATUSES
        raise (DownloadError if retryable else _PermanentError)(f"the server answered {status}")
    if match := re.match(r"bytes (\d+)-\d+/(\d*)", response.headers.get("Content-Range", "")):
        return int(match[1]), int(match[2]) if match[2] else None
    return 0, response.raw.length_remaining


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
