#include "cuda/detect/stage_launches.h"

#include <algorithm>

#include "cuda/convolve.h"

namespace thimble::cuda {
namespace {

// Each further part of a concatenation is another pass over the output. Beyond this, gathering them is less work.
constexpr std::size_t kMostPartsInPlace = 4;
// MEC makes a product of each output row, and narrower ones than this leave most of a matrix kernel's tile empty.
constexpr int kLeastMecColumns = 64;

// For what engine::require_cuda_support() refuses.
[[noreturn]] void abort_unsupported() {
  abort_on_broken_invariant("the GPU has a kernel for it", __FILE_NAME__, __LINE__);
}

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

  void add(const program::Apply& step) { add(step.function); }

  void add(const program::ApplyGeneral& /*step*/) { abort_unsupported(); }

  void add(const program::LookUp& step) {
    add(step.levels);
    next_.unary.table = pass_.table<float>(program::tabulate(step, pass_.host_kernels()));
  }

  void add(const program::WithConstants& step) {
    const Image constants{.data = pass_.table<float>(step.constants),
                          .channels = static_cast<int>(step.constants.size())};
    combine(step.operation, step.is_reversed, {&constants, 1});
  }

  void add(const program::WithImage& step) { combine(step.operation, step.is_reversed, pass_.parts_of(step.image)); }

  void flush() {
    if (next_.bias != nullptr || next_.unary.function != kernels::Function::copy) pass_.launch(next_);
    next_ = {next_.target};
  }

 private:
  // An operation with a second image comes last in a launch, and there is a launch for each part of that image.
  void combine(kernels::Binary operation, bool is_reversed, std::span<const Image> parts) {
    next_.binary = operation;
    next_.is_reversed = is_reversed;
    for (const Image& part : parts) {
      Finish kernel = next_;
      kernel.operand = part;
      if (parts.size() > 1) kernel.target = under(next_.target.image, part);
      if (kernel.bias != nullptr) kernel.bias = advanced(kernel.bias, part.first_channel);
      pass_.launch(kernel);
    }
    next_ = {next_.target};
  }

  Pass& pass_;
  Finish next_;
};

// Along one axis, which has `before` positions of padding and then `inputs`.
std::vector<kernels::Between> padded_sources(const program::Pad& pad, int outputs, int before, int inputs) {
  std::vector<kernels::Between> sources(outputs);
  for (int i = 0; i < outputs; ++i) sources[i].first = pad.source_of(i - before, inputs);
  return sources;
}

// Launches what an operation computes before its epilogue.
class StageLauncher {
 public:
  StageLauncher(Pass& pass, const Image& output, Finisher& finisher, std::size_t workspace_limit)
      : pass_(pass), output_(output), finisher_(finisher), workspace_limit_(workspace_limit) {}

  void operator()(const program::FromPicture& /*picture*/) {}

  void operator()(const program::Conv& convolution) {
    const conv::Filters& shape = convolution.filters;
    const float* filters = pass_.filters(convolution.weights);
    if (shape.groups == 1) {
      convolve_densely(pass_, convolution, filters, output_, workspace_limit_);
    } else {
      // Only a depthwise convolution can have its input in parts.
      for (const Image& part : pass_.parts_of(convolution.input)) {
        pass_.launch(ConvolveGroups{shape.is_depthwise() ? under(output_, part) : Target(output_), part,
                                    slide_of(convolution.y, shape.height), slide_of(convolution.x, shape.width),
                                    advanced(filters, part.first_channel), shape.inputs, shape.group_outputs(),
                                    shape.outputs});
      }
    }
    finisher_.add_bias(convolution.bias);
  }

  void operator()(const program::Pool& pool) {
    for (const Image& part : pass_.parts_of(pool.input)) {
      pass_.launch(Pool{under(output_, part), part, slide_of(pool.y, pool.filters.height),
                        slide_of(pool.x, pool.filters.width), pool.is_max, pool.counts_padding, pool.pad_bottom,
                        pool.pad_right});
    }
  }

  void operator()(const program::Copy& copy) { sample(copy.input, nullptr, nullptr, 0); }

  void operator()(const program::Pad& pad) {
    const auto* rows = pass_.table<kernels::Between>(padded_sources(pad, output_.height, pad.top, pad.input.height));
    const auto* columns = pass_.table<kernels::Between>(padded_sources(pad, output_.width, pad.left, pad.input.width));
    sample(pad.input, rows, columns, pad.value);
  }

  void operator()(const program::Resample& resample) {
    const auto* rows = pass_.table<kernels::Between>(resample.rows);
    sample(resample.input, rows, pass_.table<kernels::Between>(resample.columns), 0);
  }

  void operator()(const auto& /*other*/) { abort_unsupported(); }

 private:
  void sample(const conv::View& input, const kernels::Between* rows, const kernels::Between* columns, float constant) {
    for (const Image& part : pass_.parts_of(input))
      pass_.launch(Sample{under(output_, part), part, rows, columns, constant});
  }

  Pass& pass_;
  const Image& output_;
  Finisher& finisher_;
  const std::size_t workspace_limit_;
};

Field launch_branch(Pass& pass, const program::HeadBranch& branch, std::size_t workspace_limit) {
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

void launch_image_stage(Pass& pass, const program::Stage& stage, std::size_t workspace_limit) {
  const Image output = pass.parts_of(*stage.output())[0];
  Finisher finisher(pass, output);
  std::visit(StageLauncher(pass, output, finisher, workspace_limit), stage.operation);
  for (const program::Elementwise& step : *stage.epilogue()) {
    std::visit([&](const auto& each) { finisher.add(each); }, step);
  }
  finisher.flush();
}

Level launch_head(Pass& pass, const program::Head& head, std::size_t workspace_limit) {
  Level level{.first_prediction = head.first_prediction,
              .height = head.cells().height,
              .width = head.cells().width,
              .boxes = launch_branch(pass, head.branches[0], workspace_limit),
              .bins = head.bins,
              .stride_x = head.level.stride_x,
              .stride_y = head.level.stride_y,
              .score_is_objectness = head.scoring == inspect::ScoreCoding::objectness};
  if (head.coding == inspect::BoxCoding::anchors) {
    level.coding = Coding::anchors;
    level.anchors = static_cast<int>(head.level.anchors.size());
    level.anchor_sizes = reinterpret_cast<const float*>(pass.table<std::array<float, 2>>(head.level.anchors));
    level.boxes.anchor_floats = inspect::kFieldsBeforeClasses + head.classes;
    level.objectness = level.classes = level.boxes;
    level.objectness.data = advanced(level.boxes.data, inspect::kObjectnessField);
    level.classes.data = advanced(level.boxes.data, inspect::kFieldsBeforeClasses);
    return level;
  }
  level.coding = head.coding == inspect::BoxCoding::offsets ? Coding::offsets : Coding::distances;
  level.classes = launch_branch(pass, head.branches[1], workspace_limit);
  if (level.coding == Coding::offsets) level.objectness = launch_branch(pass, head.branches[2], workspace_limit);
  if (head.extras.fields.count > 0) {
    level.points = launch_branch(pass, head.branches[2], workspace_limit);
    level.per_point = head.extras.fields.per_point;
    level.point_gain = head.extras.point_gain;
    level.point_offset = head.extras.point_offset;
  }
  return level;
}

}  // namespace thimble::cuda
