// Functions of one or two values, and reductions, over blocks of pixels.
//
// The function is chosen once for a call, outside the loops, and each case compiles a loop of its own around an inlined
// lambda. A block whose pixels lie end to end is treated as one long pixel: 80 pixels of 3 channels are then 15 full
// vectors of 16 lanes, not 80 partial ones. Every value is loaded before its result is stored, so a target may be a
// source. Broadcasting needs no code: a stride of 0 repeats a pixel, and `one_channel` a value.

template <class Apply>
HWY_INLINE void map_block(Block block, Source in, Target out, const Apply& apply) {
  std::ptrdiff_t length = block.channels;
  if (in.stride == length && out.stride == length) {
    length *= block.pixels;
    block.pixels = 1;
  }
  for (int p = 0; p < block.pixels; ++p, in.data += in.stride, out.data += out.stride) {
    for_each_vector(length, [&](std::ptrdiff_t i, auto lanes)
                                THIMBLE_LAMBDA { lanes.store(apply(lanes.load(in.data + i)), out.data + i); });
  }
}

void unary(const Unary& unary, Block block, Source in, Target out) {
  THIMBLE_DEBUG_CHECK(!in.one_channel);
  THIMBLE_DEBUG_CHECK(unary.function != Function::look_up || (unary.table != nullptr && unary.a <= unary.b));
  const float a = unary.a;
  const float b = unary.b;
  const float scale = unary.scale;
  const float* table = unary.table;
  const auto map = [&](const auto& apply) THIMBLE_LAMBDA { map_block(block, in, out, apply); };
  switch (unary.function) {
    case Function::copy:
      return map([](Vector x) THIMBLE_LAMBDA { return x; });
    case Function::affine:
      return map([=](Vector x) THIMBLE_LAMBDA { return hn::MulAdd(x, splat(a), splat(b)); });
    case Function::clamp:
      return map([=](Vector x) THIMBLE_LAMBDA { return between(x, a, b); });
    case Function::leaky_relu:
      return map([=](Vector x) THIMBLE_LAMBDA { return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(x, splat(a)), x); });
    case Function::hard_sigmoid:
      return map([=](Vector x) THIMBLE_LAMBDA { return between(hn::MulAdd(x, splat(a), splat(b)), 0, 1); });
    case Function::hard_swish:
      return map([](Vector x) THIMBLE_LAMBDA { return hn::Mul(x, between(polynomial(x, 0.5F, 1.0F / 6), 0, 1)); });
    case Function::sigmoid:
      return map([](Vector x) THIMBLE_LAMBDA { return times_sigmoid(splat(1), x); });
    case Function::silu:
      return map([](Vector x) THIMBLE_LAMBDA { return times_sigmoid(x, x); });
    case Function::exp:
      return map([](Vector x) THIMBLE_LAMBDA { return exp(x); });
    case Function::tanh:
      return map([](Vector x) THIMBLE_LAMBDA { return tanh(x); });
    case Function::erf:
      return map([](Vector x) THIMBLE_LAMBDA { return erf(x); });
    case Function::gelu:
      return map([](Vector x) THIMBLE_LAMBDA { return gelu(x); });
    case Function::gelu_tanh:
      return map([](Vector x) THIMBLE_LAMBDA { return gelu_tanh(x); });
    case Function::quantize:
      return map([=](Vector x) THIMBLE_LAMBDA { return hn::Mul(quantized_level(x, scale, a, b), splat(scale)); });
    case Function::look_up:
      return map([=](Vector x) THIMBLE_LAMBDA {
        const Vector index = hn::Sub(quantized_level(x, scale, a, b), splat(a));
        return hn::GatherIndex(Floats(), table, hn::ConvertTo(Integers(), index));
      });
  }
}

template <class Apply>
HWY_INLINE void zip_blocks(Block block, Source left, Source right, Target out, const Apply& apply) {
  std::ptrdiff_t length = block.channels;
  const auto is_flat = [&](const Source& source) { return source.stride == (source.one_channel ? 0 : length); };
  if (is_flat(left) && is_flat(right) && out.stride == length) {
    length *= block.pixels;
    block.pixels = 1;
  }
  for (int p = 0; p < block.pixels; ++p, left.data += left.stride, right.data += right.stride, out.data += out.stride) {
    for_each_vector(length, [&](std::ptrdiff_t i, auto lanes) THIMBLE_LAMBDA {
      const Vector x = left.one_channel ? splat(*left.data) : lanes.load(left.data + i);
      const Vector y = right.one_channel ? splat(*right.data) : lanes.load(right.data + i);
      lanes.store(apply(x, y), out.data + i);
    });
  }
}

