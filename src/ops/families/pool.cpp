// Pooling over a sliding window.
#include <cmath>
#include <limits>

#include "ops/families/families.h"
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
    for (std::int64_t z = spans_[0].begin; z < spans_[0].end; ++z) {
      for (std::int64_t y = spans_[1].begin; y < spans_[1].end; ++y) {
        const std::int64_t row = (at(0, z) * window_.axes[1].input + at(1, y)) * window_.axes[2].input;
        for (std::int64_t x = spans_[2].begin; x < spans_[2].end; ++x) body(row + at(2, x));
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
  const auto pool = call.op == Op::MaxPool ? pool_most : pool_sum;
  parallel_for(call.pool(), count_of(call.output()), 32, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t to = begin; to < end; ++to) {
      pool(call, settings, Taps(settings.window, to % output_size), to / output_size * input_size, to);
    }
  });
}

}  // namespace

Definition define_pool(Op /*op*/) { return {infer_pool, run_pool}; }

}  // namespace thimble::ops
