#include "ops/banded/whole_stage.h"

#include <cstring>
#include <memory>

#include "ops/operator.h"

namespace thimble::ops {
namespace {

// No choice of the planner depends on these; they only put a rough time in its report.
constexpr double kTunedNsPerElement = 0.3;
constexpr double kPlainNsPerElement = 2;

class WholeStage final : public Stage {
 public:
  WholeStage(std::unique_ptr<Kernel> kernel, std::vector<Operand> inputs, std::vector<Operand> outputs,
             int scratch_index, std::size_t scratch_bytes)
      : kernel_(std::move(kernel)),
        operands_(std::move(inputs)),
        input_count_(operands_.size()),
        scratch_index_(scratch_index),
        scratch_bytes_(scratch_bytes) {
    const bool tuned = kernel_->is_tuned();
    Variant variant{.algorithm = tuned ? "whole" : "plain", .uses_threads = tuned, .is_tuned = tuned};
    for (const Operand& input : operands_) {
      if (input.constant != graph::kNone) variant.weights.push_back({.tensor = input.constant});
      if (input.table_index >= 0) reads.push_back(Read::all_of(input.table_index));
    }
    for (const Operand& output : outputs) {
      if (output.table_index < 0) continue;
      writes.push_back(output.table_index);
      variant.cost.per_row +=
          static_cast<double>(output.shape.element_count()) * (tuned ? kTunedNsPerElement : kPlainNsPerElement);
    }
    if (scratch_index >= 0) writes.push_back(scratch_index);
    operands_.insert(operands_.end(), outputs.begin(), outputs.end());
    operands_.shrink_to_fit();
    variant.workspace_bytes = operands_.size() * sizeof(TensorRef);
    variants = {std::move(variant)};
  }

  void run(conv::Rows /*rows*/, const Context& context) const override {
    const std::span refs(conv::Carver(context.workers.workspace).take<TensorRef>(operands_.size()), operands_.size());
    const std::byte* const* weights = context.weights;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const Operand& operand = operands_[i];
      void* data = nullptr;
      if (operand.table_index >= 0) data = context.table[operand.table_index];
      if (operand.constant != graph::kNone) data = const_cast<std::byte*>(*weights++);
      const bool is_known = i < input_count_ && operand.shape_slot >= 0;
      std::construct_at(&refs[i],
                        TensorRef{operand.type, is_known ? context.shapes[operand.shape_slot] : operand.shape, data});
    }
    std::byte* scratch = scratch_index_ >= 0 ? reinterpret_cast<std::byte*>(context.table[scratch_index_]) : nullptr;
    Workspace workspace{{scratch, scratch_bytes_}, context.workers.pool};
    kernel_->run(refs.first(input_count_), refs.subspan(input_count_), workspace);
    for (std::size_t i = input_count_; i < operands_.size(); ++i) {
      if (operands_[i].shape_slot >= 0) context.shapes[operands_[i].shape_slot] = refs[i].shape;
    }
  }

 private:
  const std::unique_ptr<Kernel> kernel_;
  std::vector<Operand> operands_;  // The inputs, then the outputs.
  const std::size_t input_count_;
  const int scratch_index_;
  const std::size_t scratch_bytes_;
};

class ConstantStage final : public Stage {
 public:
  ConstantStage(graph::TensorId constant, std::size_t bytes, int table_index) : bytes_(bytes) {
    writes = {table_index};
    variants = {{.algorithm = "whole", .weights = {{.tensor = constant}}, .uses_threads = false}};
  }

  void run(conv::Rows /*rows*/, const Context& context) const override {
    std::memcpy(context.table[writes[0]], context.weights[0], bytes_);
  }

 private:
  const std::size_t bytes_;
};

}  // namespace

std::unique_ptr<Stage> make_whole_stage(std::unique_ptr<Kernel> kernel, std::vector<Operand> inputs,
                                        std::vector<Operand> outputs, int scratch_index, std::size_t scratch_bytes) {
  return std::make_unique<WholeStage>(std::move(kernel), std::move(inputs), std::move(outputs), scratch_index,
                                      scratch_bytes);
}

std::unique_ptr<Stage> make_constant_stage(graph::TensorId constant, std::size_t bytes, int table_index) {
  return std::make_unique<ConstantStage>(constant, bytes, table_index);
}

}  // namespace thimble::ops
