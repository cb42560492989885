#!/usr/bin/env bash
# Every GPU check and measurement, most important first: benchmarks/gpu.sh NEW_DIRECTORY SETTINGS.yaml
# Without a network, set BEARINGBENCH_CWRU to a directory, and name `weights` in SETTINGS.yaml.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
output=$(realpath -m "$1")
settings=$(realpath "$2")
export PYTHONPATH=$root/src${PYTHONPATH:+:$PYTHONPATH}

python -m bearingbench doctor
python -m pytest -q "$root/tests/training/test_backends.py"
python "$root/benchmarks/training.py" wdcnn-cepstrum residual augmented --configfile "$settings" \
  --baseline-splits 8 --baseline-jobs 8
python "$root/benchmarks/training.py" resnet18 --configfile "$settings" --baseline-splits 1 \
  --keep "$output"

cd "$output"
for only in "[resnet18+ablation]" "[]"; do
  python -m snakemake --cores 8 --resources gpu=1 --configfile "$settings" \
    --config suite=paper "only=$only"
done
