#!/usr/bin/env bash
# scripts/launch_tpu.sh NAME ZONE --config=configs/div2k_pod.py --workdir=gs://BUCKET/run
#
# Installs the checkout's last commit on every host of a TPU slice, and trains there.
# The slice's runtime must have Python 3.14; PYTHON names it.
set -euo pipefail
name=$1 where=(--zone="$2" --worker=all)
shift 2

archive=$(mktemp)
trap 'rm "$archive"' EXIT
git archive HEAD > "$archive"
gcloud compute tpus tpu-vm scp "$archive" "$name:denoise-jax.tar" "${where[@]}"
gcloud compute tpus tpu-vm ssh "$name" "${where[@]}" --command="
  set -e
  mkdir -p denoise-jax && cd denoise-jax && tar xf ../denoise-jax.tar
  ${PYTHON:-python3.14} -m venv .venv && .venv/bin/pip install --quiet -e '.[train]' 'jax[tpu]'
  ${TFDS_DATA_DIR:+export TFDS_DATA_DIR=${TFDS_DATA_DIR@Q}}
  exec .venv/bin/python -m ${TRAINER:-agdn_jax.train} ${*@Q}"
