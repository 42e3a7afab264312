// The CPU's stages, lent to an engine on another device.
#pragma once

#include <memory>

#include "engine/cpu_stages.h"
#include "model/network.h"

namespace thimble {
class ThreadPool;
}

namespace thimble::cpu {

// They compute in float32, with the default kernels.
engine::MakeCpuStages lend_stages(model::NetworkPtr network, std::shared_ptr<ThreadPool> pool);

}  // namespace thimble::cpu
