// From tensors to tensors. It is what thimble::Model and `thimble run` are made of.
#pragma once

#include <span>
#include <vector>

#include "base/pages.h"
#include "tasks/session.h"
#include "thimble/model.h"

namespace thimble::tasks {

class TensorTask {
 public:
  TensorTask(Context context, model::NetworkPtr network);

  Session& session() { return session_; }

  // For a caller that has yet to allocate the inputs: from now on the budget covers these too.
  void claim_inputs(std::span<const TensorView> inputs);

  // Checks the inputs' types and shapes, but does not look at their data, and compiles their program.
  void expect(std::span<const TensorView> inputs);
  // Also plans and loads. Throws BudgetError.
  void prepare(std::span<const TensorView> inputs);

  // The results are in the arena, until the next call.
  std::span<const TensorView> run(std::span<const TensorView> inputs);

 private:
  Session session_;
  budget::Claim inputs_claim_;
  budget::Claim widening_claim_;
  std::vector<graph::Shape> input_shapes_;
  std::vector<const void*> input_data_;
  std::vector<Pages> widened_;  // For each input: its float16 values as float32.
  std::vector<graph::Shape> output_shapes_;
  std::vector<TensorView> outputs_;
};

}  // namespace thimble::tasks
