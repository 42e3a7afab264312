#!/bin/sh
# The main job, for whichever `thimble` is on the path. Run it in a folder that stage_inputs has filled.
set -eu

# An emulator's own memory counts towards a budget.
budget=${MAIN_JOB_BUDGET:-16M}

expect() {
  wanted=$1
  shift
  output=$("$@" 2>&1) || { echo "failed: $*: $output" >&2 && exit 1; }
  case $output in
    *"$wanted"*) echo "ok: $*" ;;
    *) echo "no \"$wanted\" from $*: $output" >&2 && exit 1 ;;
  esac
}

expect '"text":"C2874HY"' thimble plates --budget "$budget" car.jpg
expect 'wrote' thimble pack plate-detector.onnx -o packed.thimble
expect '"class":0' thimble detect -m packed.thimble --save drawn car.jpg
expect 'Peak marginal memory use' thimble mem run -- ls /
if [ -e yolov5n.onnx ]; then expect '"label":"bus"' thimble detect -m yolov5n.onnx --budget "$budget" bus.jpg; fi
if [ "${1-}" = video ]; then expect '"text":"KX7351R"' thimble plates --vid-stride 4 barrier.mp4; fi
