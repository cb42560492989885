import os
import sys

import pytest

from bearingbench.training import gpu_probe


@pytest.fixture
def install_fake_gpu(tmp_path, monkeypatch):
    def install(script="echo 'Fake GPU, 470.1'", probe="pass"):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setattr(gpu_probe, "_PROBE", probe)
        clear_caches()

    def clear_caches():
        gpu_probe.list_gpus.cache_clear()
        gpu_probe.has_usable_gpu.cache_clear()

    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    yield install
    clear_caches()


def test_a_gpu_that_torch_cannot_use_is_reported_with_the_cause(install_fake_gpu, caplog):
    install_fake_gpu(probe="raise RuntimeError('The NVIDIA driver is too old')")
    assert not gpu_probe.has_usable_gpu()
    assert "Fake GPU, 470.1" in caplog.text
    assert "driver is too old" in caplog.text


def test_a_failing_driver_is_reported(install_fake_gpu, caplog):
    install_fake_gpu("echo 'Driver/library version mismatch'; exit 18")
    assert not gpu_probe.has_usable_gpu()
    assert "version mismatch" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="relies on XDG_CACHE_HOME")
def test_a_success_is_remembered_until_the_driver_changes(install_fake_gpu):
    install_fake_gpu()
    assert gpu_probe.has_usable_gpu()
    install_fake_gpu(probe="exit(1)")
    assert gpu_probe.has_usable_gpu()
    install_fake_gpu("echo 'Fake GPU, 471.0'", probe="exit(1)")
    assert not gpu_probe.has_usable_gpu()
