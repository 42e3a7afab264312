// One task's use of one network: its engine, its place in the ledger, and its programs for the last few input sizes.
// A task lowers the programs itself:
//
//   if (!session.recall(shapes)) session.adopt(shapes, lower(specialise(graph, shapes)));
//   session.prepare();
//   session.run({...});
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "engine/engine.h"
#include "tasks/context.h"

namespace thimble::tasks {

class Session {
 public:
  static constexpr std::size_t kMostPrograms = 4;

  Session(Context context, model::NetworkPtr network);

  const Context& context() const { return context_; }
  const model::Network& network() const { return *network_; }
  const engine::Engine& engine() const { return *place_.engine; }
  bool is_on_device() const { return place_.ledger != &context_.ledger(); }

  // For a network that does little of a job's work: where a device has no room for it, it runs on the CPU.
  void yield_device_to_others() { is_minor_ = true; }

  // Makes the program for these shapes the current one, if it is kept. If not, it makes room for that program, and
  // none is current.
  bool recall(std::span<const graph::Shape> input_shapes);
  // Compiles it and makes it the current one. No weights are read and no arena is made.
  void adopt(std::span<const graph::Shape> input_shapes, program::Program program);

  // Has the ledger choose among the current program's options, and loads that. Throws BudgetError.
  void prepare();
  const plan::Option& option() const { return tenant_->option(); }

  // The current program. It can run after prepare().
  const engine::Executable& executable() const;
  void run(engine::Run run);
  int reserve_batch(int pictures);
  void compute_batch(int pictures);

  // `graph` is specialised. The program ends in its outputs, and takes a picture if `picture` is set.
  program::Program lower_to_tensors(graph::Graph graph,
                                    std::optional<program::Normalisation> picture = std::nullopt) const;

  // The current program's plan, or an empty one if there is none. A report takes memory that no one has claimed, so
  // the arena is freed first, and with it the outputs.
  engine::PlanReport release_and_report();

  // From now on, adds up each stage's time. It starts again from zero when the program changes.
  void start_profile();
  std::span<const double> stage_ns() const { return stage_ns_; }

 private:
  struct Compiled {
    std::vector<graph::Shape> shapes;
    std::unique_ptr<engine::Executable> executable;
  };

  engine::Executable& current() const;
  void offer_last();
  void move_to_cpu();
  void require_sound_weights(FunctionRef<void()> computing) const;

  const Context context_;
  const model::NetworkPtr network_;
  Context::Place place_;
  std::vector<Compiled> compiled_;  // The one used most recently is last.
  bool has_current_ = false;
  std::optional<budget::Tenant> tenant_;
  bool is_minor_ = false;
  bool is_profiling_ = false;
  std::vector<double> stage_ns_;
};

}  // namespace thimble::tasks
