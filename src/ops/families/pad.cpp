// Pad. Negative amounts crop, and what is left is then padded.
#include <algorithm>
#include <cstring>

#include "ops/families/families.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

enum class Mode { constant, reflect, edge, wrap };

constexpr std::int64_t kOutside = -1;

struct PaddedAxis {
  std::int64_t cropped = 0;  // From the input's front.
  std::int64_t kept = 0;
  std::int64_t before = 0;

  std::int64_t source_of(Mode mode, std::int64_t position) const {
    std::int64_t i = position - before;
    if (i >= 0 && i < kept) return cropped + i;
    if (mode == Mode::constant) return kOutside;
    if (mode == Mode::edge || kept == 1) return cropped + (i < 0 ? 0 : kept - 1);
    const std::int64_t period = mode == Mode::wrap ? kept : 2 * (kept - 1);
    i = (i % period + period) % period;
    return cropped + (i < kept ? i : period - i);
  }
};

struct Padding {
  explicit Padding(const Call& call)
      : mode(static_cast<Mode>(choice(call.node, "mode", "constant reflect edge wrap"))), shape(call.input().shape) {
    for (int axis = 0; axis < shape.rank(); ++axis) axes[axis].kept = shape[axis];
    const Shape named = call.has_input(3) ? resolve_axes(integer_list(call.input(3)), shape.rank()) : Shape();
    const int count = call.has_input(3) ? named.rank() : shape.rank();
    if (count_of(call.input(1)) != 2 * count) fail("it has {} pads, and needs {}", count_of(call.input(1)), 2 * count);
    for (int i = 0; i < count; ++i) {
      pad(call, call.has_input(3) ? static_cast<int>(named[i]) : i, integer_at(call.input(1), i),
          integer_at(call.input(1), count + i));
    }
  }

  void pad(const Call& call, int axis, std::int64_t before, std::int64_t after) {
    for (const std::int64_t amount : {before, after}) {
      if (amount < -kMaxElements || amount > kMaxElements) fail("a pad of {} is out of range", amount);
    }
    const std::int64_t extent = shape[axis] + before + after;
    PaddedAxis& own = axes[axis];
    own.cropped = std::max<std::int64_t>(-before, 0);
    own.kept = std::max<std::int64_t>(shape[axis] - own.cropped + std::min<std::int64_t>(after, 0), 0);
    own.before = std::clamp<std::int64_t>(before, 0, std::max<std::int64_t>(extent, 0));
    if (own.kept == 0 && extent > 0 && mode != Mode::constant) fail("an empty axis can be padded only with a constant");
    shape[axis] = call.bounded ? std::max<std::int64_t>(extent, 0) : extent;
  }

  Mode mode;
  Shape shape;
  std::array<PaddedAxis, Shape::kMaxRank> axes;
};

void infer_pad(Call& call) {
  call.require_rank(0, 1);
  call.require_integers(1);
  if (call.has_input(2) && count_of(call.input(2)) != 0) call.require_one_element(2);
  call.set_output(call.input().type, Padding(call).shape);
}

void pad_row(const Call& call, const Padding& padding, const TensorRef& filler, std::int64_t row) {
  const TensorRef& in = call.input();
  const TensorRef& out = call.output();
  const int last = out.shape.rank() - 1;
  const std::int64_t width = out.shape[last];
  std::int64_t start = 0;
  std::int64_t rest = row;
  for (std::int64_t stride = in.shape[last], axis = last - 1; axis >= 0 && start != kOutside; --axis) {
    const std::int64_t extent = out.shape[static_cast<int>(axis)];
    const std::int64_t source = padding.axes[axis].source_of(padding.mode, rest % extent);
    start = source == kOutside ? kOutside : start + source * stride;
    rest /= extent;
    stride *= in.shape[static_cast<int>(axis)];
  }
  const PaddedAxis& columns = padding.axes[last];
  for (std::int64_t x = 0; x < width; ++x) {
    const std::int64_t source = start == kOutside ? kOutside : columns.source_of(padding.mode, x);
    if (source == kOutside) {
      copy_element(out, row * width + x, filler, 0);
    } else if (x == columns.before) {
      std::memcpy(address_of(out, row * width + x), address_of(in, start + source),
                  columns.kept * graph::element_bytes(out.type));
      x += columns.kept - 1;
    } else {
      copy_element(out, row * width + x, in, start + source);
    }
  }
}

void run_pad(const Call& call) {
  const Padding padding(call);
  float zero = 0;
  const bool has_value = call.has_input(2) && count_of(call.input(2)) != 0;
  const TensorRef filler = has_value ? call.input(2) : TensorRef{DataType::float32, {}, &zero};
  const std::int64_t width = padding.shape[padding.shape.rank() - 1];
  parallel_for(call.pool(), count_of(call.output()) / width, width, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t row = begin; row < end; ++row) pad_row(call, padding, filler, row);
  });
}

}  // namespace

Definition define_pad(Op /*op*/) { return {infer_pad, run_pad, true, operand(3), operand(1)}; }

}  // namespace thimble::ops
