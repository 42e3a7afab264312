// Pooling over a sliding window.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/loop.h"
#include "ops/window_rule.h"

namespace thimble::ops {
namespace {

// The taps of one window that fall on the input.
class Taps {
 public:
  Taps(const Window& window, std::int64_t position) : window_(window) {
    for (int i = Window::kAxes - 1; i >= 0; --i) {
      const WindowAxis& axis = window.axes[i];
      const std::int64_t start = position % axis.output * axis.stride;
      position /= axis.output;
      origin_[i] = start - axis.pad_begin;
      spans_[i] = steps_inside(origin_[i], axis.dilation, axis.kernel, axis.input);
      count_ *= static_cast<double>(spans_[i].end - spans_[i].begin);
      const Span padded = steps_inside(start, axis.dilation, axis.kernel, axis.pad_begin + axis.input + axis.pad_end);
      count_with_padding_ *= static_cast<double>(padded.end);
    }
  }

  double count(bool with_padding) const { return with_padding ? count_with_padding_ : count_; }

  // Passes each tap's position in the plane.
  template <class Body>
  void for_each(Body body) const {
    for_each_row([&](std::int64_t row) {
      for (std::int64_t x = spans_[2].begin; x < spans_[2].end; ++x) body(row + at(2, x));
    });
  }

  // Passes the start of each row that has taps.
  template <class Body>
  void for_each_row(Body body) const {
    for (std::int64_t z = spans_[0].begin; z < spans_[0].end; ++z) {
      for (std::int64_t y = spans_[1].begin; y < spans_[1].end; ++y) {
        body((at(0, z) * window_.axes[1].input + at(1, y)) * window_.axes[2].input);
      }
    }
  }

 private:
  std::int64_t at(int axis, std::int64_t tap) const { return origin_[axis] + tap * window_.axes[axis].dilation; }

  const Window& window_;
  std::array<std::int64_t, Window::kAxes> origin_{};
  std::array<Span, Window::kAxes> spans_;
  double count_ = 1;
  double count_with_padding_ = 1;
};

std::int64_t to_column_major(const Window& window, std::int64_t position) {
  std::int64_t result = 0;
  for (int i = Window::kAxes - 1; i >= 0; --i) {
    result = result * window.axes[i].input + position % window.axes[i].input;
    position /= window.axes[i].input;
  }
  return result;
}

struct Settings {
  explicit Settings(const Call& call)
      : window(resolve_window(call.node, call.input().shape, nullptr)),
        counts_padding(call.flag("count_include_pad")),
        column_major(call.flag("storage_order")),
        power(static_cast<double>(call.node.integer("p", 2))) {}

  Window window;
  bool counts_padding;
  bool column_major;
  double power;
};

void pool_most(const Call& call, const Settings& settings, const Taps& taps, std::int64_t plane, std::int64_t to) {
  double most = -std::numeric_limits<double>::infinity();
  std::int64_t place = -1;
  taps.for_each([&](std::int64_t position) {
    const double value = real_at(call.inputs[0], plane + position);
    if (value > most || place < 0) {
      most = value;
      place = position;
    }
  });
  set_real(call.output(), to, most);
  if (!call.has_output(1)) return;
  set_integer(call.output(1), to, plane + (settings.column_major ? to_column_major(settings.window, place) : place));
}

// The same for a row of float32 outputs from `to` on. Each tap in turn passes over many windows, which vectorises.
void pool_most_in_row(const Call& call, const Settings& settings, const Taps& taps, std::int64_t plane,
                      std::int64_t to) {
  constexpr std::int64_t kRun = 256;
  const WindowAxis& axis = settings.window.axes[2];
  for (std::int64_t first = 0; first < axis.output; first += kRun, to += kRun) {
    const std::int64_t count = std::min(kRun, axis.output - first);
    float* most = floats_of(call.output()) + to;
    std::array<std::int32_t, kRun> places;
    std::fill_n(most, count, -std::numeric_limits<float>::infinity());
    std::fill_n(places.begin(), count, -1);
    // The taps that reach the input from any of these windows.
    const std::int64_t left = first * axis.stride - axis.pad_begin;
    const std::int64_t travel = (count - 1) * axis.stride;
    const Span reaching = steps_inside(left + travel, axis.dilation, axis.kernel, axis.input + travel);
    taps.for_each_row([&](std::int64_t row) {
      for (std::int64_t tap = reaching.begin; tap < reaching.end; ++tap) {
        const std::int64_t origin = left + tap * axis.dilation;
        const auto [begin, end] = steps_inside(origin, axis.stride, count, axis.input);
        if (begin >= end) continue;
        keep_greater_row(most + begin, &places[begin], floats_of(call.input()) + plane,
                         static_cast<std::int32_t>(row + origin + begin * axis.stride), axis.stride,
                         static_cast<std::int32_t>(end - begin));
      }
    });
    if (!call.has_output(1)) continue;
    auto* indices = static_cast<std::int64_t*>(call.output(1).data) + to;
    for (std::int64_t i = 0; i < count; ++i)
      indices[i] = plane + (settings.column_major ? to_column_major(settings.window, places[i]) : places[i]);
  }
}

void pool_sum(const Call& call, const Settings& settings, const Taps& taps, std::int64_t plane, std::int64_t to) {
  const bool is_mean = call.op == Op::AveragePool;
  double sum = 0;
  taps.for_each([&](std::int64_t position) {
    const double value = real_at(call.inputs[0], plane + position);
    sum += is_mean ? value : std::pow(std::abs(value), settings.power);
  });
  set_real(call.output(), to, is_mean ? sum / taps.count(settings.counts_padding) : std::pow(sum, 1 / settings.power));
}

void infer_pool(Call& call) {
  if (call.op != Op::MaxPool) call.require_real(0);
  const Shape& input = call.input().shape;
  const Shape shape = Settings(call).window.output_shape(input[0], input[1]);
  call.set_output(call.input().type, shape);
  call.set_output(DataType::int64, shape, 1);
}

void run_pool(const Call& call) {
  const Settings settings(call);
  const std::int64_t input_size = settings.window.input_count();
  const std::int64_t output_size = settings.window.output_count();
  const bool goes_by_rows = call.op == Op::MaxPool && call.simd != nullptr && call.input().type == DataType::float32;
  const auto pool = goes_by_rows ? pool_most_in_row : call.op == Op::MaxPool ? pool_most : pool_sum;
  const std::int64_t step = goes_by_rows ? settings.window.axes[2].output : 1;
  parallel_for(call.pool(), count_of(call.output()) / step, 24 + 8 * step,
               [&](std::int64_t begin, std::int64_t end, int) {
                 for (std::int64_t to = begin * step; to < end * step; to += step) {
                   pool(call, settings, Taps(settings.window, to % output_size), to / output_size * input_size, to);
                 }
               });
}

}  // namespace

Definition define_pool(Op op) { return {infer_pool, run_pool, op == Op::MaxPool}; }

}  // namespace thimble::ops
