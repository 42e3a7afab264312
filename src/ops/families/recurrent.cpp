// LSTM, GRU and RNN. At each step, every gate is a function of two products:
//
//   gates = X[t] W^T + H R^T + biases
//
// The first does not depend on the state H, so it is made for all steps at once, as one large product that threads
// share. Only the second is left inside the loop over time, with R packed once. The two directions run side by side.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "graph/ranks.h"
#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/loop.h"
#include "ops/matrix.h"
#include "ops/registry.h"
#include "ops/unary_function.h"

namespace thimble::ops {
namespace {

enum RecurrentInput : std::size_t {
  kData,
  kWeights,
  kRecurrence,
  kBiases,
  kLengths,
  kFirstState,
  kFirstCell,
  kPeepholes
};
enum RecurrentOutput : std::size_t { kStates, kLastState, kLastCell };

constexpr std::int64_t kProjectedColumns = 48;  // For each task: whole passes of the matrix kernel, in any set.

// outer * function(inner * x + offset), which covers all that ONNX lists.
struct Activation {
  std::optional<UnaryFunction> function;
  float inner = 1;
  float offset = 0;
  float outer = 1;
};

// Those of the first direction, and then those of the second.
using Activations = std::array<Activation, 6>;

Activations activations_of(const Call& call, std::int64_t each, std::int64_t directions) {
  const std::string_view usual = call.op == Op::LSTM  ? "Sigmoid Tanh Tanh Sigmoid Tanh Tanh"
                                 : call.op == Op::GRU ? "Sigmoid Tanh Sigmoid Tanh"
                                                      : "Tanh Tanh";
  std::string_view names = call.node.text("activations", usual);
  std::span<const float> alphas = call.node.reals("activation_alpha");
  std::span<const float> betas = call.node.reals("activation_beta");
  // Only a function that has a parameter takes one from the list.
  const auto take = [](std::span<const float>& list, float fallback) {
    if (list.empty()) return fallback;
    return std::exchange(list, list.subspan(1)).front();
  };
  Activations activations;
  for (Activation& activation : std::span(activations).first(each * directions)) {
    if (names.empty()) fail("it needs {} activations", each * directions);
    const std::string_view name = names.substr(0, names.find(' '));
    names.remove_prefix(std::min(name.size() + 1, names.size()));
    if (name == "Affine") {
      activation = {.inner = take(alphas, 1), .offset = take(betas, 0)};
    } else if (name == "ScaledTanh") {
      activation = {.function = UnaryFunction{Op::Tanh}, .inner = take(betas, 1), .outer = take(alphas, 1)};
    } else if (name == "HardSigmoid") {
      activation.function = {Op::HardSigmoid, take(alphas, 0.2F), take(betas, 0.5F)};
    } else if (graph::is_one_of(name, "Elu LeakyRelu ThresholdedRelu")) {
      activation.function = {find_op(name).value(), take(alphas, name == "LeakyRelu" ? 0.01F : 1)};
    } else if (graph::is_one_of(name, "Relu Sigmoid Softplus Softsign Tanh")) {
      activation.function = {find_op(name).value()};
    } else {
      refuse_mode("activation", name);
    }
  }
  return activations;
}

// The node's sizes and attributes.
struct Layer {
  enum class Way { forward, reverse, both };

  explicit Layer(const Call& call)
      : way(static_cast<Way>(choice(call.node, "direction", "forward reverse bidirectional"))),
        batch_is_first(call.flag("layout")),
        directions(way == Way::both ? 2 : 1),
        steps(call.input().shape[batch_is_first ? 1 : 0]),
        batch(call.input().shape[batch_is_first ? 0 : 1]),
        inputs(call.input().shape[2]),
        hidden(call.input(kRecurrence).shape[2]),
        width(hidden * (call.op == Op::LSTM  ? 4
                        : call.op == Op::GRU ? 3
                                             : 1)),
        functions(call.op == Op::LSTM  ? 3
                  : call.op == Op::GRU ? 2
                                       : 1),
        activations(activations_of(call, functions, directions)),
        clip(call.node.real("clip", 0)),
        couples_gates(call.flag("input_forget")),
        resets_first(call.op == Op::GRU && !call.flag("linear_before_reset")) {}