void binary(Binary binary, Block block, Source left, Source right, Target out) {
  const auto zip = [&](const auto& apply) THIMBLE_LAMBDA { zip_blocks(block, left, right, out, apply); };
  switch (binary) {
    case Binary::add:
      return zip([](Vector x, Vector y) THIMBLE_LAMBDA { return hn::Add(x, y); });
    case Binary::subtract:
      return zip([](Vector x, Vector y) THIMBLE_LAMBDA { return hn::Sub(x, y); });
    case Binary::multiply:
      return zip([](Vector x, Vector y) THIMBLE_LAMBDA { return hn::Mul(x, y); });
    case Binary::divide:
      return zip([](Vector x, Vector y) THIMBLE_LAMBDA { return hn::Div(x, y); });
    case Binary::minimum:
      return zip([](Vector x, Vector y) THIMBLE_LAMBDA { return hn::Min(x, y); });
    case Binary::maximum:
      return zip([](Vector x, Vector y) THIMBLE_LAMBDA { return hn::Max(x, y); });
    case Binary::prelu:
      return zip([](Vector x, Vector y)
                     THIMBLE_LAMBDA { return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(x, y), x); });
  }
}

void largest(Block block, Source in, float* out) {
  THIMBLE_DEBUG_CHECK(block.channels >= 1 && !in.one_channel);
  for (int p = 0; p < block.pixels; ++p, in.data += in.stride) {
    Vector most = splat(in.data[0]);
    int c = 0;
    for (; c + kLanes <= block.channels; c += kLanes) most = hn::Max(most, Whole().load(in.data + c));
    float result = hn::GetLane(hn::MaxOfLanes(Floats(), most));
    for (; c < block.channels; ++c) result = in.data[c] > result ? in.data[c] : result;
    out[p] = result;
  }
}

void widen_range(Block block, Source in, float* least, float* most) {
  THIMBLE_DEBUG_CHECK(!in.one_channel);
  Vector low = splat(*least);
  Vector high = splat(*most);
  for (int p = 0; p < block.pixels; ++p, in.data += in.stride) {
    int c = 0;
    for (; c + kLanes <= block.channels; c += kLanes) {
      low = hn::Min(Whole().load(in.data + c), low);
      high = hn::Max(Whole().load(in.data + c), high);
    }
    for (; c < block.channels; ++c) {
      low = hn::Min(splat(in.data[c]), low);
      high = hn::Max(splat(in.data[c]), high);
    }
  }
  *least = hn::GetLane(hn::MinOfLanes(Floats(), low));
  *most = hn::GetLane(hn::MaxOfLanes(Floats(), high));
}

// sum(c * exp(in[c] - peak)) / sum(exp(in[c] - peak)), where taking off the largest logit keeps exp() finite. Lanes
// past the last channel are given the lowest float, so they weigh nothing.
void softmax_mean(Block block, const float* in, float* out) {
  THIMBLE_DEBUG_CHECK(block.channels >= 1);
  const Vector first_indices = hn::Iota(Floats(), 0);
  const Vector count = splat(static_cast<float>(block.channels));
  for (int p = 0; p < block.pixels; ++p, in += block.channels) {
    const auto for_each_logit = [&](const auto& body) THIMBLE_LAMBDA {
      for_each_vector(block.channels, [&](std::ptrdiff_t c, auto lanes) THIMBLE_LAMBDA {
        const Vector indices = hn::Add(first_indices, splat(static_cast<float>(c)));
        body(hn::IfThenElse(hn::Lt(indices, count), lanes.load(in + c), splat(std::numeric_limits<float>::lowest())),
             indices);
      });
    };
    Vector peak = splat(in[0]);
    for_each_logit([&](Vector logits, Vector /*indices*/) THIMBLE_LAMBDA { peak = hn::Max(peak, logits); });
    peak = hn::MaxOfLanes(Floats(), peak);
    Vector total = splat(0);
    Vector moment = splat(0);
    for_each_logit([&](Vector logits, Vector indices) THIMBLE_LAMBDA {
      const Vector weights = exp2_plus(hn::Mul(hn::Sub(logits, peak), splat(kLog2E)), 0);
      total = hn::Add(total, weights);
      moment = hn::MulAdd(weights, indices, moment);
    });
    out[p] = hn::GetLane(hn::SumOfLanes(Floats(), moment)) / hn::GetLane(hn::SumOfLanes(Floats(), total));
  }
}
