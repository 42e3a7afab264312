# shellcheck shell=bash
# Shared by the checks that install thimble as a user does. Each works in $scratch, outside the checkout.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Fills a new folder with all that tests/packaging/main_job.* need.
stage_inputs() {
  mkdir "$1"
  cp "$checkout"/{examples/{car.jpg,barrier.mp4},models/plate-detector.onnx,tests/packaging/main_job.*} "$1"
  if [ -d "$THIMBLE_SHARED/corpus" ]; then
    cp "$THIMBLE_SHARED"/corpus/{models/yolov5n.onnx,images/common/bus.jpg} "$1"
  else
    echo "skipped: YOLOv5n, which needs $THIMBLE_SHARED/corpus" >&2
  fi
}

copy_working_tree() {
  git ls-files --cached --others --exclude-standard -z | tar --null --ignore-failed-read -cT - | tar -xC "$1"
}

# Makes $scratch/source a repository of the working tree, and lets builds in SOURCE/build reuse the objects of build/.
copy_checkout() {
  mkdir "$scratch/source"
  copy_working_tree "$scratch/source"
  git -C "$scratch/source" init --quiet
  git -C "$scratch/source" add --all
  git -C "$scratch/source" -c user.name=check -c user.email= commit --quiet --no-gpg-sign --message Copy
  # Otherwise pip names the compiler as Python's own build did, which ccache takes for another.
  CXX=$(sed -n 's/^CMAKE_CXX_COMPILER:[A-Z]*=//p' build/CMakeCache.txt)
  export CXX CCACHE_BASEDIR=$scratch TMPDIR=$scratch
  same_flags=$(sed -n 's/^THIMBLE_WERROR:BOOL=/THIMBLE_WERROR=/p' build/CMakeCache.txt)
}

pip_build() {
  "$scratch/environment/bin/python" -m pip "$@" --quiet --disable-pip-version-check \
    --config-settings build-dir=build --config-settings "cmake.define.$same_flags"
}

# Runs the main job from $scratch/environment, with the sources gone and nothing of the caller's environment.
try_environment() {
  rm -rf "$scratch/source"
  stage_inputs "$scratch/job"
  cd "$scratch/job" || return
  local clean=(env --ignore-environment "PATH=$scratch/environment/bin:/usr/bin:/bin")
  "${clean[@]}" sh main_job.sh video
  "${clean[@]}" python -I main_job.py
}