  Shape state_shape() const {
    return batch_is_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  }
  // Of a direction's scratch: R packed in two parts, X W^T, a step's gates, and the state, the cell and a spare.
  std::int64_t packed_floats() const { return RightMatrix::packed_floats(hidden, width + kernels::kPanel); }
  std::int64_t direction_floats() const {
    return round_up<std::int64_t>(packed_floats() + (steps + 1) * batch * width + 3 * batch * hidden, kernels::kPanel);
  }

  Way way;
  bool batch_is_first;
  std::int64_t directions;
  std::int64_t steps;
  std::int64_t batch;
  std::int64_t inputs;
  std::int64_t hidden;
  std::int64_t width;  // Of all the gates together.
  std::int64_t functions;
  Activations activations;
  float clip;  // 0 for none.
  bool couples_gates;
  bool resets_first;
};

class Direction {
 public:
  Direction(const Call& call, const Layer& layer, std::int64_t index)
      : call_(call),
        layer_(layer),
        index_(index),
        hidden_(layer.hidden),
        packed_(call.shared_scratch<float>() + index * layer.direction_floats()),
        projected_(packed_ + layer.packed_floats()),
        gates_(projected_ + layer.steps * layer.batch * layer.width),
        states_(gates_ + layer.batch * layer.width),
        cells_(states_ + layer.batch * hidden_),
        spares_(cells_ + layer.batch * hidden_) {}

  // Some columns of X W^T, for every step.
  void project(std::int64_t first, float* room) const {
    const RightMatrix weights = rows_of(kWeights, first, std::min(kProjectedColumns, layer_.width - first), room);
    weights.multiply(layer_.steps * layer_.batch, {floats_of(call_.input()), layer_.inputs},
                     {projected_ + first, layer_.width});
  }

  void run() const {
    // A GRU that resets its state first needs the reset gate before it can make the last third of the product.
    const std::int64_t early = layer_.width - (layer_.resets_first ? hidden_ : 0);
    const RightMatrix recurrence = rows_of(kRecurrence, 0, early, packed_);
    const RightMatrix late =
        rows_of(kRecurrence, early, layer_.width - early, packed_ + RightMatrix::packed_floats(hidden_, early));
    load_state(kFirstState, states_);
    load_state(kFirstCell, cells_);
    for (std::int64_t step = 0; step < layer_.steps; ++step) {
      recurrence.multiply(layer_.batch, {states_, hidden_}, {gates_, layer_.width});
      for (std::int64_t item = 0; item < layer_.batch; ++item) advance(step, item, late);
    }
    store_state(states_, kLastState);
    store_state(cells_, kLastCell);
  }

 private:
  // Rows of W or R, packed as the columns of a product.
  RightMatrix rows_of(RecurrentInput input, std::int64_t first, std::int64_t count, float* room) const {
    const std::int64_t depth = call_.input(input).shape[2];
    const RightMatrix matrix{floats_of(call_.input(input)) + (index_ * layer_.width + first) * depth,
                             depth,
                             count,
                             1,
                             depth,
                             call_.simd,
                             room};
    matrix.pack();
    return matrix;
  }

  std::int64_t length_of(std::int64_t item) const {
    return call_.has_input(kLengths) ? integer_at(call_.input(kLengths), item) : layer_.steps;
  }

  float* state_in(const TensorRef& tensor, std::int64_t item) const {
    return floats_of(tensor) +
           (layer_.batch_is_first ? item * layer_.directions + index_ : index_ * layer_.batch + item) * hidden_;
  }

  // A sequence of no steps ends with zeros, whatever it was given, as in ONNX Runtime.
  void load_state(RecurrentInput input, float* states) const {
    std::fill_n(states, layer_.batch * hidden_, 0.0F);
    for (std::int64_t item = 0; call_.has_input(input) && item < layer_.batch; ++item) {
      if (length_of(item) > 0) std::copy_n(state_in(call_.input(input), item), hidden_, states + item * hidden_);
    }
  }

  void store_state(const float* states, RecurrentOutput output) const {
    for (std::int64_t item = 0; call_.has_output(output) && item < layer_.batch; ++item)
      std::copy_n(states + item * hidden_, hidden_, state_in(call_.output(output), item));
  }

