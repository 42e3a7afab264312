#include "cuda/detect/stage_launches.h"

#include <algorithm>

#include "cuda/convolve.h"
#include "ops/banded/stage_visitor.h"

namespace thimble::cuda {
namespace {

// Each further part of a concatenation is another pass over the output. Beyond this, gathering them is less work.
constexpr std::size_t kMostPartsInPlace = 4;
// MEC makes a product of each output row, and narrower ones than this leave most of a matrix kernel's tile empty.
constexpr int kLeastMecColumns = 64;

Slide slide_of(conv::Axis axis, int taps) { return {taps, axis.stride, axis.dilation, axis.pad}; }

// The channels of `output` that lie under one part of an input.
Target under(Image output, const Image& part) {
  output.data = advanced(output.data, part.first_channel);
  output.channels = part.channels;
  return Target(output);
}

// Whether a part is already the matrix that a 1 x 1 convolution multiplies.
bool is_matrix(const Image& part, const Image& output) {
  return part.height == output.height && part.width == output.width && part.shift_y == 0 && part.shift_x == 0 &&
         part.row_floats == part.width * part.pixel_floats && part.pixel_floats >= part.channels;
}

Convolution lowered_within(Convolution c, std::size_t workspace_limit) {
  c.lowering = Lowering::im2col;
  c.band_rows = c.out_height;
  const bool rows_overlap = c.y.dilation == 1 && c.y.stride < c.y.taps;
  if (rows_overlap && (c.out_width >= kLeastMecColumns || c.workspace_bytes() > workspace_limit))
    c.lowering = Lowering::mec;
  for (int bands = 2; c.band_rows > 1 && c.workspace_bytes() > workspace_limit; ++bands)
    c.band_rows = divide_up(c.out_height, bands);
  return c;
}

void convolve_densely(Pass& pass, const conv::Problem& problem, const float* filters, const Image& output,
                      std::size_t workspace_limit) {
  const std::vector<Image> input = pass.parts_of(problem.input);
  const Slide y = slide_of(problem.y, problem.filters.height);
  const Slide x = slide_of(problem.x, problem.filters.width);
  const int outputs = output.channels;
  const int pixels = checked_cast<int>(Target(output).size()) / outputs;
  const bool is_pointwise = y.taps * x.taps == 1 && y.stride == 1 && x.stride == 1 && y.pad == 0 && x.pad == 0;
  if (is_pointwise && input.size() <= kMostPartsInPlace &&
      std::ranges::all_of(input, [&](const Image& part) { return is_matrix(part, output); })) {
    if (pass.is_dry()) return;
    for (const Image& part : input) {
      const auto ldb = static_cast<int>(part.pixel_floats);
      pass.device().multiply({outputs, pixels, part.channels, outputs, ldb, outputs, part.first_channel > 0},
                             filters + std::ptrdiff_t{part.first_channel} * outputs, part.data, output.data);
    }
    return;
  }
  const Convolution convolution = lowered_within(
      {Lowering::im2col, 1, problem.input.channels, outputs, output.height, output.width, y, x}, workspace_limit);
  checked_cast<int>(convolution.workspace_bytes() / sizeof(float));
  const Address workspace = pass.take(convolution.workspace_bytes());
  if (!pass.is_dry())
    convolve(pass.device(), convolution, input, filters, output.data, reinterpret_cast<std::byte*>(workspace));
  pass.give_back(workspace, convolution.workspace_bytes());
}

// Joins elementwise steps into as few launches as Finish allows.
class Finisher {
 public:
  Finisher(Pass& pass, const Image& output) : pass_(pass), next_{Target(output)} {}

  // It comes first.
  void add_bias(std::span<const float> bias) { next_.bias = pass_.table(bias.first(next_.target.image.channels)); }

  void add(const kernels::Unary& unary) {
    if (next_.unary.function != kernels::Function::copy) flush();
    next_.unary = unary;
  }

  void add(const ops::Elementwise& step) {
    if (!step.binary) {
      add(step.unary);
      next_.unary.table = pass_.table<float>(step.table);
      return;
    }
    next_.binary = *step.binary;
    next_.is_reversed = step.reversed;
    const std::vector<Image> parts = step.constants.empty()
                                         ? pass_.parts_of(step.operand)
                                         : std::vector<Image>{{.data = pass_.table<float>(step.constants),
                                                               .channels = static_cast<int>(step.constants.size())}};
    for (const Image& part : parts) {
      Finish kernel = next_;
      kernel.operand = part;
      if (parts.size() > 1) kernel.target = under(next_.target.image, part);
      if (kernel.bias != nullptr) kernel.bias = advanced(kernel.bias, part.first_channel);
      pass_.launch(kernel);
    }
    next_ = {next_.target};
  }

  void flush() {
    if (next_.bias != nullptr || next_.unary.function != kernels::Function::copy) pass_.launch(next_);
    next_ = {next_.target};
  }

