// Convolution in one to three axes, written directly from its definition: it is the oracle for src/conv.
// ConvTranspose, which src/conv lacks, also has a quick form here.
#include <algorithm>

#include "base/arithmetic.h"
#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/loop.h"
#include "ops/matrix.h"
#include "ops/window_rule.h"

namespace thimble::ops {
namespace {

struct Geometry {
  explicit Geometry(const Call& call) {
    const Shape& input = call.input().shape;
    const Shape& weights = call.input(1).shape;
    const bool transposed = call.op == Op::ConvTranspose;
    window =
        transposed ? resolve_transposed_window(call.node, input, weights) : resolve_window(call.node, input, &weights);
    batch = input[0];
    groups = call.node.integer("group", 1);
    if (groups < 1 || groups > kMaxElements || weights[0] % groups != 0 || weights[0] * weights[1] == 0 ||
        input[1] != (transposed ? weights[0] : weights[1] * groups)) {
      fail("weights of {} in {} groups do not suit an input of {}", weights.to_string(), groups, input.to_string());
    }
    group_inputs = input[1] / groups;
    group_outputs = transposed ? weights[1] : weights[0] / groups;
  }

  std::int64_t channels() const { return groups * group_outputs; }
  // Output planes are numbered through the whole batch, and so are the input planes that each one reads.
  std::int64_t first_input_plane(std::int64_t plane) const { return plane / group_outputs * group_inputs; }

  Window window;
  std::int64_t batch;
  std::int64_t groups;
  std::int64_t group_inputs;
  std::int64_t group_outputs;
};

// Calls `body` for each row of positions that one tap pairs up. `dense` is where the row starts in the plane that the
// window steps over one by one (a convolution's output), and `strided` in the plane where it moves by the stride.
using RowBody = FunctionRef<void(std::int64_t dense, std::int64_t strided, std::int64_t count)>;

void for_each_row_of_tap(const Window& window, bool transposed, std::int64_t tap, RowBody body) {
  std::array<std::int64_t, Window::kAxes> origin{};
  std::array<std::int64_t, Window::kAxes> dense{};
  std::array<std::int64_t, Window::kAxes> strided{};
  std::array<Span, Window::kAxes> spans;
  for (int i = Window::kAxes - 1; i >= 0; --i) {
    const WindowAxis& axis = window.axes[i];
    origin[i] = tap % axis.kernel * axis.dilation - axis.pad_begin;
    tap /= axis.kernel;
    dense[i] = transposed ? axis.input : axis.output;
    strided[i] = transposed ? axis.output : axis.input;
    spans[i] = steps_inside(origin[i], axis.stride, dense[i], strided[i]);
    if (spans[i].begin == spans[i].end) return;
  }
  const auto at = [&](int i, std::int64_t position) { return origin[i] + position * window.axes[i].stride; };
  for (std::int64_t z = spans[0].begin; z < spans[0].end; ++z) {
    for (std::int64_t y = spans[1].begin; y < spans[1].end; ++y) {
      body((z * dense[1] + y) * dense[2] + spans[2].begin,
           (at(0, z) * strided[1] + at(1, y)) * strided[2] + at(2, spans[2].begin), spans[2].end - spans[2].begin);
    }
  }
}

// Adds to one output plane.
void convolve_plane(const Geometry& geometry, std::int64_t plane, const float* input, const float* weights,
                    float* out) {
  const Window& window = geometry.window;
  const std::int64_t taps = window.tap_count();
  const std::int64_t plane_size = window.input_count();
  input += geometry.first_input_plane(plane) * plane_size;
  weights += plane % geometry.channels() * geometry.group_inputs * taps;
  for (std::int64_t tap = 0; tap < taps; ++tap) {
    for_each_row_of_tap(window, false, tap, [&](std::int64_t to, std::int64_t from, std::int64_t count) {
      for (std::int64_t channel = 0; channel < geometry.group_inputs; ++channel) {
        add_scaled_row(out + to, input + channel * plane_size + from, window.axes[2].stride,
                       weights[channel * taps + tap], count);
      }
    });
  }
}

// `row` has room for one input row.
void convolve_transposed_plane(const Call& call, const Geometry& geometry, std::int64_t plane, float* row, float* out) {
  const Window& window = geometry.window;
  const std::int64_t taps = window.tap_count();
  const std::int64_t plane_size = window.input_count();
  const std::int64_t weights_per_input = geometry.group_outputs * taps;
  const float* input = floats_of(call.input()) + geometry.first_input_plane(plane) * plane_size;
  const float* weights = floats_of(call.input(1)) + plane % geometry.group_outputs * taps +
                         geometry.first_input_plane(plane % geometry.channels()) * weights_per_input;
  for (std::int64_t tap = 0; tap < taps; ++tap) {
    for_each_row_of_tap(window, true, tap, [&](std::int64_t from, std::int64_t to, std::int64_t count) {
      std::fill_n(row, count, 0.0F);
      for (std::int64_t channel = 0; channel < geometry.group_inputs; ++channel) {
        add_scaled_row(row, input + channel * plane_size + from, 1, weights[channel * weights_per_input + tap], count);
      }
      add_row_spaced(out + to, window.axes[2].stride, row, count);
    });
  }
}

// ConvTranspose as a matrix product. For a few output channels at a time, each input row is multiplied by all of their
// taps, and the products are added where the taps reach.
class TransposedBlocks {
 public:
  TransposedBlocks(const Call& call, const Geometry& geometry)
      : call_(call),
        geometry_(geometry),
        taps_(geometry.window.tap_count()),
        width_(geometry.window.axes[2].input),
        channels_(std::clamp<std::int64_t>(kRowsPerProduct / taps_, 1, geometry.group_outputs)),
        blocks_per_group_(divide_up(geometry.group_outputs, channels_)) {}

