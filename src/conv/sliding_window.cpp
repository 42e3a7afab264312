#include "conv/sliding_window.h"

#include <utility>

#include "base/arithmetic.h"
#include "conv/pixels.h"

namespace thimble::conv {
namespace {

// For the cost model: loading and combining each tap, and starting and storing a value.
constexpr double kOperationsPerTap = 2;
constexpr double kOperationsPerWindow = 6;
constexpr double kOperationsPerWidenedWeight = 5;

// A part's ring and its row of output stay in the first-level cache, if a single panel's do.
constexpr std::size_t kUsualStagedBytes = 24 * 1024;
constexpr std::size_t kMostRingBytes = 256 * 1024;
// Each task fills a ring of its own.
constexpr int kLeastRingTaskRows = 4;

int reach_of(const Problem& problem) { return (problem.filters.height - 1) * problem.y.dilation + 1; }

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
  const View& input = problem.input;
  const View& output = problem.output;
  THIMBLE_CHECK(!input.repeats_columns() && output.is_strided() && output.channels % input.channels == 0);
  if (const int multiplier = output.channels / input.channels; multiplier > 1) {
    THIMBLE_CHECK(input.holds<float>() && input.is_strided());
    ring_rows_ = std::min(reach_of(problem), input.height);
    sources_.resize(output.channels);
    for (int c = 0; c < output.channels; ++c) sources_[c] = c / multiplier;
  } else if (!input.holds<float>()) {
    THIMBLE_CHECK(can_widen_rows(problem));
    ring_rows_ = reach_of(problem);
  }
  const std::size_t pixels =
      static_cast<std::size_t>(ring_rows_) * input.width + (output.holds<float>() ? 0 : output.width);
  if (pixels == 0) return;
  const auto panels = static_cast<int>(kUsualStagedBytes / (pixels * kernels::kPanel * sizeof(float)));
  staged_channels_ = std::min(std::max(panels, 1) * kernels::kPanel, round_up(output.channels, kernels::kPanel));
}

bool SlidingWindow::can_widen_rows(const Problem& problem) {
  return 1.0 * reach_of(problem) * problem.input.width * kernels::kPanel * sizeof(float) <= kMostRingBytes;
}

SlidingWindow::Workspace SlidingWindow::carve(Carver& carver) const {
  const auto channels = static_cast<std::size_t>(staged_channels_);
  return {carver.take<const float*>(problem_.filters.height),
          carver.take<float>(channels * ring_rows_ * problem_.input.width), carver.take<int>(ring_rows_),
          problem_.output.holds<float>() ? nullptr : carver.take<float>(channels * problem_.output.width)};
}

std::size_t SlidingWindow::workspace_bytes() const {
  Carver carver;
  carve(carver);
  return carver.bytes();
}

Cost SlidingWindow::cost() const {
  const double values = 1.0 * problem_.output.width * round_up(problem_.output.channels, kernels_.lanes);
  const double widening_ns =
      ring_rows_ > 0 ? vector_ns(kernels_, values * problem_.x.stride, kOperationsPerWidenedWeight) : 0;
  return {vector_ns(kernels_, values, kOperationsPerTap * problem_.filters.taps() + kOperationsPerWindow) +
              widening_ns * problem_.y.stride,
          widening_ns * std::max(ring_rows_ - problem_.y.stride, 0)};
}

const float* SlidingWindow::widened_row(RowTable table, Cursor at, Rows channels, const Workspace& workspace) const {
  const View& input = problem_.input;
  const int slot = at.y % ring_rows_;
  float* row = workspace.ring + std::ptrdiff_t{slot} * input.width * channels.count();
  const int wanted = at.image * input.height + at.y;
  if (std::exchange(workspace.ring_rows[slot], wanted) == wanted) return row;
  if (!sources_.empty()) {
    const Segment& segment = input.segments[0];
    kernels_.pick_channels({input.width, channels.count()},
                           {segment.pixel<float>(table, at), segment.pixel_stride<float>()}, input.channels,
                           &sources_[channels.begin], {row, channels.count()});
    return row;
  }
  for_each_segment(input, channels.begin, channels.end, [&](const Segment& segment, int begin) {
    copy_as_floats(kernels_, segment, table, at, input.width, {row + (begin - channels.begin), channels.count()});
  });
  return row;
}

void SlidingWindow::run_row(Cursor at, Rows channels, const Operands& operands, const Workspace& workspace) const {
  const View& input = problem_.input;
  const Segment& target = problem_.output.segments[0];
  const kernels::Target staged{workspace.staging, channels.count()};
  const kernels::Target out =
      staged.data != nullptr
          ? staged
          : kernels::Target{target.pixel<float>(operands.table, at) + channels.begin, target.pixel_stride<float>()};
  const Rows taps = taps_inside(problem_.y, problem_.filters.height, at.y, input.height);
  const int outputs = problem_.output.channels;
  const auto* weights = static_cast<const float*>(operands.weights);

  // For `count` channels from `begin` on, whose row y is at row_at(y).
  const auto slide = [&](int begin, int count, std::ptrdiff_t pixel_stride, const auto& row_at) {
    for (int tap = taps.begin; tap < taps.end; ++tap) {
      workspace.inputs[tap - taps.begin] =
          row_at(at.y * problem_.y.stride - problem_.y.pad + tap * problem_.y.dilation);
    }
    const std::ptrdiff_t weight_offset = std::ptrdiff_t{taps.begin} * problem_.filters.width * outputs + begin;
    kernel_({.rows = workspace.inputs,
             .row_count = taps.count(),
             .pixel_stride = pixel_stride,
             .input_width = input.width,
             .kernel_width = problem_.filters.width,
             .stride = problem_.x.stride,
             .dilation = problem_.x.dilation,
             .pad_left = problem_.x.pad,
             .output_width = problem_.output.width,
             .channels = count,
             .weights = weights != nullptr ? weights + weight_offset : nullptr,
             .bias = operands.bias != nullptr ? operands.bias + begin : nullptr,
             .weight_stride = outputs,
             .output = {out.data + (begin - channels.begin), out.stride},
             .clamp = operands.clamp});
  };
  if (ring_rows_ > 0) {
    slide(channels.begin, channels.count(), channels.count(),
          [&](int y) { return widened_row(operands.table, {at.image, y, 0}, channels, workspace); });
  } else {
    for_each_segment(input, channels.begin, channels.end, [&](const Segment& segment, int begin) {
      slide(begin, segment.channels, segment.pixel_stride<float>(),
            [&](int y) { return segment.row<float>(operands.table, at.image, y); });
    });
  }
  operands.finish({at, problem_.output.width, channels.begin, channels.count(), staged});
}

void SlidingWindow::run(Rows rows, const Operands& operands, const Workers& workers) const {
  THIMBLE_DEBUG_CHECK(rows.begin >= 0 && rows.begin < rows.end && rows.end <= problem_.output.rows());
  const int channels = problem_.output.channels;
  // With fewer rows than threads, threads share out the channels instead.
  int part_channels = round_up(divide_up(channels, divide_up(workers.pool.threads(), rows.count())), kernels::kPanel);
  if (staged_channels_ > 0) part_channels = std::min(part_channels, staged_channels_);
  const int parts = divide_up(channels, part_channels);
  // A ring serves one part, so then a task goes down the rows of a part before it turns to the next.
  const bool goes_down = ring_rows_ > 0;
  const auto run_units = [&](int begin, int end, std::byte* memory) {
    Carver carver(memory);
    const Workspace workspace = carve(carver);
    for (int unit = begin; unit < end; ++unit) {
      const int row = goes_down ? unit % rows.count() : unit / parts;
      const int first = (goes_down ? unit / rows.count() : unit % parts) * part_channels;
      if (unit == begin || row == 0) std::fill_n(workspace.ring_rows, ring_rows_, -1);
      run_row(cursor_at(problem_.output, rows.begin + row), {first, std::min(first + part_channels, channels)},
              operands, workspace);
    }
  };
  workers.share(rows.count() * parts, cost().per_row * rows.count(), run_units, goes_down ? kLeastRingTaskRows : 1);
}

std::unique_ptr<Algorithm> make_depthwise(const Problem& problem, const kernels::KernelSet& kernels) {
  THIMBLE_CHECK(problem.filters.inputs == 1 && problem.filters.outputs == problem.output.channels);
  return std::make_unique<Depthwise>(problem, kernels);
}

}  // namespace thimble::conv
