// Stages where images meet the rest: the run's picture, whole tensors, and the caller's sink of rows.
//
// An image has its channels innermost. Against a whole NHWC tensor, or one of a single channel, a row is therefore a
// plain copy. Against an NCHW tensor it is a transpose: the row r0 g0 b0 r1 g1 b1 is r0 r1, g0 g1 and b0 b1 in three
// planes, each height * width values from the last.
#include <cmath>

#include "cpu/stages/image_stage.h"

namespace thimble::cpu {
namespace {

// For each value, in the terms of conv::vector_ns().
constexpr double kTransposeOperations = 24;
constexpr double kPictureOperations = 48;

// BT.601's share of each colour in grey, in thousandths.
constexpr int kRedShare = 299;
constexpr int kGreenShare = 587;
constexpr int kBlueShare = 114;
constexpr int kAllShares = 1000;

// Where a pixel's first channel is in a whole tensor, and how far it is to its next channel. Both count values.
struct WholePosition {
  std::ptrdiff_t offset;
  std::ptrdiff_t channel_stride;
};

WholePosition whole_position(const conv::View& view, bool channels_last, conv::Cursor at) {
  const std::ptrdiff_t plane = std::ptrdiff_t{view.height} * view.width;
  const std::ptrdiff_t pixel = std::ptrdiff_t{at.y} * view.width + at.x;
  if (channels_last) return {(at.image * plane + pixel) * view.channels, 1};
  return {at.image * plane * view.channels + pixel, plane};
}

double transposing_ns(const kernels::KernelSet& kernels, const conv::View& view) {
  return conv::vector_ns(kernels, 1.0 * view.width * view.channels, kTransposeOperations);
}

// Whether normalising each sample and rounding it gives the same byte again, as it does in most quantised models.
bool keeps_samples(const program::FromPicture& from) {
  const conv::Element element = from.output.segments[0].element;
  const auto* rounding = from.epilogue.size() == 1 ? std::get_if<program::Apply>(&from.epilogue.front()) : nullptr;
  if (!element.is<std::uint8_t>() || from.output.channels != 3 || from.output.batch != 1 || rounding == nullptr)
    return false;
  if (rounding->function.b - rounding->function.a != UINT8_MAX) return false;
  // The level is linear in the sample, so the two ends decide. Neither may be near a tie.
  constexpr float kMostError = 0.49F;
  for (int c = 0; c < 3; ++c) {
    for (const float sample : {0.0F, float{UINT8_MAX}}) {
      const float value = sample * from.normalisation.scale[c] + from.normalisation.offset[c];
      if (!(std::abs(value / element.scale + static_cast<float>(element.zero_point) - sample) < kMostError))
        return false;
    }
  }
  return true;
}

class FromPictureStage final : public ImageStage {
 public:
  FromPictureStage(const program::FromPicture& from, const kernels::KernelSet& kernels)
      : ImageStage(from.output, from.epilogue, kernels),
        normalisation_(from.normalisation),
        keeps_samples_(keeps_samples(from)) {
    THIMBLE_CHECK(output_.channels == 1 || output_.channels == 3);
  }

  // A picture gives its rows in order, to one thread.
  std::vector<plan::Method> methods() const override {
    plan::Method method = simple_method("picture", kPictureOperations);
    method.uses_threads = false;
    return {method};
  }

  void run(conv::Rows rows, const Context& context) const override {
    RowSource* picture = context.run.picture;
    THIMBLE_CHECK(picture != nullptr && picture->width() == output_.width && picture->height() == output_.height);
    for (int row = rows.begin; row < rows.end; ++row) {
      const conv::Cursor at = conv::cursor_at(output_, row);
      const std::uint8_t* rgb = at.image == 0 ? picture->row(at.y) : nullptr;
      if (keeps_samples_) {
        kernels_.narrow->pad_rgb(rgb, output_.width, normalisation_.bgr,
                                 output_.segments[0].pixel<std::uint8_t>(context.table, at));
        continue;
      }
      fill_row(row, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
        if (rgb == nullptr) {
          std::fill_n(out.data, pixels * out.stride, 0.0F);
        } else if (output_.channels == 3) {
          kernels_.widen_rgb(rgb + 3 * start.x, pixels, normalisation_.bgr, normalisation_.scale.data(),
                             normalisation_.offset.data(), out.data);
        } else {
          widen_to_grey(rgb + 3 * start.x, pixels, out.data);
        }
      });
    }
  }

 private:
  // Rounded to a whole level, as in the 8-bit pictures that such networks are trained on.
  void widen_to_grey(const std::uint8_t* rgb, int pixels, float* out) const {
    for (int x = 0; x < pixels; ++x, rgb += 3) {
      const int grey = (kRedShare * rgb[0] + kGreenShare * rgb[1] + kBlueShare * rgb[2] + kAllShares / 2) / kAllShares;
      out[x] = static_cast<float>(grey) * normalisation_.scale[0] + normalisation_.offset[0];
    }
  }

  const program::Normalisation& normalisation_;
  const bool keeps_samples_;
};

class FromWholeStage final : public ImageStage {
 public:
  FromWholeStage(const program::FromWhole& from, const kernels::KernelSet& kernels)
      : ImageStage(from.output, from.epilogue, kernels), from_(from) {}

