import hashlib
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from safetensors.numpy import save
from scipy.io import loadmat, savemat

from bearingbench.datasets.cwru import download as cwru_source
from bearingbench.datasets.cwru import recordings as cwru
from bearingbench.datasets.store import SignalStore
from bearingbench.errors import UserError
from bearingbench.models.registry import Pretrained
from bearingbench.models.weights import WEIGHTS_FILE, fetch_weights
from bearingbench.storage import download as download_module
from bearingbench.storage.atomic import create_directory_atomically
from bearingbench.storage.download import DownloadError, download_file

FILES = {number: np.random.default_rng(number).bytes(13_000) for number in (97, 98, 99, 106)}
CUT_BYTES = 1500


def hash_bytes(content):
    return hashlib.sha256(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """The first part of the path says how to misbehave."""

    def do_GET(self):
        _, fault, name = self.path.split("/")
        self.server.requests[self.path] += 1
        status, body = 200, FILES[int(name.partition(".")[0])]
        if fault == "stall":
            time.sleep(0.5)
            return
        if fault.startswith("cut"):
            self.send_part(fault, body)
            return
        if fault == "404" or (fault == "flaky" and self.server.requests[self.path] < 3):
            status = 404 if fault == "404" else 503
        body = {"html": b"<html>Sorry</html>", "wrong": body[::-1]}.get(fault, body)
        self.send_response(302 if fault == "moved" else status)
        self.send_header("Location", f"/good/{name}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if fault == "short" else body)

    def send_part(self, fault, body):
        """End each transfer after CUT_BYTES; only the first if Range is unusable."""
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        if start >= len(body) or self.server.requests.total() > self.server.max_requests:
            self.send_error(416 if start >= len(body) else 503)
            return
        start = {"cut-early": start // 1024 * 1024, "cut-ignored": 0}.get(fault, start)
        start += 7 * (fault == "cut-late" and start > 0)
        stop = start + CUT_BYTES
        if fault in ("cut-ignored", "cut-late", "cut-false") and self.server.requests.total() > 1:
            stop = len(body)
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        if fault != "cut-unsized":
            self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        part = body[: stop - start] if fault == "cut-false" else body[start:stop]
        self.server.sent_bytes += len(part)
        self.wfile.write(part)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def quick_and_small(monkeypatch):
    monkeypatch.setattr(download_module, "RETRY_DELAYS", (0, 0))
    monkeypatch.setattr(
        cwru_source, "CHECKSUMS", {n: (len(c), hash_bytes(c)) for n, c in FILES.items()}
    )


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = Counter(), f"http://127.0.0.1:{server.server_port}"
        server.sent_bytes, server.max_requests = 0, 1000
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "fault",
    [
        "good",
        "flaky",
        "moved",
        "cut",
        "cut-unsized",
        "cut-early",
        "cut-late",
        "cut-ignored",
        "cut-false",
    ],
)
def test_a_download_recovers(server, tmp_path, fault):
    download_file(f"{server.url}/{fault}/97.mat", tmp_path / "97.mat", hash_bytes(FILES[97]))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [FILES[97]]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("short", "transfer"),
        ("html", "other bytes"),
        ("wrong", "other bytes"),
        ("404", "404"),
        ("stall", "stalled"),
    ],
)
def test_a_failed_download_says_why_and_keeps_only_resumable_bytes(
    server, tmp_path, monkeypatch, fault, reason
):
    if fault == "stall":
        monkeypatch.setattr(download_module, "STALL_SECONDS", 0.1)
    with pytest.raises(DownloadError, match=reason):
        download_file(f"{server.url}/{fault}/97.mat", tmp_path / "97.mat", hash_bytes(FILES[97]))
    kept = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert kept == ({".97.mat.part": FILES[97][:100]} if fault == "short" else {})


def test_a_later_run_resumes(server, tmp_path, monkeypatch):
    monkeypatch.setenv("BEARINGBENCH_CWRU", f"{server.url}/cut")
    server.max_requests = 10
    with pytest.raises(UserError, match="503"):
        cwru_source.fetch_cwru_files(list(FILES), tmp_path)
    server.max_requests = 1000
    cwru_source.fetch_cwru_files(list(FILES), tmp_path)
    assert {int(path.stem): path.read_bytes() for path in tmp_path.iterdir()} == FILES
    assert server.sent_bytes == sum(map(len, FILES.values()))


