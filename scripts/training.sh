# shellcheck shell=bash
# Shared by the scripts that run the programs of training/.
callers_folder=$PWD
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# run_training MODULE ARGUMENT... runs it in the caller's folder, to which the arguments' paths are relative.
run_training() {
  local environment=${THIMBLE_TRAINING_VENV:-$PWD/.cache/training}
  scripts/install-packages train
  pip_install "$environment" training/requirements.txt
  # glibc would otherwise return each step's tensors to the kernel and fault them in again.
  export MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_MMAP_THRESHOLD_=1000000000 PYTHONPATH=$PWD
  cd "$callers_folder" || exit
  exec "$environment/bin/python" -B -W ignore -m "$@"
}
