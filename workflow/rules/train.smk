# A job trains several seeds and stores each run as it finishes.
rule train_small:
    input:
        get_training_inputs,
    output:
        sentinel=touch(layout.SENTINELS / "{token}/train_small/{key}/{seeds}"),
    log:
        "logs/train/{key}/{seeds}.{token}.log",
    conda:
        ENVIRONMENT
    resources:
        real_cores=count_real_cores,
        gpu=request_gpu,
    params:
        command=build_command,
        experiment=get_experiment_name,
    message:
        "Training {params.experiment}, seeds {wildcards.seeds}"
    shell:
        "{params.command} train {wildcards.key} {wildcards.seeds} 2>&1 | tee {log:q}"


use rule train_small as train_large with:
    output:
        sentinel=touch(layout.SENTINELS / "{token}/train_large/{key}/{seeds}"),
    threads: lambda wildcards: 1 if request_gpu(wildcards) else count_job_cores()


use rule train_small as fit_estimator with:
    output:
        sentinel=touch(layout.SENTINELS / "{token}/fit_estimator/{key}/{seeds}"),
    resources:
        real_cores=count_real_cores,
        gpu=0,


use rule resample as choose with:
    output:
        checksums=layout.RUNS / "tuning/{key}/seal.json",
    log:
        "logs/choose/{key}.log",
    localrule: True
