// The plug-in's one exported name. Tests and benchmarks link it in, with the GPU or with its twin.
#pragma once

#include "engine/plugin.h"

extern "C" [[gnu::visibility("default")]] const thimble::engine::Plugin thimble_cuda_plugin;
