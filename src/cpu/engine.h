// The CPU as an engine: it runs a program in bands of rows, in one arena, on a pool of threads.
#pragma once

#include <memory>

#include "engine/engine.h"
#include "model/network.h"
#include "thimble/precision.h"

namespace thimble {
class ThreadPool;
}

namespace thimble::cpu {

// Null `kernels` mean the default set. Engines that take turns may share a pool.
std::unique_ptr<engine::Engine> make_engine(model::NetworkPtr network, std::shared_ptr<ThreadPool> pool,
                                            const kernels::KernelSet* kernels = nullptr,
                                            Precision precision = Precision::full);

}  // namespace thimble::cpu
