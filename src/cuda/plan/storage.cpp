#include "cuda/plan/storage.h"

#include <algorithm>
#include <climits>
#include <numeric>
#include <tuple>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "cuda/plan/dense.h"
#include "cuda/plan/forms.h"

namespace thimble::cuda {
namespace {

constexpr int kFloatBytes = sizeof(float);
// With fewer, padding to octets would take more than half as much again.
constexpr int kLeastPaddedChannels = 16;

struct Uses {
  const program::Stage* gpu_writer = nullptr;
  bool is_free = true;  // To be laid out otherwise than on the host.
  bool feeds_window = false;
  bool feeds_integer_sums = false;
  bool is_read_in_pairs = true;
};

bool keeps_to_pixels(const conv::Segment& segment, const Stored& stored) {
  const std::ptrdiff_t pixel_bytes = std::ptrdiff_t{kFloatBytes} * stored.channels;
  return stored.channels > 0 && segment.pixel_stride_bytes % pixel_bytes == 0 &&
         segment.offset_bytes % pixel_bytes + std::ptrdiff_t{kFloatBytes} * segment.channels <= pixel_bytes;
}

bool reads_pairs(const program::Conv& layer, const Stored& stored) {
  return layer.input.is_packed() && layer.input.channels == stored.channels && layer.input.width == stored.width &&
         stored.width % 2 == 0 && layer.x.stride % 2 == 0;
}

std::vector<Uses> find_uses(const program::Program& program, const plan::Dataflow& flow,
                            const std::vector<bool>& is_on_gpu, const Arithmetic& arithmetic,
                            const std::vector<Stored>& stored) {
  std::vector<Uses> uses(stored.size());
  const auto uses_of = [&](int row) -> Uses& { return uses[program.buffers.index_of(row)]; };
  for (const program::Operand& output : program.outputs) uses_of(output.row).is_free = false;
  for (std::size_t index = 0; index < program.stages.size(); ++index) {
    const program::Stage& stage = program.stages[index];
    if (stage.output() != nullptr && is_on_gpu[index])
      uses_of(stage.output()->segments[0].first_row).gpu_writer = &stage;
    if (std::holds_alternative<program::Node>(stage.operation)) {
      for (const plan::Read& read : flow.stages[index].reads) uses_of(read.first_row).is_free = false;
    }
    if (const auto* from = std::get_if<program::FromWhole>(&stage.operation)) uses_of(from->input_row).is_free = false;
    const program::Conv* dense = dense_convolution_of(stage);
    const bool is_window = std::holds_alternative<program::Conv>(stage.operation) ||
                           std::holds_alternative<program::Pool>(stage.operation);
    const std::vector<const conv::View*> views = views_read_by(stage);
    for (const conv::View* view : views) {
      for (const conv::Segment& segment : view->segments) {
        const Stored& image = stored[program.buffers.index_of(segment.first_row)];
        Uses& each = uses_of(segment.first_row);
        each.is_free = each.is_free && keeps_to_pixels(segment, image);
        if (view != views.front() || !is_on_gpu[index]) continue;
        each.feeds_window = each.feeds_window || is_window;
        each.feeds_integer_sums = each.feeds_integer_sums || arithmetic.integer_sums[index];
        each.is_read_in_pairs = each.is_read_in_pairs && (dense == nullptr || reads_pairs(*dense, image));
      }
    }
  }
  for (Uses& each : uses) each.is_free = each.is_free && each.gpu_writer != nullptr;
  return uses;
}

void choose_layout(Stored& stored, const Uses& uses, const Arithmetic& arithmetic) {
  if (!uses.is_free) return;
  if (uses.feeds_integer_sums) stored.scale = arithmetic.grids.of_buffer(stored.block).value().scale;
  stored.is_half = stored.scale || (arithmetic.uses_halves && uses.feeds_window);
  if (stored.is_half || (dense_convolution_of(*uses.gpu_writer) != nullptr && stored.channels >= kLeastPaddedChannels))
    stored.pixel_bytes = round_up(stored.channels, kOctet) * stored.value_bytes();
  if (stored.is_half && uses.is_read_in_pairs &&
      std::holds_alternative<program::FromPicture>(uses.gpu_writer->operation))
    stored.pixel_bytes = kPairedPixelBytes;
}

bool read_alike(const program::Conv& a, const program::Conv& b) {
  const auto window = [](const program::Conv& c) {
    return std::tuple(c.filters.height, c.filters.width, c.y.stride, c.y.dilation, c.y.pad, c.x.stride, c.x.dilation,
                      c.x.pad, c.input.batch, c.input.height, c.input.width, c.output.height, c.output.width);
  };
  return window(a) == window(b) && a.input.segments == b.input.segments;
}

// Merged layers share their epilogue, so it must be no more than an activation, and the same.
bool end_alike(const program::Conv& a, const program::Conv& b) {
  const auto activation = [](const Fusion& f) {
    return std::tuple(f.steps.activation, f.steps.slope, f.steps.low, f.steps.high);
  };
  const Fusion first(a);
  const Fusion second(b);
  return first.rest.empty() && second.rest.empty() && activation(first) == activation(second);
}

}  // namespace

void require_addressable(std::size_t bytes) {
  if (bytes > INT_MAX)
    fail("the GPU's kernels address 2 GiB, and this model's tensors take {}; use the CPU", format_byte_size(bytes));
}

Stored Stored::image(const conv::View& extents, bool is_half) {
  Stored stored{.images = extents.batch,
                .height = extents.height,
                .width = extents.width,
                .channels = extents.channels,
                .is_half = is_half};
  stored.host_bytes = stored.pixels() * stored.channels * kFloatBytes;
  require_addressable(stored.host_bytes);
  stored.pixel_bytes = is_half ? 2 * round_up(stored.channels, kOctet) : kFloatBytes * stored.channels;
  stored.block_bytes = stored.pixels() * stored.pixel_bytes;
  return stored;
}

Part Stored::part(const conv::Segment& segment, int row, std::size_t block_offset) const {
  THIMBLE_CHECK(segment.element.is<float>());
  std::ptrdiff_t offset = segment.offset_bytes;
  std::ptrdiff_t stride = segment.pixel_stride_bytes;
  if (channels > 0 && !is_as_on_host()) {
    const std::ptrdiff_t host_pixel_bytes = std::ptrdiff_t{kFloatBytes} * channels;
    offset = offset / host_pixel_bytes * pixel_bytes +
             (first_channel + offset % host_pixel_bytes / kFloatBytes) * value_bytes();
    stride = stride / host_pixel_bytes * pixel_bytes;
  }
  const int stored_row_bytes = width * pixel_bytes;
  Part part{.offset_bytes = static_cast<std::ptrdiff_t>(block_offset) + std::ptrdiff_t{row} * stored_row_bytes + offset,
            .image_bytes = segment.image_rows * stored_row_bytes,
            .row_bytes = segment.row_step * stored_row_bytes,
            .pixel_bytes = checked_cast<int>(stride),
            .channels = segment.channels,
            .scale = scale.value_or(1),
            .shift_y = checked_cast<std::uint8_t>(segment.shift_y),
            .shift_x = checked_cast<std::uint8_t>(segment.shift_x),
            .is_half = is_half};
  part.is_aligned = (part.offset_bytes | part.image_bytes | part.row_bytes | part.pixel_bytes) % kVectorBytes == 0;
  return part;
}

Output Stored::output(std::size_t block_offset) const {
  return {static_cast<std::ptrdiff_t>(block_offset) + first_channel * value_bytes(),
          pixel_bytes,
          channels,
          is_half,
          pixel_bytes % (kOctet * value_bytes()) == 0,
          scale.has_value(),
          1 / scale.value_or(1)};
}

Storage::Storage(const program::Program& program, const plan::Dataflow& flow, const std::vector<bool>& is_on_gpu,
                 const Arithmetic& arithmetic)
    : buffers(program.buffers.size()), leaders(program.stages.size()) {
  const auto buffer_of = [&](std::size_t stage) {
    return program.buffers.index_of(program.stages[stage].output()->segments[0].first_row);
  };
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    const program::Buffer& buffer = program.buffers[index];
    const bool is_callers = buffer.kind == program::Buffer::Kind::input;
    const graph::Tensor* tensor = is_callers ? &program.graph.tensor(buffer.tensor) : nullptr;
    buffers[index].host_bytes = is_callers ? graph::tensor_bytes(tensor->type, tensor->shape) : buffer.row_bytes;
    buffers[index].block_bytes = buffers[index].host_bytes;
    require_addressable(buffers[index].host_bytes);
  }
  for (std::size_t stage = 0; stage < program.stages.size(); ++stage) {
    if (const conv::View* output = program.stages[stage].output())
      buffers[buffer_of(stage)] = Stored::image(*output, false);
  }
  const std::vector<Uses> uses = find_uses(program, flow, is_on_gpu, arithmetic, buffers);
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    buffers[index].block = static_cast<int>(index);
    choose_layout(buffers[index], uses[index], arithmetic);
  }

  std::iota(leaders.begin(), leaders.end(), 0);
  std::vector<std::size_t> candidates;
  for (std::size_t stage = 0; stage < program.stages.size(); ++stage) {
    const program::Conv* layer = dense_convolution_of(program.stages[stage]);
    if (layer == nullptr || arithmetic.integer_sums[stage] || !uses[buffer_of(stage)].is_free) continue;
    Stored& own = buffers[buffer_of(stage)];
    const auto leader = std::ranges::find_if(candidates, [&](std::size_t other) {
      const program::Conv& first = *dense_convolution_of(program.stages[other]);
      return buffers[buffer_of(other)].is_half == own.is_half && read_alike(first, *layer) && end_alike(first, *layer);
    });
    if (leader == candidates.end()) {
      candidates.push_back(stage);
      continue;
    }
    leaders[stage] = *leader;
    Stored& first = buffers[buffer_of(*leader)];
    own.block = first.block;
    own.first_channel = round_up(first.pixel_bytes / first.value_bytes(), kOctet);
    first.pixel_bytes = (own.first_channel + round_up(own.channels, kOctet)) * own.value_bytes();
  }
  for (Stored& stored : buffers) {
    if (stored.channels == 0) continue;
    stored.pixel_bytes = buffers[stored.block].pixel_bytes;
    stored.block_bytes = stored.pixels() * stored.pixel_bytes;
    require_addressable(stored.block_bytes);
  }
}

}  // namespace thimble::cuda
