// Runs detectors on a device, in one allocation: [filters][cuBLAS's workspace][tables][tensors].
#pragma once

#include <memory>

#include "cuda/device.h"
#include "pipeline/accelerator.h"

namespace thimble::cuda {

// `budget_bytes` bounds that allocation, and is 0 for no bound. A Device holds one recording and one cuBLAS workspace,
// so each detector has its own.
std::unique_ptr<pipeline::Accelerator> make_detector(std::unique_ptr<Device> device, std::size_t budget_bytes);

}  // namespace thimble::cuda