@pytest.mark.parametrize("content", [FILES[97], FILES[98][:5000], FILES[97] + b"more"], ids=len)
def test_a_complete_or_damaged_partial_file_is_handled(server, tmp_path, content):
    (tmp_path / ".97.mat.part").write_bytes(content)
    download_file(f"{server.url}/cut/97.mat", tmp_path / "97.mat", hash_bytes(FILES[97]))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [FILES[97]]


def test_weights_resume_in_another_temporary_directory(server, tmp_path, monkeypatch):
    content = save({"weight": np.arange(1000.0)})
    monkeypatch.setitem(FILES, 1, content)
    source = Pretrained(f"{server.url}/cut/1.safetensors", hash_bytes(content))
    server.max_requests = 2
    with (
        pytest.raises(UserError, match="resume"),
        create_directory_atomically(tmp_path / "key") as directory,
    ):
        fetch_weights(source, directory)
    server.max_requests = 1000
    with create_directory_atomically(tmp_path / "key") as directory:
        fetch_weights(source, directory)
    assert (tmp_path / "key" / WEIGHTS_FILE).read_bytes() == content
    assert (server.sent_bytes, len(list(tmp_path.iterdir()))) == (len(content), 1)


def test_only_missing_or_damaged_files_are_fetched(server, tmp_path, monkeypatch):
    monkeypatch.setenv("BEARINGBENCH_CWRU", f"{server.url}/good/")
    (tmp_path / "97.mat").write_bytes(FILES[97])
    (tmp_path / "98.mat").write_bytes(FILES[99])
    cwru_source.fetch_cwru_files([97, 98, 106], tmp_path)
    assert set(server.requests) == {"/good/98.mat", "/good/106.mat"}
    assert (tmp_path / "98.mat").read_bytes() == FILES[98]


def test_one_message_lists_every_missing_file(server, tmp_path, monkeypatch):
    monkeypatch.setenv("BEARINGBENCH_CWRU", f"{server.url}/404")
    with pytest.raises(
        UserError, match=r"(?s)97.mat, 98.mat, 106.mat: .*404.*BEARINGBENCH_CWRU.*demo"
    ):
        cwru_source.fetch_cwru_files([97, 98, 106], tmp_path)


def test_a_directory_is_searched_by_checksum_and_nothing_is_substituted(tmp_path, monkeypatch):
    source = tmp_path / "mine"
    (source / "deep").mkdir(parents=True)
    for name, number in {"deep/IR007_1.MAT": 106, "99.mat": 97, "normal.bin": 98}.items():
        (source / name).write_bytes(FILES[number])
    before = {path: path.stat().st_mtime_ns for path in source.rglob("*")}
    monkeypatch.setenv("BEARINGBENCH_CWRU", str(source))
    with pytest.raises(UserError, match=r"(?s)99.mat: no file.*healthy: \[97, 98\]"):
        cwru_source.fetch_cwru_files([98, 99, 106], tmp_path / "raw")
    assert {p.name: p.read_bytes() for p in (tmp_path / "raw").iterdir()} == {
        "98.mat": FILES[98],
        "106.mat": FILES[106],
    }
    assert before == {path: path.stat().st_mtime_ns for path in source.rglob("*")}


def test_99_is_read_by_exact_name(tmp_path, monkeypatch):
    monkeypatch.setattr(cwru, "FAULTY", {})
    variables = {
        f"X{n:03d}_{end}_time": np.full((9, 1), n) for n in (98, 99) for end in ("DE", "FE")
    }
    savemat(tmp_path / "99.mat", variables)
    assert [signal.samples[0] for signal in cwru.iter_cwru_signals(tmp_path, [99])] == [99, 99]


def test_the_real_recordings(recordings):
    store = SignalStore.build(cwru.iter_cwru_signals(recordings / "cwru", [97, 98]), 12_000)
    table = store.table.set_index(["recording", "location"])
    assert (len(table), table["condition"].nunique()) == (112, 19)
    assert table.loc[(98, "DE"), "length"] == pytest.approx(483_903 / 4, abs=1)
    assert table.loc[(311, "FE"), ["bearing", "y_outer", "rpm"]].tolist() == [
        "FE-outer-14",
        1,
        1750,
    ]
    assert table.loc[(311, "DE"), "y_outer"] == 0
    offset, length = table.loc[(311, "FE"), ["offset", "length"]]
    raw = loadmat(recordings / "cwru/311.mat")["X311_FE_time"].ravel()
    np.testing.assert_allclose(store.samples[offset : offset + length], raw - raw.mean(), atol=1e-6)
