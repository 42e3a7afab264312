#!/bin/sh
# Installs what scripts/ship has made, and uses it. scripts/checks/install-shipped runs this in a new root, in /job.
#
#   shipped_job.sh portable|debian native|emulated
set -eu
cd /job
system_path=$PATH
[ "$2" = native ] || export MAIN_JOB_BUDGET=1G

if [ "$1" = debian ]; then
  sh main_job.sh video
  ./consumer car.jpg | grep -x C2874HY
  thimble watch --help | grep Usage
  test -s /usr/share/doc/thimble/licences/glibc.txt
  exit
fi

for unwanted in /usr/bin/*cc /usr/bin/*++ /usr/lib/*/libavcodec.so* /usr/lib/*/libjpeg.so*; do
  [ ! -e "$unwanted" ] || { echo "error: the root has $unwanted" >&2 && exit 1; }
done

if [ "$2" = native ]; then
  python3 -m venv /tmp/environment
else
  # Under an emulator, installing pip and compiling to byte code take minutes.
  python3 -m venv --without-pip /tmp/environment
  export PIP_COMPILE=no
  pip() { python "$(echo /usr/share/python-wheels/pip-*.whl)/pip" "$@"; }
fi
PATH=/tmp/environment/bin:$system_path
start=$(date +%s)
pip install --quiet --disable-pip-version-check --no-index --find-links wheels shipped/*.whl
seconds=$(($(date +%s) - start))
echo "the wheel and its dependencies took $seconds s to install"
[ "$2" = emulated ] || [ $seconds -lt 30 ]
sh main_job.sh video
python -I main_job.py
python -I carried_job.py
pip uninstall --quiet --yes thimble-vision
if find /tmp/environment -name '*thimble*' ! -type d | grep .; then exit 1; fi

mkdir '/tmp/any where'
tar -xzf shipped/*.tar.gz --strip-components=1 --no-same-owner -C '/tmp/any where'
PATH="/tmp/any where/bin:$system_path"
sh main_job.sh video
LD_LIBRARY_PATH='/tmp/any where/lib' ./consumer car.jpg | grep -x C2874HY
# The wheel's programs are the same files, and emulation is slow.
[ "$2" = emulated ] || python3 -I carried_job.py
