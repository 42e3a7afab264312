#include "cuda/plan/stage_kernels.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "cuda/plan/dense.h"
#include "cuda/plan/node_kernels.h"

namespace thimble::cuda {
namespace {

// Below this, one thread pools a whole image sooner than a block can gather its parts.
constexpr int kLeastPixelsForBlock = 64;

Slide slide_of(conv::Axis axis, int taps) { return {taps, axis.stride, axis.dilation, axis.pad}; }

WeightBlock::Source source_of(const Builder& builder, const program::WeightSpec& spec, int first_output = 0) {
  THIMBLE_CHECK(spec.encoding == conv::Encoding::float32);
  return {builder.graph().tensor(spec.tensor).constant, spec.filters, spec.transposed, first_output};
}

// An image with these extents, as it is written and as it is read.
struct Packed {
  Packed(const Stored& stored, const conv::View& extents, std::size_t offset)
      : output(stored.output(offset)),
        part(stored.part(
            conv::View::whole(0, extents.batch, extents.height, extents.width, extents.channels).segments[0], 0,
            offset)) {}

  static Packed scratch(Builder& builder, const conv::View& extents, bool is_half,
                        std::optional<float> scale = std::nullopt) {
    Stored stored = Stored::image(extents, is_half);
    stored.scale = scale;
    return {stored, extents, builder.take_scratch(stored.block_bytes)};
  }
  // A whole tensor with its channels last.
  static Packed whole(const Builder& builder, const conv::View& extents, int row) {
    return {Stored::image(extents, false), extents, static_cast<std::size_t>(builder.whole(row))};
  }

  View view(Builder& builder, const conv::View& extents) const { return builder.view_of({&part, 1}, extents); }

  Output output;
  Part part;
};

DenseInput readable_input(Builder& builder, const conv::View& view, bool as_halves, std::optional<float> scale) {
  DenseInput input{builder.parts_of(view), view.batch, view.height, view.width};
  if (input.is_readable(as_halves, scale.value_or(1))) return input;
  const Packed copy = Packed::scratch(builder, view, as_halves, scale);
  builder.kernels.emplace_back(Sample{builder.target(copy.output, view, {}), builder.view_of(view)});
  input.parts = {copy.part};
  return input;
}

// Along one axis, which has `before` positions of padding and then `inputs`.
std::vector<kernels::Between> padded_sources(const program::Pad& pad, int outputs, int before, int inputs) {
  std::vector<kernels::Between> sources(outputs);
  for (int i = 0; i < outputs; ++i) sources[i].first = pad.source_of(i - before, inputs);
  return sources;
}

class StageAdder {
 public:
  explicit StageAdder(Builder& builder) : builder_(builder) {}

  std::string operator()(const program::FromPicture& picture) {
    const program::Normalisation& normalisation = picture.normalisation;
    FitPicture kernel{target_of(picture), {.is_grey = picture.output.channels == 1, .is_bgr = normalisation.bgr}};
    std::ranges::copy(normalisation.scale, kernel.fitted.scale);
    std::ranges::copy(normalisation.offset, kernel.fitted.offset);
    return add(kernel, "picture");
  }

  std::string operator()(const program::Conv& layer) {
    const conv::Filters& filters = layer.filters;
    const WeightBlock block{WeightBlock::Layout::grouped, {source_of(builder_, layer.weights)}};
    return add(ConvolveGroups{window_of(layer),
                              {builder_.weights.add(block), Address::Region::weights},
                              builder_.tables.add_octets(std::span(layer.bias).first(filters.outputs)),
                              filters.inputs,
                              filters.group_outputs(),
                              filters.is_depthwise()},
               filters.is_depthwise() ? "depthwise" : "grouped");
  }

  std::string operator()(const program::RowFilter& filter) {
    const std::size_t line_floats = round_up(filter.output.channels, kOctet);
    std::vector<float> taps;
    for (const float tap : filter.taps) taps.insert(taps.end(), line_floats, tap);
    return add(ConvolveGroups{window_of(filter),
                              {builder_.tables.add<float>(taps), Address::Region::tables},
                              builder_.tables.add<float>(std::vector<float>(line_floats)),
                              1,
                              1,
                              true},
               "depthwise");
  }

  std::string operator()(const program::Pool& pool) {
    const conv::View& input = pool.input;
    const bool is_global = pool.filters.height == input.height && pool.filters.width == input.width &&
                           pool.output.height * pool.output.width == 1 && pool.y.pad == 0 && pool.x.pad == 0 &&
                           pool.y.dilation == 1 && pool.x.dilation == 1;
    if (is_global && input.height * input.width >= kLeastPixelsForBlock)
      return add(PoolImages{target_of(pool), builder_.view_of(input), pool.is_max}, "global pool");
    return add(Pool{window_of(pool), pool.is_max, pool.counts_padding, pool.pad_bottom, pool.pad_right}, "pool");
  }

  std::string operator()(const program::Copy& copy) { return add(sample_of(copy, Sample::Kind::copy), "elementwise"); }

  std::string operator()(const program::Pad& pad) {
    Sample kernel = listed(pad, padded_sources(pad, pad.output.height, pad.top, pad.input.height),
                           padded_sources(pad, pad.output.width, pad.left, pad.input.width));
    kernel.constant = pad.value;
    return add(kernel, "pad");
  }

  std::string operator()(const program::Resample& resample) {
    Sample kernel = listed(resample, resample.rows, resample.columns);
    kernel.blends = resample.blends;
    return add(kernel, "resample");
  }

  std::string operator()(const program::DepthToSpace& spread) {
    Sample kernel = sample_of(spread, Sample::Kind::depth_to_space);
    kernel.block = spread.block;
    return add(kernel, "depth to space");
  }

