// A stage's elementwise steps (program/epilogue.h), as a table that a thread walks with its octet in registers.
#pragma once

#include "cuda/kernels/images.h"
#include "kernels/kernel_set.h"

namespace thimble::cuda {

// Those of ops::UnaryFunction that networks have, beyond kernels::Function.
enum class General : std::uint8_t { abs, elu, log, mish, reciprocal, softplus, sqrt, square };

THIMBLE_DEVICE float hard_swish(float x) { return x * clamped(x * (1.0F / 6) + 0.5F, 0.0F, 1.0F); }

THIMBLE_DEVICE float combine(kernels::Binary operation, float left, float right) {
  using kernels::Binary;
  // clang-format off
  switch (operation) {
    case Binary::add: return left + right;
    case Binary::subtract: return left - right;
    case Binary::multiply: return left * right;
    case Binary::divide: return left / right;
    case Binary::minimum: return least(left, right);
    case Binary::maximum: return most(left, right);
    case Binary::prelu: return left < 0 ? left * right : left;
  }
  // clang-format on
  return left;
}

struct Step {
  enum class Kind : std::uint8_t { function, general, with_constant, with_constants, with_image, with_plane };

  THIMBLE_DEVICE void apply(const Memory& memory, Pixel at, int first_channel, Octet& octet) const {
    if (kind == Kind::function) return apply_function(memory, octet);
    if (kind == Kind::general) return apply_general(octet);
    Octet other;
    if (kind == Kind::with_constants) {
      other = load_floats(memory.table<float>(table) + first_channel);
    } else if (kind == Kind::with_image) {
      other = image.octet(memory, at, first_channel);
    } else {
      const float value = kind == Kind::with_plane ? image.value(memory, at, 0) : a;
      each(other = {}, [&](float) { return value; });
    }
    THIMBLE_UNROLL
    for (int i = 0; i < kOctet; ++i) {
      const float own = octet.value[i];
      octet.value[i] = combine(operation, is_reversed ? other.value[i] : own, is_reversed ? own : other.value[i]);
    }
  }

  template <class Function>
  THIMBLE_DEVICE static void each(Octet& octet, Function function) {
    THIMBLE_UNROLL
    for (float& value : octet.value) value = function(value);
  }

  THIMBLE_DEVICE void apply_function(const Memory& memory, Octet& octet) const {
    using kernels::Function;
    // fmaxf() takes a NaN to the lowest level, so no table is read out of bounds.
    const auto level_of = [&](float x) { return fminf(fmaxf(rintf(x / scale), a), b); };
    const auto by_tanh = [](float x) { return x * quick_sigmoid(1.59576912F * (x + 0.044715F * x * x * x)); };
    const auto looked_up = [&](float x) { return memory.table<float>(table)[static_cast<int>(level_of(x) - a)]; };
    // clang-format off
    switch (function) {
      case Function::copy: return;
      case Function::affine: return each(octet, [&](float x) { return a * x + b; });
      case Function::clamp: return each(octet, [&](float x) { return clamped(x, a, b); });
      case Function::leaky_relu: return each(octet, [&](float x) { return x < 0 ? a * x : x; });
      case Function::hard_sigmoid: return each(octet, [&](float x) { return clamped(a * x + b, 0.0F, 1.0F); });
      case Function::hard_swish: return each(octet, [](float x) { return hard_swish(x); });
      case Function::sigmoid: return each(octet, [](float x) { return quick_sigmoid(x); });
      case Function::silu: return each(octet, [](float x) { return x * quick_sigmoid(x); });
      case Function::exp: return each(octet, [](float x) { return expf(x); });
      case Function::tanh: return each(octet, [](float x) { return tanhf(x); });
      case Function::erf: return each(octet, [](float x) { return erff(x); });
      case Function::gelu: return each(octet, [](float x) { return x / 2 * (1 + erff(x * 0.70710678F)); });
      case Function::gelu_tanh: return each(octet, by_tanh);
      case Function::quantize: return each(octet, [&](float x) { return level_of(x) * scale; });
      case Function::look_up: return each(octet, looked_up);
    }
    // clang-format on
  }

  THIMBLE_DEVICE void apply_general(Octet& octet) const {
    const auto softplus = [](float x) { return fmaxf(x, 0) + log1pf(expf(-fabsf(x))); };
    // clang-format off
    switch (general) {
      case General::abs: return each(octet, [](float x) { return fabsf(x); });
      case General::elu: return each(octet, [&](float x) { return b * (x < 0 ? a * expm1f(x) : x); });
      case General::log: return each(octet, [](float x) { return logf(x); });
      case General::mish: return each(octet, [&](float x) { return x * tanhf(softplus(x)); });
      case General::square: return each(octet, [](float x) { return x * x; });
      case General::reciprocal: return each(octet, [](float x) { return 1 / x; });
      case General::softplus: return each(octet, softplus);
      case General::sqrt: return each(octet, [](float x) { return sqrtf(x); });
    }
    // clang-format on
  }

  Kind kind = Kind::function;
  kernels::Function function = kernels::Function::copy;
  General general = General::abs;
  kernels::Binary operation = kernels::Binary::add;
  bool is_reversed = false;
  float a = 0;  // As in kernels::Unary; the constant; or ELU's alpha, with its gain in `b`.
  float b = 0;
  float scale = 1;
  std::ptrdiff_t table = 0;  // Of a look-up, or the constants in whole octets.
  View image;
};

// What a kernel with an index for each octet of an image writes, and what it does to that octet first.
struct Target {
  struct Place : Pixel {
    int pixel;  // Numbered through.
    int first_channel;
  };

  int indices() const { return images * height.size() * width.size() * octets.size(); }

  THIMBLE_DEVICE Place place_of(int index) const {
    const int octet = octets.take(index);
    const int pixel = index;
    const int x = width.take(index);
    const int y = height.take(index);
    return {{index, y, x}, pixel, kOctet * octet};
  }

  THIMBLE_DEVICE void finish(const Memory& memory, const Place& at, Octet octet) const {
    THIMBLE_DO_NOT_UNROLL
    for (int i = 0; i < step_count; ++i) memory.table<Step>(steps)[i].apply(memory, at, at.first_channel, octet);
    output.store(memory, at.pixel, at.first_channel, octet);
  }

  Output output;
  int images = 1;
  Extent height;
  Extent width;
  Extent octets;
  std::ptrdiff_t steps = 0;  // In the tables.
  int step_count = 0;
};

}  // namespace thimble::cuda
