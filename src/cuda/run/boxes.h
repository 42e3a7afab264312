// From the logits on the device to candidates on the host, through the gate of cuda/kernels/cells.h.
#pragma once

#include "cuda/device.h"
#include "cuda/plan/plan.h"

namespace thimble::cuda {

// With the records after it. It holds the cells of a usual picture at once, and more come in further rounds.
std::size_t mailbox_bytes(const Plan& plan);

// `memory` has the slot's arena. Throws Error if the device has failed.
void collect_boxes(const Plan& plan, Device& device, const Memory& memory, const engine::CpuStages& stages,
                   const engine::Run& run);

}  // namespace thimble::cuda
