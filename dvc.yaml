# Snakemake owns the graph and decides what is out of date. DVC versions what it makes.
stages:
  study:
    # Through sh, because DVC runs this in the user's shell, which may be tcsh or fish.
    cmd: sh -c 'PATH="$PATH:.venv/bin" snakemake --cores "\${BEARINGBENCH_CORES:-all}"'
    # Results also depend on code and recordings that only Snakemake's keys can follow.
    always_changed: true
    params:
      - params.yaml:
    outs:
      # Without `persist`, DVC would delete these first and everything would be trained again.
      - data/derived:
          persist: true
      - results/runs:
          persist: true
      - results/summaries:
          persist: true
      - results/report.html
      - results/runs.csv
      - results/methods.md:
          persist: true
      - results/references.bib:
          persist: true
      - results/tables:
          persist: true
      - results/figures:
          persist: true
      - results/plots:
          persist: true
    metrics:
      - results/metrics.json

plots:
  - results/plots/roc.csv:
      x: fpr
      y: tpr
      title: ROC curve of the featured experiment, averaged over its detectors
  - results/plots/scores.csv:
      template: bar_horizontal
      x: macro_auroc
      y: experiment
