# shellcheck shell=bash
# Shared by the scripts in this folder. Sourcing it moves to the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export THIMBLE_SHARED=${THIMBLE_SHARED:-$(dirname "$PWD")/shared}
export THIMBLE_VENV=${THIMBLE_VENV:-$PWD/.venv}
export THIMBLE_EXPORTS=${THIMBLE_EXPORTS:-$PWD/.cache/exports}
THIMBLE_SHIP_CACHE=$(realpath --canonicalize-missing "${THIMBLE_SHIP_CACHE:-.cache/ship}")
export THIMBLE_SHIP_CACHE
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
# So that a build of a copy of this checkout, as pip makes, finds its objects in the cache.
export CCACHE_BASEDIR=$PWD

# The status with which a check says that something it needs is absent.
readonly SKIPPED=77

step() {
  printf '\n== %s\n' "$*" >&2
}

skip_without_corpus() {
  if [ ! -d "$THIMBLE_SHARED/corpus" ]; then
    echo "skipped: needs $THIMBLE_SHARED/corpus; set THIMBLE_SHARED if it is elsewhere" >&2
    exit $SKIPPED
  fi
}

# Whether this is the system that scripts/ship builds on.
can_ship() {
  [ "$(uname -m)" = x86_64 ] && grep --quiet --line-regexp VERSION_CODENAME=bookworm /etc/os-release
}

# Prints the entries of package lists, without comments.
listed_in() {
  sed -e 's/#.*//' -e 's/[[:space:]]*$//' -e '/^$/d' "$@" | sort -u
}

# pip_install ENVIRONMENT LIST... does nothing if the environment already has just these lists.
pip_install() {
  local environment=$1 wanted stamp
  shift
  wanted=$(listed_in "$@")
  stamp=$environment/installed-$(cksum <<<"$wanted" | cut -d' ' -f1)
  [ -e "$stamp" ] && return
  [ -x "$environment/bin/pip" ] || python3 -m venv "$environment"
  "$environment/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile -r <(echo "$wanted") >&2
  touch "$stamp"
}

# Makes `python3`, `ruff` and `mypy` those of the project's own environment.
use_python() {
  pip_install "$THIMBLE_VENV" scripts/packages/python.pip.txt
  export PATH=$THIMBLE_VENV/bin:$PATH
  local old_packages=$THIMBLE_VENV/lib/python3.10/site-packages
  if [ -d "$old_packages" ]; then
    cp tests/support/unittest_backport.py "$old_packages"
    echo 'import unittest_backport' >"$old_packages/unittest_backport.pth"
  fi
}

# Configures build/. THIMBLE_WERROR=ON makes warnings errors; otherwise the folder keeps its setting.
configure() {
  cmake --preset release --log-level=WARNING ${THIMBLE_WERROR:+"-DTHIMBLE_WERROR=$THIMBLE_WERROR"} "$@"
}

# The same with the tests, and the Python module for the environment of use_python.
configure_with_tests() {
  configure -DTHIMBLE_BUILD_TESTS=ON -DTHIMBLE_PYTHON=ON "-DPython_EXECUTABLE=$THIMBLE_VENV/bin/python"
}
