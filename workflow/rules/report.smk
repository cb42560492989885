use rule resample as aggregate with:
    output:
        checksums=layout.SUMMARIES / "{key}/seal.json",
    log:
        "logs/aggregate/{key}.log",
    threads: count_job_cores


use rule resample as report with:
    output:
        checksums=layout.SUMMARIES / "reports/{key}/seal.json",
        page=report(layout.SUMMARIES / "reports/{key}/report.html", category="Report"),
    log:
        "logs/report/{key}.log",