  void advance(std::int64_t step, std::int64_t item, const RightMatrix& late) const {
    const std::int64_t length = length_of(item);
    const bool goes_back = step < length && (index_ == 1 || layer_.way == Layer::Way::reverse);
    const std::int64_t time = goes_back ? length - 1 - step : step;
    const std::int64_t row = layer_.batch_is_first ? item * layer_.steps + time : time * layer_.batch + item;
    float* out = floats_of(call_.output()) + (layer_.batch_is_first
                                                  ? row * layer_.directions + index_
                                                  : (time * layer_.directions + index_) * layer_.batch + item) *
                                                 hidden_;
    if (step >= length) {
      std::fill_n(out, hidden_, 0.0F);
      return;
    }
    float* gates = gates_ + item * layer_.width;
    float* state = states_ + item * hidden_;
    float* spare = spares_ + item * hidden_;
    const float* projected = projected_ + row * layer_.width;
    if (call_.op == Op::GRU) {
      advance_gru(gates, projected, state, spare, late);
    } else {
      add_inputs(gates, projected, layer_.width);
      if (call_.op == Op::LSTM) {
        advance_lstm(gates, cells_ + item * hidden_, state, spare);
      } else {
        open(0, gates, hidden_);
        std::copy_n(gates, hidden_, state);
      }
    }
    std::copy_n(state, hidden_, out);
  }

  // The gates lie in the order input, output, forget, cell, and so do the first three's peepholes.
  void advance_lstm(float* gates, float* cell, float* state, float* spare) const {
    float* input = gates;
    float* output = gates + hidden_;
    float* forget = gates + 2 * hidden_;
    float* fresh = gates + 3 * hidden_;
    const bool has_peepholes = call_.has_input(kPeepholes);
    const auto peep_and_open = [&](float* gate) {
      combine(Op::Mul, spare, floats_of(call_.input(kPeepholes)) + 3 * index_ * hidden_ + (gate - gates), cell);
      combine(Op::Add, gate, gate, spare);
      open(0, gate, hidden_);
    };
    if (has_peepholes) {
      peep_and_open(input);
      peep_and_open(forget);
    } else {
      open(0, gates, 3 * hidden_);
    }
    if (layer_.couples_gates) rescale_row(forget, input, 1, -1, 0, hidden_);
    open(1, fresh, hidden_);
    combine(Op::Mul, cell, cell, forget);
    combine(Op::Mul, fresh, fresh, input);
    combine(Op::Add, cell, cell, fresh);
    if (has_peepholes) peep_and_open(output);
    std::copy_n(cell, hidden_, state);
    activate(2, state, hidden_);
    combine(Op::Mul, state, state, output);
  }

  // The gates lie in the order update, reset, candidate.
  void advance_gru(float* gates, const float* projected, float* state, float* spare, const RightMatrix& late) const {
    const float* reset = gates + hidden_;
    float* fresh = gates + 2 * hidden_;
    add_inputs(gates, projected, 2 * hidden_);
    open(0, gates, 2 * hidden_);
    if (layer_.resets_first) {
      combine(Op::Mul, spare, state, reset);
      late.multiply(1, {spare}, {fresh});
    }
    add_bias(fresh, layer_.width + 2 * hidden_, hidden_);
    if (!layer_.resets_first) combine(Op::Mul, fresh, fresh, reset);
    combine(Op::Add, fresh, fresh, projected + 2 * hidden_);
    add_bias(fresh, 2 * hidden_, hidden_);
    open(1, fresh, hidden_);
    // (1 - update) * fresh + update * state
    combine(Op::Sub, state, state, fresh);
    combine(Op::Mul, state, state, gates);
    combine(Op::Add, state, state, fresh);
  }

  // Adds, subtracts or multiplies, which gives the same bits either way.
  void combine(Op op, float* out, const float* a, const float* b, std::int64_t count) const {
    if (call_.simd == nullptr) return combine_row(op, out, a, 1, b, 1, count);
    using kernels::Binary;
    const Binary binary = op == Op::Add ? Binary::add : op == Op::Sub ? Binary::subtract : Binary::multiply;
    call_.simd->binary(binary, {1, static_cast<int>(count)}, {a}, {b}, {out});
  }

  void combine(Op op, float* out, const float* a, const float* b) const { combine(op, out, a, b, hidden_); }

  // A direction's biases are W's and then R's.
  void add_bias(float* sums, std::int64_t first, std::int64_t count) const {
    if (call_.has_input(kBiases))
      combine(Op::Add, sums, sums, floats_of(call_.input(kBiases)) + 2 * index_ * layer_.width + first, count);
  }

