import os
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    not os.environ.get("BEARINGBENCH_TEST_SLURM"), reason="needs the Slurm that .ci/slurm starts"
)

KILLED_ONCE = """
import os
from pathlib import Path
from torch import nn

def network(shape, outputs):
    first = not Path("attempts").exists()
    with open("attempts", "a") as attempts:
        print(os.environ["SLURM_JOB_ID"], file=attempts)
    assert os.environ.get("CUDA_VISIBLE_DEVICES") != "", "the requested GPU is hidden"
    if first:
        os.kill(os.getpid(), 9)
    return nn.Sequential(nn.AdaptiveAvgPool2d(8), nn.Flatten(), nn.Linear(64, outputs))

def cpu_network(shape, outputs):
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "", "a job that requested no GPU can see one"
    return nn.Sequential(nn.Flatten(), nn.Linear(shape[1], outputs))
"""


def test_dvc_repro_through_slurm_with_a_gpu_job_that_is_killed_and_retried(new_study):
    Path("fragile.py").write_text(KILLED_ONCE)
    fragile = {"network": "fragile:network", "representation": "spectrogram", "epochs": 1}
    cpu_only = {"network": "fragile:cpu_network", "representation": "time", "window": 11500}
    experiments = {"fragile": fragile, "cpu-only": cpu_only}
    new_study.change({"experiments": experiments, "only": list(experiments), "splits": 1})
    profile = Path("workflow/profiles/slurm/config.yaml")
    fast_polling = "slurm-init-seconds-before-status-checks: 2\nseconds-between-status-checks: 1\n"
    profile.write_text(profile.read_text() + fast_polling)

    output = new_study.run("dvc", "repro", variables={"SNAKEMAKE_PROFILE": str(profile.parent)})
    attempts = set(Path("attempts").read_text().split())
    assert len(attempts) == 2
    assert all("gpu:1" in new_study.run("scontrol", "show", "job", job) for job in attempts)
    assert len(re.findall("submitted with SLURM jobid", output)) == 8
    assert [metrics["runs"] for metrics in new_study.metrics.values()] == [1, 1]
