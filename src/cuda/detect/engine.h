// A device as an engine. It runs detectors from pixels to final boxes, on whole tensors.
//
// Its options differ only in the limit on a lowered matrix: a convolution whose matrix would be larger is lowered in
// bands, which takes more launches. Dials::band_level counts the doublings of that limit, from 64 KiB to 64 MiB. There
// is no cost model, so an option's time is 0 and a higher limit is simply taken to be faster.
#pragma once

#include <memory>

#include "cuda/device.h"
#include "engine/plugin.h"

namespace thimble::cuda {

// A Device holds one recording and one cuBLAS workspace, so each engine has its own. `host` must outlive the engine.
std::unique_ptr<engine::Engine> make_engine(std::unique_ptr<Device> device, engine::PluginHost& host);

}  // namespace thimble::cuda
