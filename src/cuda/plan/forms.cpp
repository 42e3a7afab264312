#include "cuda/plan/forms.h"

#include <algorithm>
#include <utility>

#include "cuda/kernels/convolve.h"
#include "cuda/plan/node_kernels.h"

namespace thimble::cuda {
namespace {

template <class... Kinds>
bool is_one_of(const program::Stage& stage) {
  return (std::holds_alternative<Kinds>(stage.operation) || ...);
}

bool has_kernel(const program::Elementwise& step) {
  const auto* general = std::get_if<program::ApplyGeneral>(&step);
  return general == nullptr || step_for(general->function);
}

bool fits_runs(const program::Conv& layer) {
  const auto reach = [](conv::Axis axis, int taps) {
    return std::max<std::int64_t>(std::int64_t{taps} * axis.dilation, std::abs(axis.pad));
  };
  return std::max(reach(layer.y, layer.filters.height), reach(layer.x, layer.filters.width)) <= Run::kMostReach &&
         (layer.input.channels + kOctet) * sizeof(float) <= Run::kMostPixelBytes;
}

conv::View new_image(program::Buffers& buffers, const conv::View& extents, int channels) {
  const int first_row = buffers.add({.rows = extents.rows(), .row_bytes = sizeof(float) * extents.width * channels});
  return conv::View::whole(first_row, extents.batch, extents.height, extents.width, channels);
}

// Leaves `stage` the steps before `first`, and returns the Copy that has the rest.
program::Stage cut_epilogue(program::Stage& stage, program::Epilogue::iterator first, program::Buffers& buffers) {
  program::Epilogue& steps = *stage.epilogue();
  const conv::View output = *stage.output();
  const program::Copy rest{new_image(buffers, output, output.channels), output, {first, steps.end()}};
  steps.erase(first, steps.end());
  std::visit(
      [&]<class Operation>(Operation& operation) {
        if constexpr (program::WritesImage<Operation>) operation.output = rest.input;
      },
      stage.operation);
  return {rest, stage.name, stage.operators};
}

program::Conv take_projection(program::HeadBranch& branch, program::Buffers& buffers) {
  const conv::View logits = new_image(buffers, branch.input, branch.weights.filters.outputs);
  program::Conv projection{{std::exchange(branch.input, logits), logits, branch.weights.filters},
                           std::exchange(branch.weights, {}),
                           std::exchange(branch.bias, {})};
  if (const auto rounding = std::exchange(branch.quantize, {})) projection.epilogue = {program::Apply{*rounding}};
  return projection;
}

}  // namespace

PlainProgram::PlainProgram(const program::Program& original) : program(original) {
  std::vector<program::Stage> stages = std::exchange(program.stages, {});
  for (std::size_t origin = 0; origin < stages.size(); ++origin) {
    program::Stage& stage = stages[origin];
    const auto add = [&](program::Stage part) {
      const bool goes_first = is_one_of<program::FromPicture>(part);
      program.stages.insert(goes_first ? program.stages.begin() : program.stages.end(), std::move(part));
      origins.insert(goes_first ? origins.begin() : origins.end(), origin);
    };
    if (auto* head = std::get_if<program::Head>(&stage.operation); head && std::exchange(head->projects, false)) {
      for (program::HeadBranch& branch : head->branches)
        add({take_projection(branch, program.buffers), stage.name, "Conv"});
    }
    std::optional<program::Stage> rest;
    if (program::Epilogue* steps = stage.epilogue(); steps != nullptr && !is_one_of<program::Copy>(stage)) {
      const auto cut = std::ranges::find_if(*steps, [&](const program::Elementwise& step) {
        return !has_kernel(step) ||
               (is_one_of<program::FromPicture>(stage) && std::holds_alternative<program::WithImage>(step));
      });
      if (cut != steps->end()) rest = cut_epilogue(stage, cut, program.buffers);
    }
    add(std::move(stage));
    if (rest) add(std::move(*rest));
  }
}

std::optional<Step> step_for(const ops::UnaryFunction& function) {
  using ops::Op;
  const auto step = [&](General general, double gain = 1) {
    return Step{.kind = Step::Kind::general,
                .general = general,
                .a = static_cast<float>(function.alpha),
                .b = static_cast<float>(gain)};
  };
  // clang-format off
  switch (function.op) {
    case Op::Abs: return step(General::abs);
    case Op::Elu: return step(General::elu);
    case Op::Log: return step(General::log);
    case Op::Mish: return step(General::mish);
    case Op::Pow: return function.alpha == 2 ? std::optional(step(General::square)) : std::nullopt;
    case Op::Reciprocal: return step(General::reciprocal);
    case Op::Selu: return step(General::elu, function.beta);
    case Op::Softplus: return step(General::softplus);
    case Op::Sqrt: return step(General::sqrt);
    default: return std::nullopt;
  }
  // clang-format on
}

bool has_kernels(const program::Stage& stage, const graph::Graph& graph) {
  using namespace program;
  if (const auto* node = std::get_if<Node>(&stage.operation)) return has_node_kernels(*node, graph);
  if (const auto* to = std::get_if<ToWhole>(&stage.operation)) return to->type == DataType::float32;
  if (const Conv* dense = dense_convolution_of(stage); dense && !fits_runs(*dense)) return false;
  if (is_one_of<FromPicture, FromWhole, Conv, RowFilter, program::Pool, Copy, Pad, Resample, DepthToSpace, PickChannels,
                Softmax>(stage)) {
    return std::ranges::all_of(*stage.epilogue(), has_kernel);
  }
  return box_head_of(stage) != nullptr;
}

const program::Conv* dense_convolution_of(const program::Stage& stage) {
  const auto* layer = std::get_if<program::Conv>(&stage.operation);
  return layer != nullptr && layer->filters.groups == 1 ? layer : nullptr;
}

const program::Head* box_head_of(const program::Stage& stage) {
  const auto* head = std::get_if<program::Head>(&stage.operation);
  return head != nullptr && !head->writes_tensor() ? head : nullptr;
}

std::vector<const conv::View*> views_read_by(const program::Stage& stage) {
  std::vector<const conv::View*> views;
  std::visit(
      [&](const auto& operation) {
        if constexpr (requires { operation.input; }) views.push_back(&operation.input);
        if constexpr (requires { operation.branches; }) {
          for (const program::HeadBranch& branch : operation.branches) views.push_back(&branch.input);
        }
      },
      stage.operation);
  if (stage.epilogue() == nullptr) return views;
  for (const program::Elementwise& step : *stage.epilogue()) {
    if (const auto* with = std::get_if<program::WithImage>(&step)) views.push_back(&with->image);
  }
  return views;
}

double multiply_adds_of(const program::Stage& stage, const graph::Graph& graph) {
  if (const auto* layer = std::get_if<program::Conv>(&stage.operation)) {
    return 1.0 * layer->output.rows() * layer->output.width * layer->filters.outputs *
           static_cast<double>(layer->filters.floats_each());
  }
  const auto* node = std::get_if<program::Node>(&stage.operation);
  if (node == nullptr || node->node.op != "MatMul") return 0;
  const graph::Shape& left = graph.tensor(node->inputs[0].tensor).shape;
  return static_cast<double>(graph.tensor(node->outputs[0].tensor).shape.element_count()) *
         static_cast<double>(left[left.rank() - 1]);
}

}  // namespace thimble::cuda