  std::int64_t count() const { return geometry_.batch * geometry_.groups * blocks_per_group_; }
  std::size_t scratch_bytes() const {
    const std::int64_t depth = geometry_.group_inputs;
    return (channels_ * taps_ * (depth + width_) + depth * columns_per_pass(*call_.simd)) * sizeof(float);
  }

  void add_block(std::int64_t block, float* scratch) const {
    const std::int64_t group = block / blocks_per_group_;
    const std::int64_t first = block % blocks_per_group_ * channels_;
    const std::int64_t rows = std::min(channels_, geometry_.group_outputs - first) * taps_;
    const std::int64_t depth = geometry_.group_inputs;
    const std::int64_t weights_per_input = geometry_.group_outputs * taps_;
    const float* weights =
        floats_of(call_.input(1)) + group % geometry_.groups * depth * weights_per_input + first * taps_;
    call_.simd->transpose({static_cast<int>(depth), static_cast<int>(rows)}, {weights, weights_per_input},
                          {scratch, depth});

    const Window& window = geometry_.window;
    float* products = scratch + rows * depth;
    float* out = floats_of(call_.output()) + (group * geometry_.group_outputs + first) * window.output_count();
    for (std::int64_t row = 0; row < window.input_count() / width_; ++row) {
      const float* input = floats_of(call_.input()) + group * depth * window.input_count() + row * width_;
      for (std::int64_t x = 0, pass = columns_per_pass(*call_.simd); x < width_; x += pass) {
        const RightMatrix pixels{input + x, depth,      std::min(pass, width_ - x), window.input_count(),
                                 1,         call_.simd, products + rows * width_};
        pixels.pack();
        pixels.multiply(rows, {scratch, depth}, {products + x, width_});
      }
      for (std::int64_t tap = 0; tap < taps_; ++tap) spread(row, tap, rows / taps_, products, out);
    }
  }

 private:
  static constexpr std::int64_t kRowsPerProduct = 48;

  void spread(std::int64_t row, std::int64_t tap, std::int64_t channels, const float* products, float* out) const {
    const auto& [deep, down, across] = geometry_.window.axes;
    const auto reach = [](const WindowAxis& axis, std::int64_t position, std::int64_t k) {
      return position * axis.stride + k % axis.kernel * axis.dilation - axis.pad_begin;
    };
    const std::int64_t z = reach(deep, row / down.input, tap / across.kernel / down.kernel);
    const std::int64_t y = reach(down, row % down.input, tap / across.kernel);
    if (z < 0 || z >= deep.output || y < 0 || y >= down.output) return;
    const std::int64_t origin = reach(across, 0, tap);
    const Span span = steps_inside(origin, across.stride, width_, across.output);
    if (span.begin == span.end) return;
    out += (z * down.output + y) * across.output + origin + span.begin * across.stride;
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      add_row_spaced(out + channel * geometry_.window.output_count(), across.stride,
                     products + (channel * taps_ + tap) * width_ + span.begin, span.end - span.begin);
    }
  }

  const Call& call_;
  const Geometry& geometry_;
  std::int64_t taps_;
  std::int64_t width_;
  std::int64_t channels_;
  std::int64_t blocks_per_group_;
};

void infer_convolution(Call& call) {
  for (const std::size_t index : {0, 1, 2}) call.require_type(index, DataType::float32);
  const Geometry geometry(call);
  if (call.has_input(2) && count_of(call.input(2)) != geometry.channels()) {
    fail("it has {} biases for {} output channels", count_of(call.input(2)), geometry.channels());
  }
  call.set_output(DataType::float32, geometry.window.output_shape(geometry.batch, geometry.channels()));
  if (call.op != Op::ConvTranspose) return;
  call.scratch.bytes_per_thread = call.simd != nullptr ? TransposedBlocks(call, geometry).scratch_bytes()
                                                       : geometry.window.axes[2].input * sizeof(float);
}

void run_convolution(const Call& call) {
  const Geometry geometry(call);
  const std::int64_t plane_size = geometry.window.output_count();
  const std::int64_t cost = plane_size * geometry.group_inputs;
  const auto make_planes = [&](std::int64_t begin, std::int64_t end, int thread) {
    for (std::int64_t plane = begin; plane < end; ++plane) {
      float* out = floats_of(call.output()) + plane * plane_size;
      std::fill_n(out, plane_size, call.has_input(2) ? floats_of(call.input(2))[plane % geometry.channels()] : 0.0F);
      if (call.op == Op::Conv) {
        convolve_plane(geometry, plane, floats_of(call.input()), floats_of(call.input(1)), out);
      } else if (call.simd == nullptr) {
        convolve_transposed_plane(call, geometry, plane, call.thread_scratch<float>(thread), out);
      }
    }
  };
  parallel_for(call.pool(), geometry.batch * geometry.channels(), cost, make_planes);
  if (call.op == Op::Conv || call.simd == nullptr) return;
  const TransposedBlocks blocks(call, geometry);
  parallel_for(call.pool(), blocks.count(), cost, [&](std::int64_t begin, std::int64_t end, int thread) {
    for (std::int64_t block = begin; block < end; ++block) blocks.add_block(block, call.thread_scratch<float>(thread));
  });
}

}  // namespace

Definition define_convolution(Op op) { return {infer_convolution, run_convolution, op == Op::ConvTranspose}; }

}  // namespace thimble::ops
