// Turns the queue's jobs into calls of one worker's tasks.
#pragma once

#include <cstddef>

#include "server/intake/jobs.h"
#include "tasks/crew.h"

namespace thimble::server {

// Until the queue is closed. A picture that takes more than `decoding_bytes` is refused.
void work_on(JobQueue& queue, tasks::Worker& worker, std::size_t decoding_bytes);

}  // namespace thimble::server