  std::string operator()(const program::PickChannels& pick) {
    Sample kernel = sample_of(pick, Sample::Kind::pick_channels);
    kernel.columns = builder_.tables.add<int>(pick.sources);
    return add(kernel, "shuffle");
  }

  std::string operator()(const program::Softmax& softmax) {
    return add(sample_of(softmax, Sample::Kind::softmax), "channel softmax");
  }

  std::string operator()(const program::FromWhole& from) {
    Packed input = Packed::whole(builder_, from.output, from.input_row);
    if (!from.channels_last) {
      input.part.pixel_bytes = sizeof(float);
      input.part.row_bytes = from.output.width * input.part.pixel_bytes;
    }
    return add(Sample{target_of(from), input.view(builder_, from.output),
                      from.channels_last ? Sample::Kind::copy : Sample::Kind::from_planes},
               "from planes");
  }

  std::string operator()(const program::ToWhole& to) {
    const conv::View& input = to.input;
    if (to.channels_last) {
      const Output output = Packed::whole(builder_, input, to.output_row).output;
      return add(Sample{builder_.target(output, input, {}), builder_.view_of(input)}, "elementwise");
    }
    return add(ToPlanes{builder_.view_of(input), builder_.whole(to.output_row), input.batch, input.channels,
                        divide_up(input.channels, kOctet), input.height, input.width},
               "to planes");
  }

  std::string operator()(const program::Node& node) { return add_node(builder_, node); }

  std::string operator()(const program::Constant& constant) {
    Rearrange kernel{.input = {builder_.operand({constant.tensor}), {1}},
                     .output = {{builder_.whole(constant.output_row)}, {1}}};
    kernel.axes.extents[0] = checked_cast<int>(builder_.graph().tensor(constant.tensor).shape.element_count());
    return add(kernel, "rearrange");
  }

  std::string operator()(const auto& /*other*/) {
    abort_on_broken_invariant("the GPU has a kernel for it", __FILE_NAME__, __LINE__);
  }

 private:
  std::string add(const Kernel& kernel, const char* name) {
    builder_.kernels.push_back(kernel);
    return name;
  }

  Target target_of(const auto& operation) {
    return builder_.target(builder_.output_of(operation.output), operation.output, operation.epilogue);
  }

  Window window_of(const auto& problem) {
    return {target_of(problem), builder_.view_of(problem.input), slide_of(problem.y, problem.filters.height),
            slide_of(problem.x, problem.filters.width)};
  }

  Sample sample_of(const auto& operation, Sample::Kind kind) {
    return {target_of(operation), builder_.view_of(operation.input), kind};
  }

  Sample listed(const auto& operation, std::span<const kernels::Between> rows,
                std::span<const kernels::Between> columns) {
    Sample kernel = sample_of(operation, Sample::Kind::listed);
    kernel.rows = builder_.tables.add(rows);
    kernel.columns = builder_.tables.add(columns);
    return kernel;
  }

  Builder& builder_;
};

}  // namespace

std::string add_dense(Builder& builder, std::span<const program::Conv* const> layers, bool uses_halves,
                      const std::optional<IntegerSums>& integers) {
  const program::Conv& first = *layers[0];
  const std::optional<float> scale = integers ? std::optional(integers->input_scale) : std::nullopt;
  DenseRuns dense(readable_input(builder, first.input, uses_halves || integers, scale),
                  slide_of(first.y, first.filters.height), slide_of(first.x, first.filters.width), first.output.height,
                  first.output.width);
  Convolve& kernel = dense.layer;
  WeightBlock block{kernel.uses_tensor_cores ? WeightBlock::Layout::dense_halves : WeightBlock::Layout::dense_floats,
                    {},
                    std::move(dense.terms)};
  std::vector<float> bias;
  for (const program::Conv* layer : layers) {
    const int first_output = builder.stored(layer->output.segments[0].first_row).first_channel;
    block.sources.push_back(source_of(builder, layer->weights, first_output));
    bias.resize(first_output);
    std::ranges::copy(Fusion(*layer).bias, std::back_inserter(bias));
  }
  if (integers) {
    THIMBLE_CHECK(layers.size() == 1);
    std::vector<float> scales = block.sources[0].scales = integers->filter_scales;
    for (float& each : scales) each *= integers->input_scale;
    kernel.scales = builder.tables.add_octets(scales);
  }
  Fusion fusion(first);
  if (const conv::View* addend = fusion.next_addend()) fusion.fuse_addend(builder.parts_of(*addend)[0], first.output);
  kernel.runs = builder.tables.add<Run>(dense.runs);
  kernel.weights = builder.weights.add(std::move(block));
  kernel.bias = builder.tables.add_octets(bias);
  kernel.fused = fusion.steps;
  const Output output = builder.output_of(first.output);
  kernel.output = output;
  kernel.output.channels = static_cast<int>(bias.size());

  std::string name = kernel.uses_tensor_cores ? "tensor cores" : "direct";
  if (fusion.rest.empty()) {
    builder.kernels.emplace_back(kernel);
    return name;
  }
  // The sums wait for the other steps in float32, so that they are rounded to halves only once.
  Part sums = builder.parts_of(first.output)[0];
  if (output.is_half) {
    const Packed floats = Packed::scratch(builder, first.output, false);
    kernel.output = floats.output;
    sums = floats.part;
  }
  builder.kernels.emplace_back(kernel);
  builder.kernels.emplace_back(
      Sample{builder.target(output, first.output, fusion.rest), builder.view_of({&sums, 1}, first.output)});
  return name;
}

std::string add_stage(Builder& builder, const program::Stage& stage) {
  return std::visit(StageAdder(builder), stage.operation);
}

}  // namespace thimble::cuda
