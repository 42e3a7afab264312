// A device as an engine. It runs any program, on whole tensors, and leaves to the CPU what it has no kernel for.
//
// A program has one option, since nothing here trades memory for time but batches, which take what is spare. For tests
// and tuning, Dials::band_level k above 0 gives every convolution tile shape k - 1 in place of the rule's.
#pragma once

#include <memory>

#include "cuda/device.h"
#include "engine/plugin.h"

namespace thimble::cuda {

// `host` must outlive the engine. Without tensor cores, half precision is float32 too.
std::unique_ptr<engine::Engine> make_engine(std::unique_ptr<Device> device, engine::PluginHost& host,
                                            Precision precision);

}  // namespace thimble::cuda
