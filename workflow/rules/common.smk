import os
import shlex
import sys

from bearingbench.errors import UserError
from bearingbench.study import layout
from bearingbench.pipeline.failures import format_failure_summary
from bearingbench.study.loading import load_snapshot, load_with_options
from bearingbench.pipeline.scheduling import count_usable_cores
from bearingbench.study.template import ROOT
from bearingbench.pipeline.workflow import Workflow
from bearingbench.training.gpu_probe import has_usable_gpu, list_gpus

ENVIRONMENT = str(ROOT / "envs" / "environment.yaml")

try:
    if workflow.is_main_process:
        options = workflow.config_settings
        settings = load_with_options(options.configfiles, options.config_args)
    else:
        # A cluster job parses this file again, perhaps days after params.yaml was edited.
        settings = load_snapshot(layout.LAST_SETTINGS)
    study = Workflow(settings, is_main_process=workflow.is_main_process)
except (UserError, OSError) as error:
    sys.exit(f"Error: {error}")

# `--cores 8` on a two-core machine must not start eight threads.
workflow.register_resource("real_cores", count_usable_cores())


# Without this, `--resources gpu=1` would hold a whole cluster to one job.
resource_scopes:
    gpu="local",
    real_cores="local",


wildcard_constraints:
    key="[a-z0-9-]+",
    token="[a-f0-9]+",
    seeds="[0-9_-]+",


onstart:
    try:
        study.start_run()
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")


onerror:
    print(format_failure_summary(), file=sys.stderr)


def count_job_cores(wildcards=None):
    if not workflow.local_exec:
        return 2
    # `snakemake --report` runs without --cores.
    return min(workflow.resource_settings.cores or 1, count_usable_cores())


def count_real_cores(wildcards, threads):
    return threads if workflow.local_exec else 0


def count_local_gpus():
    """Zero for cluster jobs too: they get a GPU only if their profile requests one."""
    limits = workflow.global_resources
    limit = limits["gpu"].value if "gpu" in limits else len(list_gpus())
    is_local = workflow.local_exec and workflow.is_main_process
    return min(limit, len(list_gpus())) if is_local and limit and has_usable_gpu() else 0


def request_gpu(wildcards):
    """Jobs that request a GPU run one per GPU, so none does where there is no usable one."""
    return min(count_local_gpus(), 1)


def get_stage_inputs(wildcards):
    return ancient(study.list_stage_inputs(wildcards.key, count_job_cores(), count_local_gpus()))


def get_training_inputs(wildcards):
    return ancient(study.list_training_inputs(wildcards.key))


def get_experiment_name(wildcards):
    return study.plan.get_run_set(wildcards.key).name


def build_command(wildcards, threads, resources):
    in_conda = any(m.name == "CONDA" for m in workflow.deployment_settings.deployment_method)
    command = (
        ["env", f"PYTHONPATH={study.link_package()}", "python"] if in_conda else [sys.executable]
    )
    command += ["-m", "bearingbench", "step"]
    command += ["--settings", os.fspath(study.settings_file), "--threads", str(threads)]
    if not resources.get("gpu"):
        command.append("--cpu")
    return shlex.join(command)
