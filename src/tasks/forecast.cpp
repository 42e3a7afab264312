#include "tasks/forecast.h"

#include <memory>

#include "base/error.h"
#include "tasks/classify.h"
#include "tasks/tensors.h"

namespace thimble::tasks {
namespace {

Forecast forecast(Session& session, TaskKind kind) {
  const Context& context = session.context();
  budget::Ledger& ledger = session.is_on_device() ? *context.device_ledger() : context.ledger();
  ledger.choose();
  const engine::Executable& executable = session.executable();
  Forecast result{executable.report(session.option()), kind};
  result.is_on_gpu = session.is_on_device();
  result.context_bytes = session.engine().usage().context_bytes;
  result.code_bytes = ledger.expected_code_bytes() + result.bookkeeping_bytes;
  result.buffer_bytes = ledger.claimed_bytes();
  result.predicted_peak_bytes = ledger.expected_peak_bytes();
  result.smallest_budget_bytes = ledger.budget_for(executable.smallest().bytes());
  for (const plan::Option& option : executable.frontier()) {
    const std::size_t budget_bytes = ledger.budget_for(option.bytes());
    if (!result.tradeoffs.empty() && result.tradeoffs.back().budget_bytes == budget_bytes) result.tradeoffs.pop_back();
    result.tradeoffs.push_back({budget_bytes, option.time_ns});
  }
  return result;
}

std::unique_ptr<PictureTask> make_task(const Context& context, const model::NetworkPtr& network, TaskKind kind,
                                       const DetectOptions& options) {
  if (kind == TaskKind::detect) return std::make_unique<DetectTask>(context, network, options);
  return std::make_unique<ClassifyTask>(context, network, ClassifyOptions{.picture = options.picture});
}

}  // namespace

std::optional<Forecast> forecast_pictures(const Context& context, const model::NetworkPtr& network,
                                          std::optional<TaskKind> kind, bool needs_pictures,
                                          const DetectOptions& options, const media::Picture* picture) {
  std::optional<Error> first_mismatch;
  for (const TaskKind candidate : {TaskKind::detect, TaskKind::classify}) {
    if (kind && kind != candidate) continue;
    std::unique_ptr<PictureTask> task;
    try {
      task = make_task(context, network, candidate, options);
    } catch (const Error& error) {
      if (!first_mismatch) first_mismatch = error;
      continue;
    }
    picture != nullptr ? task->expect(*picture) : task->expect_usual_picture();
    return forecast(task->session(), candidate);
  }
  if (first_mismatch && (kind || needs_pictures)) throw Error(*first_mismatch);
  return std::nullopt;
}

Forecast forecast_tensors(const Context& context, const model::NetworkPtr& network,
                          std::span<const graph::Shape> input_shapes) {
  std::vector<TensorView> inputs;
  for (const graph::Shape& shape : input_shapes)
    inputs.push_back({network->graph.inputs[inputs.size()].declared_type, {shape.begin(), shape.end()}});
  TensorTask task(context, network);
  task.expect(inputs);
  task.claim_inputs(inputs);
  return forecast(task.session(), TaskKind::tensors);
}

void close_as_for_detecting(const Context& context, const model::NetworkPtr& network, const DetectOptions& options) {
  THIMBLE_CHECK(!context.has_device());
  std::optional<DetectTask> task;
  try {
    task.emplace(context, network, options);
  } catch (const Error&) {
    return;
  }
  task->expect_usual_picture();
  context.ledger().close();
}

}  // namespace thimble::tasks