  std::vector<plan::Method> methods() const override { return {simple_method("reorder", kTransposeOperations)}; }

  void run(conv::Rows rows, const Context& context) const override {
    const int channels = output_.channels;
    const auto* whole = context.whole<const float>(from_.input_row);
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      const auto [offset, channel_stride] = whole_position(output_, from_.channels_last, start);
      if (channel_stride == 1 || channels == 1) {
        kernels_.unary({}, {pixels, channels}, {whole + offset, channels}, out);
      } else {
        kernels_.transpose({channels, pixels}, {whole + offset, channel_stride}, out);
      }
    });
  }

 private:
  const program::FromWhole& from_;
};

class ToWholeStage final : public Stage {
 public:
  ToWholeStage(const program::ToWhole& to, const kernels::KernelSet& kernels) : to_(to), kernels_(kernels) {
    THIMBLE_CHECK(to.input.holds<float>() && !to.input.repeats_columns());
    THIMBLE_CHECK(to.type == DataType::float32 || to.type == DataType::uint8);
  }

  std::vector<plan::Method> methods() const override { return {{"reorder", {transposing_ns(kernels_, to_.input)}}}; }

  void run(conv::Rows rows, const Context& context) const override {
    context.workers.share(rows.count(), context.expected_ns(rows), [&](int begin, int end, std::byte* /*workspace*/) {
      for (int row = begin; row < end; ++row) {
        const conv::Cursor at = conv::cursor_at(to_.input, rows.begin + row);
        to_.type == DataType::float32 ? write_floats(at, context) : write_bytes(at, context);
      }
    });
  }

 private:
  void write_floats(conv::Cursor at, const Context& context) const {
    const conv::View& input = to_.input;
    const auto [offset, channel_stride] = whole_position(input, to_.channels_last, at);
    float* to = context.whole<float>(to_.output_row) + offset;
    if (to_.channels_last || input.channels == 1) {
      return gather_pixels(kernels_, context.table, input, at, input.width, {to, input.channels});
    }
    for (const conv::Segment& segment : input.segments) {
      kernels_.transpose({input.width, segment.channels},
                         {segment.pixel<float>(context.table, at), segment.pixel_stride<float>()},
                         {to, channel_stride});
      to += segment.channels * channel_stride;
    }
  }

  // Only an 8-bit picture comes this way, so the values are whole already.
  void write_bytes(conv::Cursor at, const Context& context) const {
    const conv::View& input = to_.input;
    auto [offset, channel_stride] = whole_position(input, to_.channels_last, at);
    const std::ptrdiff_t pixel_stride = to_.channels_last ? input.channels : 1;
    for (const conv::Segment& segment : input.segments) {
      const float* from = segment.pixel<float>(context.table, at);
      std::uint8_t* to = context.whole<std::uint8_t>(to_.output_row) + offset;
      for (int x = 0; x < input.width; ++x, from += segment.pixel_stride<float>(), to += pixel_stride) {
        for (int c = 0; c < segment.channels; ++c) {
          to[c * channel_stride] = static_cast<std::uint8_t>(std::clamp(from[c], 0.0F, 255.0F));
        }
      }
      offset += segment.channels * channel_stride;
    }
  }

  const program::ToWhole& to_;
  const kernels::KernelSet& kernels_;
};

class ToSinkStage final : public Stage {
 public:
  ToSinkStage(const program::ToSink& to, const kernels::KernelSet& kernels)
      : input_(to.input), row_floats_(static_cast<std::size_t>(input_.width) * input_.channels), kernels_(kernels) {
    THIMBLE_CHECK(input_.holds<float>());
  }

  std::vector<plan::Method> methods() const override {
    return {{.name = "rows",
             .cost = {transposing_ns(kernels_, input_)},
             .workspace_bytes = row_floats_ * sizeof(float),
             .uses_threads = false}};
  }

  void run(conv::Rows rows, const Context& context) const override {
    THIMBLE_CHECK(context.run.rows != nullptr);
    auto* row = conv::Carver(context.workers.workspace).take<float>(row_floats_);
    for (int y = rows.begin; y < rows.end; ++y) {
      gather_pixels(kernels_, context.table, input_, {0, y, 0}, input_.width, {row, input_.channels});
      context.run.rows->take(y, {row, row_floats_});
    }
  }

 private:
  const conv::View& input_;
  const std::size_t row_floats_;
  const kernels::KernelSet& kernels_;
};

}  // namespace

StagePtr make_stage(const program::FromPicture& from, const Environment& environment) {
  return std::make_unique<FromPictureStage>(from, environment.kernels);
}

StagePtr make_stage(const program::FromWhole& from, const Environment& environment) {
  return std::make_unique<FromWholeStage>(from, environment.kernels);
}

StagePtr make_stage(const program::ToWhole& to, const Environment& environment) {
  return std::make_unique<ToWholeStage>(to, environment.kernels);
}

StagePtr make_stage(const program::ToSink& to, const Environment& environment) {
  return std::make_unique<ToSinkStage>(to, environment.kernels);
}

}  // namespace thimble::cpu
