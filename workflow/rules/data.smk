rule download:
    output:
        sentinel=touch(layout.SENTINELS / "{token}/download"),
    log:
        "logs/download/{token}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        command=build_command,
    shell:
        "{params.command} download 2>&1 | tee {log:q}"


# Every keyed stage has this form: it builds one checksummed directory from others.
rule resample:
    input:
        get_stage_inputs,
    output:
        checksums=layout.DERIVED / "signals/{key}/seal.json",
    log:
        "logs/resample/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        real_cores=count_real_cores,
    params:
        command=build_command,
    shell:
        "{params.command} build {wildcards.key} 2>&1 | tee {log:q}"


use rule resample as segment with:
    output:
        checksums=layout.DERIVED / "windows/{key}/seal.json",
    log:
        "logs/segment/{key}.log",


use rule resample as split with:
    output:
        checksums=layout.DERIVED / "splits/{key}/seal.json",
    log:
        "logs/split/{key}.log",


use rule resample as features with:
    output:
        checksums=layout.DERIVED / "features/{key}/seal.json",
    log:
        "logs/features/{key}.log",
    threads: count_job_cores


use rule resample as weights with:
    output:
        checksums=layout.WEIGHTS / "{key}/seal.json",
    log:
        "logs/weights/{key}.log",
    localrule: True
