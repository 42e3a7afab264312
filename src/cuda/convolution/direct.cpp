#include "cuda/convolution/direct.h"

#include <climits>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "cuda/plan/storage.h"

namespace thimble::cuda {
namespace {

bool is_aligned(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer) % kVectorBytes == 0; }

// Kernels count from the arena's start, which here is wherever the convolution's input is.
std::ptrdiff_t distance(const void* from, const void* to) {
  return static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from));
}

}  // namespace

bool DirectConvolution::supports(const convlib::Geometry& g) {
  const double input_bytes = 4.0 * g.batch * g.height * g.width * round_up(g.channels, 4);
  const double weight_bytes = 4.0 * g.depth * round_up(g.filters, kGroupChannels);
  return std::max({input_bytes, weight_bytes, 4.0 * g.pixels * g.filters}) <= INT_MAX &&
         std::max({g.kernel_height, g.kernel_width, g.pad_top, g.pad_left}) <= Run::kMostReach &&
         sizeof(float) * g.channels <= Run::kMostPixelBytes;
}

DirectConvolution::DirectConvolution(const convlib::Geometry& geometry, bool uses_halves)
    : geometry_(geometry),
      uses_halves_(uses_halves),
      input_(conv::View::whole(0, geometry.batch, geometry.height, geometry.width, geometry.channels)),
      output_(conv::View::whole(0, geometry.batch, geometry.out_height, geometry.out_width, geometry.filters)),
      block_{uses_halves ? WeightBlock::Layout::dense_halves : WeightBlock::Layout::dense_floats,
             {{.filters = {geometry.filters, geometry.channels, geometry.kernel_height, geometry.kernel_width}}},
             runs_for(true).terms} {}

std::size_t DirectConvolution::workspace_bytes() const {
  return uses_halves_ ? Stored::image(input_, true).block_bytes : 0;
}

double DirectConvolution::multiply_adds() const {
  return 1.0 * geometry_.pixels * round_up(geometry_.filters, kGroupChannels) *
         static_cast<double>(block_.terms.size());
}

Part DirectConvolution::part_of_input(bool is_half, bool reads_vectors) const {
  Part part = Stored::image(input_, is_half).part(input_.segments[0], 0, 0);
  part.is_aligned = part.is_aligned && reads_vectors;
  return part;
}

DenseRuns DirectConvolution::runs_for(bool reads_vectors) const {
  const convlib::Geometry& g = geometry_;
  return {{{part_of_input(uses_halves_, reads_vectors)}, g.batch, g.height, g.width},
          {g.kernel_height, g.stride_y, 1, g.pad_top},
          {g.kernel_width, g.stride_x, 1, g.pad_left},
          g.out_height,
          g.out_width};
}

void DirectConvolution::load(Device& device, const float* weights, std::span<const float> bias) {
  if (uses_halves_ && !device.traits().has_tensor_cores) fail("the {} has no tensor cores", device.traits().name);
  const std::vector<std::byte> packed = pack(block_, [&](const WeightBlock::Source& source) {
    return std::vector(weights, weights + source.filters.outputs * source.filters.floats_each());
  });
  Tables tables;
  std::vector<float> all_bias(bias.begin(), bias.end());
  all_bias.resize(geometry_.filters);
  const std::ptrdiff_t bias_offset = tables.add_octets(all_bias);
  for (const bool reads_vectors : {false, true}) {
    const DenseRuns dense = runs_for(reads_vectors);
    Convolve& layer = reads_vectors ? aligned_layer_ : unaligned_layer_;
    layer = dense.layer;
    layer.runs = tables.add<Run>(dense.runs);
    layer.bias = bias_offset;
  }
  device_ = &device;
  weights_ = allocate(device, packed.size());
  tables_ = allocate(device, tables.bytes().size());
  mailbox_ = allocate_shared(device, sizeof(Mailbox));
  take_overflow();
  device.upload(weights_.get(), packed.data(), packed.size());
  device.upload(tables_.get(), tables.bytes().data(), tables.bytes().size());
  complete(device, "store the weights");
}

Sample DirectConvolution::rounding(const float* input, std::byte* workspace) const {
  const convlib::Geometry& g = geometry_;
  Sample kernel{{Stored::image(input_, true).output(0), g.batch, g.height, g.width, divide_up(g.channels, kOctet)},
                {.first = part_of_input(false, is_aligned(input)), .height = g.height, .width = g.width}};
  kernel.input.first.offset_bytes = distance(workspace, input);
  return kernel;
}

void DirectConvolution::queue(const float* input, float* output, std::byte* workspace) {
  THIMBLE_CHECK(device_ != nullptr && (!uses_halves_ || is_aligned(workspace)));
  std::byte* arena = uses_halves_ ? workspace : reinterpret_cast<std::byte*>(const_cast<float*>(input));
  Launch launch{{arena, 0, tables_.get(), weights_.get(), reinterpret_cast<Mailbox*>(mailbox_.get())}};
  if (uses_halves_) device_->launch(rounding(input, workspace), launch);
  Convolve layer = is_aligned(arena) ? aligned_layer_ : unaligned_layer_;
  layer.output = Stored::image(output_, false).output(0);
  layer.output.offset_bytes = distance(arena, output);
  layer.output.takes_octets = layer.output.takes_octets && is_aligned(output);
  launch.tile = tile_for(layer, 1, device_->traits().multiprocessors);
  device_->launch(layer, launch);
}

bool DirectConvolution::take_overflow() {
  return std::exchange(reinterpret_cast<Mailbox*>(mailbox_.get())->has_overflowed, 0) != 0;
}

}  // namespace thimble::cuda