  void add_inputs(float* gates, const float* projected, std::int64_t count) const {
    combine(Op::Add, gates, gates, projected, count);
    add_bias(gates, 0, count);
    add_bias(gates, layer_.width, count);
  }

  void open(int function, float* gates, std::int64_t count) const {
    for (std::int64_t i = 0; layer_.clip > 0 && i < count; ++i)
      gates[i] = std::clamp(gates[i], -layer_.clip, layer_.clip);
    activate(function, gates, count);
  }

  void activate(int function, float* values, std::int64_t count) const {
    const Activation& activation = layer_.activations[index_ * layer_.functions + function];
    if (activation.inner != 1 || activation.offset != 0)
      rescale_row(values, values, 0, activation.inner, activation.offset, count);
    if (activation.function) activation.function->apply(call_.simd, values, count);
    if (activation.outer != 1) rescale_row(values, values, 0, activation.outer, 0, count);
  }

  const Call& call_;
  const Layer& layer_;
  std::int64_t index_;
  std::int64_t hidden_;
  float* packed_;
  float* projected_;
  float* gates_;
  float* states_;
  float* cells_;
  float* spares_;
};

void infer_recurrent(Call& call) {
  for (const RecurrentInput input : {kData, kWeights, kRecurrence}) call.require_rank(input, 3, 3);
  const Layer layer(call);
  if (call.node.integer("hidden_size", layer.hidden) != layer.hidden)
    fail("its hidden_size is {}, and its weights are for {}", call.node.integer("hidden_size", 0), layer.hidden);
  const auto require = [&](RecurrentInput input, const Shape& shape) {
    if (!call.has_input(input)) return;
    input == kLengths ? call.require_integers(input) : call.require_type(input, DataType::float32);
    const Shape& given = call.input(input).shape;
    if (given != shape && !(call.bounded && given.rank() == shape.rank()))
      fail("input {} is {}, and must be {}", std::size_t{input}, given.to_string(), shape.to_string());
  };
  call.require_type(kData, DataType::float32);
  require(kWeights, {layer.directions, layer.width, layer.inputs});
  require(kRecurrence, {layer.directions, layer.width, layer.hidden});
  require(kBiases, {layer.directions, 2 * layer.width});
  require(kLengths, {layer.batch});
  require(kFirstState, layer.state_shape());
  require(kFirstCell, layer.state_shape());
  require(kPeepholes, {layer.directions, 3 * layer.hidden});
  call.set_output(DataType::float32, layer.batch_is_first
                                         ? Shape{layer.batch, layer.steps, layer.directions, layer.hidden}
                                         : Shape{layer.steps, layer.directions, layer.batch, layer.hidden});
  for (const RecurrentOutput output : {kLastState, kLastCell})
    call.set_output(DataType::float32, layer.state_shape(), output);
  call.scratch = {checked_multiply<std::size_t>(layer.direction_floats(), layer.directions * sizeof(float)),
                  RightMatrix::packed_floats(layer.inputs, kProjectedColumns) * sizeof(float)};
}

void run_recurrent(const Call& call) {
  const Layer layer(call);
  for (std::int64_t item = 0; call.has_input(kLengths) && item < layer.batch; ++item) {
    const std::int64_t length = integer_at(call.input(kLengths), item);
    if (length < 0 || length > layer.steps)
      fail("a sequence's length is {}, and there are {} steps", length, layer.steps);
  }
  const std::int64_t rows = layer.steps * layer.batch;
  const std::int64_t parts = divide_up(layer.width, kProjectedColumns);
  parallel_for(call.pool(), layer.directions * parts, rows * layer.inputs,
               [&](std::int64_t part, std::int64_t end, int thread) {
                 for (; part < end; ++part)
                   Direction(call, layer, part / parts)
                       .project(part % parts * kProjectedColumns, call.thread_scratch<float>(thread));
               });
  parallel_for(call.pool(), layer.directions, 8 * rows * layer.width, [&](std::int64_t index, std::int64_t end, int) {
    for (; index < end; ++index) Direction(call, layer, index).run();
  });
}

}  // namespace

Definition define_recurrent(Op /*op*/) { return {infer_recurrent, run_recurrent, true}; }

}  // namespace thimble::ops
