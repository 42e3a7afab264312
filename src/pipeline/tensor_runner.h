// Runs a network from tensors to tensors. It is what thimble::Model and `thimble run` are made of.
#pragma once

#include <span>
#include <vector>

#include "base/pages.h"
#include "pipeline/session.h"
#include "thimble/model.h"

namespace thimble::pipeline {

class TensorRunner {
 public:
  TensorRunner(NetworkPtr network, const Settings& settings) : session_(std::move(network), settings) {}

  Session& session() { return session_; }
  const Session& session() const { return session_; }

  // Checks the inputs' types and shapes, but does not look at their data, and makes their program the session's.
  // Returns the bytes of the buffers that converting them takes.
  std::size_t compile(std::span<const TensorView> inputs);

  // Also plans and loads. `caller_bytes` of the budget are left for memory that the caller has yet to take, such as
  // the inputs themselves, from now on. Throws BudgetError.
  void prepare(std::span<const TensorView> inputs, std::size_t caller_bytes);

  // The results are in the arena, until the next call.
  std::span<const TensorView> run(std::span<const TensorView> inputs);

 private:
  Session session_;
  std::size_t caller_bytes_ = 0;
  std::vector<graph::Shape> input_shapes_;
  std::vector<const void*> input_data_;
  std::vector<Pages> widened_;  // For each input: its float16 values as float32.
  std::vector<graph::Shape> output_shapes_;
  std::vector<TensorView> outputs_;
};

}  // namespace thimble::pipeline
