// Softmax over channels, which needs one pixel at a time, and InstanceNormalization, which needs two passes: one stage
// adds up each channel as rows appear, and the other starts when the sums are final. Every row is held till then, but
// just once, and in the layout that the next layer reads.
#include <algorithm>
#include <cmath>

#include "cpu/stages/image_stage.h"

namespace thimble::cpu {
namespace {

// For each value, in the terms of conv::vector_ns().
constexpr double kSoftmaxOperations = 80;
constexpr double kMomentOperations = 30;
constexpr double kScaleOperations = 12;

class SoftmaxStage final : public ImageStage {
 public:
  SoftmaxStage(const program::Softmax& softmax, const kernels::KernelSet& kernels)
      : ImageStage(softmax.output, softmax.epilogue, kernels), input_(softmax.input) {
    THIMBLE_CHECK(input_.holds<float>() && input_.channels == output_.channels);
  }

  std::vector<plan::Method> methods() const override { return {simple_method("softmax", kSoftmaxOperations)}; }

  void run(conv::Rows rows, const Context& context) const override {
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      gather_pixels(kernels_, context.table, input_, start, pixels, out);
      kernels_.softmax({pixels, output_.channels}, out.data, out.data);
    });
  }

 private:
  const conv::View& input_;
};

// The parts of program::FindMoments::row_bytes().
struct Moments {
  Moments(std::byte* row, int channels)
      : sums(reinterpret_cast<double*>(row)),
        squares(sums + channels),
        factors(reinterpret_cast<float*>(squares + channels)),
        terms(factors + channels) {}

  double* sums;
  double* squares;
  float* factors;
  float* terms;
};

// One thread adds in one order, so the result does not depend on bands or threads.
class FindMomentsStage final : public Stage {
 public:
  FindMomentsStage(const program::FindMoments& find, const kernels::KernelSet& kernels)
      : find_(find), input_(find.input), kernels_(kernels) {
    THIMBLE_CHECK(input_.holds<float>() && !input_.repeats_columns() && input_.batch == 1);
  }

  std::vector<plan::Method> methods() const override {
    const double row_ns = conv::vector_ns(kernels_, 1.0 * input_.width * input_.channels, kMomentOperations);
    return {{.name = "moments", .cost = {row_ns}, .uses_threads = false}};
  }

  void run(conv::Rows rows, const Context& context) const override {
    const Moments moments(context.table[find_.moments_row], input_.channels);
    if (rows.begin == 0) std::fill_n(moments.sums, 2 * input_.channels, 0.0);
    for (int row = rows.begin; row < rows.end; ++row) {
      int first = 0;
      for (const conv::Segment& segment : input_.segments) {
        const float* pixel = segment.pixel<float>(context.table, conv::cursor_at(input_, row));
        for (int x = 0; x < input_.width; ++x, pixel += segment.pixel_stride<float>()) {
          for (int c = 0; c < segment.channels; ++c) {
            const double value = pixel[c];
            moments.sums[first + c] += value;
            moments.squares[first + c] += value * value;
          }
        }
        first += segment.channels;
      }
    }
    if (rows.end == input_.rows()) finish(moments);
  }

 private:
  void finish(const Moments& moments) const {
    const double count = 1.0 * input_.width * input_.height;
    for (int c = 0; c < input_.channels; ++c) {
      const double mean = moments.sums[c] / count;
      const double variance = std::max(moments.squares[c] / count - mean * mean, 0.0);
      const double factor = find_.scales[c] / std::sqrt(variance + find_.epsilon);
      moments.factors[c] = static_cast<float>(factor);
      moments.terms[c] = static_cast<float>(find_.offsets[c] - mean * factor);
    }
  }

  const program::FindMoments& find_;
  const conv::View& input_;
  const kernels::KernelSet& kernels_;
};

class NormaliseStage final : public ImageStage {
 public:
  NormaliseStage(const program::NormaliseByMoments& normalise, const kernels::KernelSet& kernels)
      : ImageStage(normalise.output, normalise.epilogue, kernels), normalise_(normalise) {
    THIMBLE_CHECK(normalise.input.holds<float>() && normalise.input.channels == output_.channels);
  }

  std::vector<plan::Method> methods() const override { return {simple_method("elementwise", kScaleOperations)}; }

  void run(conv::Rows rows, const Context& context) const override {
    const int channels = output_.channels;
    const Moments moments(context.table[normalise_.moments_row], channels);
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      gather_pixels(kernels_, context.table, normalise_.input, start, pixels, out);
      for (float* pixel = out.data; pixel < out.data + pixels * out.stride; pixel += out.stride) {
        for (int c = 0; c < channels; ++c) pixel[c] = pixel[c] * moments.factors[c] + moments.terms[c];
      }
    });
  }

 private:
  const program::NormaliseByMoments& normalise_;
};

}  // namespace

StagePtr make_stage(const program::Softmax& softmax, const Environment& environment) {
  return std::make_unique<SoftmaxStage>(softmax, environment.kernels);
}

StagePtr make_stage(const program::FindMoments& find, const Environment& environment) {
  return std::make_unique<FindMomentsStage>(find, environment.kernels);
}

StagePtr make_stage(const program::NormaliseByMoments& normalise, const Environment& environment) {
  return std::make_unique<NormaliseStage>(normalise, environment.kernels);
}

}  // namespace thimble::cpu