 private:
  Pass& pass_;
  Finish next_;
};

std::vector<kernels::Between> padded_sources(int outputs, int before, int inputs, program::Border border) {
  std::vector<kernels::Between> sources(outputs);
  for (int i = 0; i < outputs; ++i) {
    const int inside = std::clamp(i - before, 0, inputs - 1);
    const int overshoot = i - before - inside;
    sources[i].first = border == program::Border::reflect ? inside - overshoot : inside;
    if (border == program::Border::constant && overshoot != 0) sources[i].first = -1;
  }
  return sources;
}

class StageLauncher final : private ops::StageVisitor {
 public:
  StageLauncher(Pass& pass, const ops::ImageStage& stage, std::size_t workspace_limit)
      : pass_(pass),
        stage_(stage),
        workspace_limit_(workspace_limit),
        output_(pass.parts_of(stage.output())[0]),
        finisher_(pass, output_) {}

  void launch() {
    stage_.describe(*this);
    for (const ops::Elementwise& step : stage_.epilogue().steps()) finisher_.add(step);
    finisher_.flush();
  }

 private:
  void convolution(const conv::Problem& problem, std::span<const float> bias, const kernels::Clamp* clamp) override {
    const conv::Filters& shape = problem.filters;
    const float* filters = pass_.filters(stage_.variants[0].weights[0]);
    if (shape.groups == 1) {
      convolve_densely(pass_, problem, filters, output_, workspace_limit_);
    } else {
      // Only a depthwise convolution can have its input in parts.
      for (const Image& part : pass_.parts_of(problem.input)) {
        pass_.launch(ConvolveGroups{shape.is_depthwise() ? under(output_, part) : Target(output_), part,
                                    slide_of(problem.y, shape.height), slide_of(problem.x, shape.width),
                                    advanced(filters, part.first_channel), shape.inputs, shape.group_outputs(),
                                    shape.outputs});
      }
    }
    finisher_.add_bias(bias);
    if (clamp != nullptr) finisher_.add(kernels::Unary{kernels::Function::clamp, clamp->low, clamp->high});
  }

  void pool(const conv::Problem& problem, const ops::Pooling& pooling) override {
    for (const Image& part : pass_.parts_of(problem.input)) {
      pass_.launch(Pool{under(output_, part), part, slide_of(problem.y, problem.filters.height),
                        slide_of(problem.x, problem.filters.width), pooling.is_max, pooling.counts_padding,
                        pooling.pad_bottom, pooling.pad_right});
    }
  }

  void copy(const conv::View& input) override { sample(input, nullptr, nullptr, 0); }

  void pad(const conv::View& input, int top, int left, program::Border border, float value) override {
    const auto* rows = pass_.table<kernels::Between>(padded_sources(output_.height, top, input.height, border));
    sample(input, rows, pass_.table<kernels::Between>(padded_sources(output_.width, left, input.width, border)), value);
  }

  void resample(const conv::View& input, std::span<const kernels::Between> rows,
                std::span<const kernels::Between> columns) override {
    const kernels::Between* row_table = pass_.table(rows);
    sample(input, row_table, pass_.table(columns), 0);
  }

  void sample(const conv::View& input, const kernels::Between* rows, const kernels::Between* columns, float constant) {
    for (const Image& part : pass_.parts_of(input))
      pass_.launch(Sample{under(output_, part), part, rows, columns, constant});
  }

  Pass& pass_;
  const ops::ImageStage& stage_;
  const std::size_t workspace_limit_;
  const Image output_;
  Finisher finisher_;
};

Field launch_branch(Pass& pass, const plan::HeadBranch& branch, std::size_t workspace_limit) {
  Image logits = Image::packed(nullptr, branch.input.height, branch.input.width, branch.weights.filters.outputs);
  logits.data = reinterpret_cast<float*>(pass.take(sizeof(float) * Target(logits).size()));
  convolve_densely(pass, {.input = branch.input, .filters = branch.weights.filters}, pass.filters(branch.weights),
                   logits, workspace_limit);
  Finisher finisher(pass, logits);
  finisher.add_bias(branch.bias);
  if (branch.quantize) finisher.add(*branch.quantize);
  finisher.flush();
  return {logits.data, logits.channels};
}

}  // namespace

void launch_stage(Pass& pass, const ops::ImageStage& stage, std::size_t workspace_limit) {
  StageLauncher(pass, stage, workspace_limit).launch();
}

Level launch_head(Pass& pass, const plan::HeadFormula& head, std::size_t workspace_limit) {
  Level level{.first_prediction = head.place.first_prediction,
              .height = head.branches[0].input.height,
              .width = head.branches[0].input.width,
              .boxes = launch_branch(pass, head.branches[0], workspace_limit),
              .bins = head.bins,
              .stride_x = head.level->stride_x,
              .stride_y = head.level->stride_y,
              .score_is_objectness = head.score_is_objectness};
  if (head.coding == inspect::BoxCoding::anchors) {
    level.coding = Coding::anchors;
    level.anchors = static_cast<int>(head.level->anchors.size());
    level.anchor_sizes = reinterpret_cast<const float*>(pass.table<std::array<float, 2>>(head.level->anchors));
    level.boxes.anchor_floats = 5 + head.classes;
    level.objectness = level.classes = level.boxes;
    level.objectness.data = advanced(level.boxes.data, 4);
    level.classes.data = advanced(level.boxes.data, 5);
    return level;
  }
  level.coding = head.coding == inspect::BoxCoding::offsets ? Coding::offsets : Coding::distances;
  level.classes = launch_branch(pass, head.branches[1], workspace_limit);
  if (level.coding == Coding::offsets) level.objectness = launch_branch(pass, head.branches[2], workspace_limit);
  return level;
}

}  // namespace thimble::cuda
