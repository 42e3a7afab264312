#include "conv/sliding_window.h"

#include "base/arithmetic.h"

namespace thimble::conv {
namespace {

// For the cost model: loading and combining each tap, and starting and storing a value.
constexpr double kOperationsPerTap = 2;
constexpr double kOperationsPerOutput = 6;

class Depthwise final : public Algorithm {
 public:
  Depthwise(const Problem& problem, const kernels::KernelSet& kernels) : window_(problem, kernels, kernels.depthwise) {}

  const char* name() const override { return "depthwise"; }
  Layout layout() const override { return Layout::depthwise; }
  std::size_t workspace_bytes() const override { return window_.workspace_bytes(); }
  Cost cost() const override { return window_.cost(); }
  void run(Rows rows, const Operands& operands, const Workers& workers) const override {
    window_.run(rows, operands, workers);
  }

 private:
  SlidingWindow window_;
};

}  // namespace

Rows taps_inside(Axis axis, int taps, int output, int extent) {
  const int first = output * axis.stride - axis.pad;
  const int begin = std::min(divide_up(std::max(-first, 0), axis.dilation), taps);
  return {begin, std::clamp(divide_up(std::max(extent - first, 0), axis.dilation), begin, taps)};
}

SlidingWindow::SlidingWindow(const Problem& problem, const kernels::KernelSet& kernels, Kernel kernel)
    : problem_(problem), kernels_(kernels), kernel_(kernel) {
  THIMBLE_CHECK(problem.input.holds<float>() && !problem.input.repeats_columns());
  THIMBLE_CHECK(problem.output.holds<float>() && problem.output.is_strided());
  THIMBLE_CHECK(problem.input.channels == problem.output.channels);
}

std::size_t SlidingWindow::workspace_bytes() const {
  Carver carver;
  carver.take<const float*>(problem_.filters.height);
  return carver.bytes();
}

Cost SlidingWindow::cost() const {
  const double values = 1.0 * problem_.output.width * round_up(problem_.output.channels, kernels_.lanes);
  return {vector_ns(kernels_, values, kOperationsPerTap * problem_.filters.taps() + kOperationsPerOutput), 0};
}

void SlidingWindow::run_row(Cursor at, int first_channel, int end_channel, const Operands& operands,
                            const float** inputs) const {
  const View& input = problem_.input;
  const Segment& target = problem_.output.segments[0];
  const Rows taps = taps_inside(problem_.y, problem_.filters.height, at.y, input.height);
  for_each_segment(input, first_channel, end_channel, [&](const Segment& segment, int begin) {
    for (int tap = taps.begin; tap < taps.end; ++tap) {
      const int y = at.y * problem_.y.stride - problem_.y.pad + tap * problem_.y.dilation;
      inputs[tap - taps.begin] = segment.row<float>(operands.table, at.image, y);
    }
    const std::ptrdiff_t weight_offset = std::ptrdiff_t{taps.begin} * problem_.filters.width * input.channels + begin;
    kernel_({.rows = inputs,
             .row_count = taps.count(),
             .pixel_stride = segment.pixel_stride<float>(),
             .input_width = input.width,
             .kernel_width = problem_.filters.width,
             .stride = problem_.x.stride,
             .dilation = problem_.x.dilation,
             .pad_left = problem_.x.pad,
             .output_width = problem_.output.width,
             .channels = segment.channels,
             .weights = operands.weights != nullptr ? operands.weights + weight_offset : nullptr,
             .bias = operands.bias != nullptr ? operands.bias + begin : nullptr,
             .weight_stride = input.channels,
             .output = {target.pixel<float>(operands.table, at) + begin, target.pixel_stride<float>()},
             .clamp = operands.clamp});
  });
  operands.finish({at, problem_.output.width, first_channel, end_channel - first_channel});
}

void SlidingWindow::run(Rows rows, const Operands& operands, const Workers& workers) const {
  THIMBLE_DEBUG_CHECK(rows.begin >= 0 && rows.begin < rows.end && rows.end <= problem_.output.rows());
  const int channels = problem_.output.channels;
  // With fewer rows than threads, threads share out the channels instead.
  const int part_channels =
      round_up(divide_up(channels, divide_up(workers.pool.threads(), rows.count())), kernels::kPanel);
  const int parts = divide_up(channels, part_channels);
  workers.share(rows.count() * parts, cost().per_row * rows.count(), [&](int begin, int end, std::byte* workspace) {
    const float** inputs = Carver(workspace).take<const float*>(problem_.filters.height);
    for (int unit = begin; unit < end; ++unit) {
      const int first = unit % parts * part_channels;
      run_row(cursor_at(problem_.output, rows.begin + unit / parts), first, std::min(first + part_channels, channels),
              operands, inputs);
    }
  });
}

std::unique_ptr<Algorithm> make_depthwise(const Problem& problem, const kernels::KernelSet& kernels) {
  THIMBLE_CHECK(problem.filters.is_depthwise() && problem.filters.outputs == problem.output.channels);
  return std::make_unique<Depthwise>(problem, kernels);
}

}  // namespace thimble::conv
