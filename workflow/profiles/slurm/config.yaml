# snakemake --profile workflow/profiles/slurm
# SNAKEMAKE_PROFILE=workflow/profiles/slurm dvc repro
executor: slurm
jobs: 100
# A killed job is submitted again with more memory and time. It keeps its finished runs.
retries: 2
latency-wait: 60
# Works without Slurm's accounting database. If your site needs an account, set slurm_account below.
slurm-status-command: squeue

default-resources:
  mem_mb: 4000 * attempt
  runtime: 30 * attempt
  # slurm_partition: "'cpu'"
  # slurm_account: "'my-project'"

set-threads:
  train_large: 2

set-resources:
  train_small:
    mem_mb: 3000 * attempt
    runtime: 120 * attempt
  train_large:
    gpu: 1
    mem_mb: 12000 * attempt
    runtime: 240 * attempt
    # slurm_partition: "'gpu'"
