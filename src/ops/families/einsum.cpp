// Einsum of up to three operands, as one loop over the output's labels around one over the labels that are summed.
#include <algorithm>

#include "ops/families/families.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

// Letters are their own labels. The axes under "..." are labelled 0, 1, ... from the last.
constexpr int kLabels = 128;
constexpr int kMaxSummedLabels = 2 * Shape::kMaxRank;

// The labels of one term, in which "..." stands for `dotted_axes` axes.
Shape labels_of(std::string_view term, int dotted_axes) {
  Shape labels;
  while (!term.empty()) {
    const char next = term.front();
    const bool is_dots = term.starts_with("...");
    for (; is_dots && dotted_axes > 0; --dotted_axes) labels.push_back(dotted_axes - 1);
    const bool is_letter = (next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z');
    if (is_letter) labels.push_back(next);
    if (!is_letter && !is_dots && next != ' ') fail("its equation cannot be read at \"{}\"", term);
    term.remove_prefix(is_dots ? 3 : 1);
  }
  return labels;
}

class Equation {
 public:
  explicit Equation(const Call& call) {
    const std::string_view text = call.node.text("equation", "");
    const std::size_t arrow = text.find("->");
    std::string_view terms = text.substr(0, arrow);
    if (std::ranges::count(terms, ',') + 1 != std::ssize(call.inputs)) fail("its equation does not suit its inputs");
    for (std::size_t index = 0; index < call.inputs.size(); ++index) {
      const std::string_view term = terms.substr(0, terms.find(','));
      add_input(call, index, term);
      terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    }
    const bool is_implicit = arrow == std::string_view::npos;
    output_ = labels_of(is_implicit ? "..." : text.substr(arrow + 2), dotted_axes_);
    for (int label = 'A'; is_implicit && label < kLabels; ++label) {
      if (labels_[label].uses == 1) output_.push_back(label);
    }
    for (const std::int64_t label : output_) {
      if (labels_[label].uses == 0 || labels_[label].is_output) fail("its equation has a bad output term");
      labels_[label].is_output = true;
    }
  }

  Shape output_shape() const {
    Shape shape;
    for (const std::int64_t label : output_) shape.push_back(labels_[label].extent);
    return shape;
  }

  // Operand 3 is the output.
  Loop output_loop() const {
    const Shape strides = strides_of(output_shape());
    Loop loop;
    for (int axis = 0; axis < output_.rank(); ++axis) {
      const Label& label = labels_[output_[axis]];
      loop.add_axis(label.extent, {label.steps[0], label.steps[1], label.steps[2], strides[axis]});
    }
    return loop;
  }

  Loop summing_loop() const {
    Loop loop;
    int count = 0;
    for (const Label& label : labels_) {
      if (label.uses == 0 || label.is_output) continue;
      if (++count > kMaxSummedLabels || loop.count() * label.extent > kMaxElements) fail("its sums are too long");
      loop.add_axis(label.extent, {label.steps[0], label.steps[1], label.steps[2]});
    }
    return loop;
  }

 private:
  struct Label {
    std::int64_t extent = 1;
    std::array<std::int64_t, 3> steps{};
    int uses = 0;
    bool is_output = false;
  };

  void add_input(const Call& call, std::size_t index, std::string_view term) {
    const Shape& shape = call.input(index).shape;
    const int dotted_axes = shape.rank() - labels_of(term, 0).rank();
    const Shape labels = labels_of(term, dotted_axes);
    if (labels.rank() != shape.rank()) fail("the term \"{}\" does not suit an input of {}", term, shape.to_string());
    dotted_axes_ = std::max(dotted_axes_, dotted_axes);
    const Shape strides = strides_of(shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      Label& label = labels_[labels[axis]];
      label.extent = broadcast(call, {label.extent}, {shape[axis]})[0];
      if (shape[axis] != 1) label.steps[index] += strides[axis];
      ++label.uses;
    }
  }

  std::array<Label, kLabels> labels_;
  Shape output_;
  int dotted_axes_ = 0;
};

void infer_einsum(Call& call) {
  for (const std::size_t index : {1, 2}) call.require_type(index, call.input().type);
  const Equation equation(call);
  equation.summing_loop();
  call.set_output(call.input().type, equation.output_shape());
}

void run_einsum(const Call& call) {
  const Equation equation(call);
  const Loop summing = equation.summing_loop();
  const TensorRef& out = call.output();
  equation.output_loop().for_each(call.pool(), summing.count(), [&](const Loop::Run& places) {
    for (std::int64_t place = 0; place < places.count; ++place) {
      Accumulator sum(out.type);
      summing.for_each([&](const Loop::Run& terms) {
        for (std::int64_t term = 0; term < terms.count; ++term) {
          Accumulator product(out.type, 1);
          for (std::size_t i = 0; i < call.inputs.size(); ++i) {
            product.multiply(call.inputs[i], places.at(i, place) + terms.at(i, term));
          }
          sum.add(product);
        }
      });
      sum.store(out, places.at(3, place));
    }
  });
}

}  // namespace

Definition define_einsum(Op /*op*/) { return {infer_einsum, run_einsum}; }

}  // namespace thimble::ops
