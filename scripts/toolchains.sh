# shellcheck shell=bash
# Shared by the checks that build with other compilers than the system's. They come from conda-forge.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Delete an environment there to have newer releases.
# shellcheck disable=SC2034 # The checks use it.
toolchains=${THIMBLE_TOOLCHAINS:-$PWD/.cache/toolchains}

# install_tools FOLDER PACKAGE... does nothing if that environment was made of just these packages.
install_tools() {
  local folder=$1 stamp
  shift
  stamp=$folder/holds-$(cksum <<<"$*" | cut -d' ' -f1)
  [ -e "$stamp" ] && return
  if [ "$(uname -m)" != x86_64 ] || ! command -v micromamba >/dev/null; then
    echo "skipped: needs micromamba on x86-64" >&2
    exit $SKIPPED
  fi
  step "Installing $*"
  rm -rf "$folder"
  micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
  touch "$stamp"
}

# configure_toolchain FOLDER C_COMPILER CXX_COMPILER [OPTION...] leaves out only the GPU's own code, since nvcc takes
# few compilers.
configure_toolchain() {
  "$3" --version | sed -n 1p
  CC=$2 CXX=$3 cmake -S . -B "$1" -G Ninja --log-level=WARNING --toolchain "$PWD/cmake/conda.cmake" \
    -DTHIMBLE_WERROR=ON -DTHIMBLE_CUDA=OFF -DTHIMBLE_PYTHON=ON "-DPython_EXECUTABLE=$THIMBLE_VENV/bin/python" "${@:4}"
}
