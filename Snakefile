# bearingbench: from raw recordings to results/report.html. Settings are in params.yaml.
from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/report.smk"


report: "workflow/report/workflow.rst"


# Having no output, this rule always runs, so the fixed names never show an older study.
rule all:
    default_target: True
    input:
        report=study.plan.report.checksum_file,
    log:
        "logs/publish.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=build_command,
        key=study.plan.report.key,
    shell:
        "{params.command} publish {params.key} 2>&1 | tee {log:q}"
