// Turns the queue's jobs into calls of one worker's tasks.
#pragma once

#include <cstddef>

#include "server/service.h"
#include "tasks/crew.h"

namespace thimble::server {

// Until the queue is closed. A picture that takes more than `decoding_bytes` is refused. On a GPU, the jobs that
// already wait for the same network go together. `number` is the worker's place on the service's GpuBoard.
void work_on(Service& service, tasks::Worker& worker, std::size_t number, std::size_t decoding_bytes);

// Only from the worker's own thread, or before that has started.
void post_gpu_use(Service& service, tasks::Worker& worker, std::size_t number);

}  // namespace thimble::server
