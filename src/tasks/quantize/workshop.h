// What every stage of quantising works with.
#pragma once

#include <span>

#include "base/thread_pool.h"
#include "tasks/context.h"
#include "tasks/quantize/flow.h"
#include "tasks/quantize/progress.h"
#include "tasks/quantize/samples.h"
#include "tasks/quantize/subject.h"

namespace thimble::tasks::quantizer {

struct Workshop {
  // As ThreadPool::run(), but a task may throw. The first such task's exception is thrown when all are done.
  void in_parallel(std::size_t count, FunctionRef<void(std::size_t)> task) const;

  const Subject& subject;
  std::span<const Layer> layers;
  const Flow& flow;
  std::span<const Sample> samples;  // Those that calibrate.
  const Context& context;           // For running networks,
  ThreadPool& pool;                 // and for the arithmetic between runs.
  Progress progress;
};

}  // namespace thimble::tasks::quantizer
