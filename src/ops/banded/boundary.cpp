// Stages where banded images meet the rest: pictures, whole tensors in their plain layout, and the caller.
#include "base/arithmetic.h"
#include "ops/banded/stage_visitor.h"

namespace thimble::ops {
namespace {

constexpr double kTransposeOperations = 24;

// Where a pixel's first channel is in a plain tensor, and how far it is to its next channel.
struct PlainPosition {
  std::ptrdiff_t offset;
  std::ptrdiff_t channel_stride;
};

PlainPosition plain_position(const conv::View& view, bool channels_last, conv::Cursor at) {
  const std::ptrdiff_t plane = std::ptrdiff_t{view.height} * view.width;
  const std::ptrdiff_t pixel = std::ptrdiff_t{at.y} * view.width + at.x;
  if (channels_last) return {(at.image * plane + pixel) * view.channels, 1};
  return {at.image * plane * view.channels + pixel, plane};
}

class FromPlain final : public ImageStage {
 public:
  FromPlain(int table_index, bool channels_last, conv::View output, const kernels::KernelSet& kernels)
      : ImageStage(std::move(output), kernels), table_index_(table_index), channels_last_(channels_last) {
    reads = {Read::all_of(table_index)};
    set_only_variant("reorder", kTransposeOperations);
  }

  void run(conv::Rows rows, const Context& context) const override {
    const int channels = output().channels;
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      const PlainPosition position = plain_position(output(), channels_last_, start);
      const float* from = context.table[table_index_] + position.offset;
      if (position.channel_stride == 1 || channels == 1) {
        kernels_.unary({}, {pixels, channels}, {from, channels}, out);
      } else {
        kernels_.transpose({channels, pixels}, {from, position.channel_stride}, out);
      }
    });
  }

 private:
  const int table_index_;
  const bool channels_last_;
};

class FromPicture final : public ImageStage {
 public:
  FromPicture(const Normalisation& normalisation, conv::View output, const kernels::KernelSet& kernels)
      : ImageStage(std::move(output), kernels), normalisation_(normalisation) {
    set_only_variant("picture", 2 * kTransposeOperations);
    variants[0].uses_threads = false;
  }

  void run(conv::Rows rows, const Context& context) const override {
    const conv::View& view = output();
    for (int row = rows.begin; row < rows.end; ++row) {
      const conv::Cursor at = conv::cursor_at(view, row);
      float* out = view.segments[0].pixel(context.table, at);
      if (at.image > 0) {
        std::fill_n(out, std::ptrdiff_t{view.width} * view.channels, 0.0F);
      } else if (view.channels == 3) {
        kernels_.widen_rgb(context.streams.picture->row(at.y), view.width, normalisation_.bgr,
                           normalisation_.scale.data(), normalisation_.offset.data(), out);
      } else {
        widen_to_grey(context.streams.picture->row(at.y), out);
      }
      finish(context.table, {at, view.width, 0, view.channels});
    }
  }

  bool describe(StageVisitor& visitor) const override {
    visitor.picture(normalisation_);
    return true;
  }

 private:
  // BT.601's weights, rounded to a whole level as in the 8-bit pictures that such networks are trained on.
  void widen_to_grey(const std::uint8_t* rgb, float* out) const {
    for (int x = 0; x < output().width; ++x, rgb += 3) {
      const int grey = (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000;
      out[x] = static_cast<float>(grey) * normalisation_.scale[0] + normalisation_.offset[0];
    }
  }

  const Normalisation normalisation_;
};

class ToPlain final : public Stage {
 public:
  ToPlain(conv::View input, int table_index, bool channels_last, DataType type, const kernels::KernelSet& kernels)
      : input_(std::move(input)), channels_last_(channels_last), type_(type), kernels_(kernels) {
    batch = input_.batch;
    height = input_.height;
    read(input_);
    writes = {table_index};
    variants = {{"reorder", {conv::vector_ns(kernels, 1.0 * input_.width * input_.channels, kTransposeOperations)}}};
  }

  void run(conv::Rows rows, const Context& context) const override {
    context.workers.share(rows.count(), variants[0].cost.per_row * rows.count(), [&](int begin, int end, std::byte*) {
      for (int row = begin; row < end; ++row) write_row(conv::cursor_at(input_, rows.begin + row), context.table);
    });
  }

 private:
  void write_row(conv::Cursor at, conv::RowTable table) const {
    auto [offset, channel_stride] = plain_position(input_, channels_last_, at);
    float* plain = table[writes[0]];
    const std::ptrdiff_t pixel_stride = channels_last_ ? input_.channels : 1;
    if (type_ == DataType::float32 && (channels_last_ || input_.channels == 1)) {
      return gather_pixels(kernels_, table, input_, at, input_.width, {plain + offset, input_.channels});
    }
    for (const conv::Segment& segment : input_.segments) {
      const float* from = segment.pixel(table, at);
      if (type_ == DataType::float32) {
        kernels_.transpose({input_.width, segment.channels}, {from, segment.pixel_stride},
                           {plain + offset, channel_stride});
      } else {
        std::uint8_t* to = reinterpret_cast<std::uint8_t*>(plain) + offset;
        for (int x = 0; x < input_.width; ++x, from += segment.pixel_stride, to += pixel_stride) {
          for (int c = 0; c < segment.channels; ++c) {
            to[c * channel_stride] = static_cast<std::uint8_t>(std::clamp(from[c], 0.0F, 255.0F));
          }
        }
      }
      offset += segment.channels * channel_stride;
    }
  }

  const conv::View input_;
  const bool channels_last_;
  const DataType type_;
  const kernels::KernelSet& kernels_;
};

class ToRows final : public Stage {
 public:
  ToRows(conv::View input, const kernels::KernelSet& kernels)
      : input_(std::move(input)),
        row_floats_(static_cast<std::size_t>(input_.width) * input_.channels),
        kernels_(kernels) {
    height = input_.height;
    read(input_);
    variants = {{.algorithm = "rows",
                 .cost = {conv::vector_ns(kernels, static_cast<double>(row_floats_), kTransposeOperations)},
                 .workspace_bytes = row_floats_ * sizeof(float),
                 .uses_threads = false}};
  }

  void run(conv::Rows rows, const Context& context) const override {
    auto* row = conv::Carver(context.workers.workspace).take<float>(row_floats_);
    for (int y = rows.begin; y < rows.end; ++y) {
      gather_pixels(kernels_, context.table, input_, {0, y, 0}, input_.width, {row, input_.channels});
      context.streams.rows->take(y, {row, row_floats_});
    }
  }

 private:
  const conv::View input_;
  const std::size_t row_floats_;
  const kernels::KernelSet& kernels_;
};

}  // namespace

ImageStagePtr make_from_plain(int table_index, bool channels_last, conv::View output,
                              const kernels::KernelSet& kernels) {
  return std::make_unique<FromPlain>(table_index, channels_last, std::move(output), kernels);
}

ImageStagePtr make_from_picture(const Normalisation& normalisation, conv::View output,
                                const kernels::KernelSet& kernels) {
  return std::make_unique<FromPicture>(normalisation, std::move(output), kernels);
}

std::unique_ptr<Stage> make_to_plain(conv::View input, int table_index, bool channels_last, DataType type,
                                     const kernels::KernelSet& kernels) {
  return std::make_unique<ToPlain>(std::move(input), table_index, channels_last, type, kernels);
}

std::unique_ptr<Stage> make_to_rows(conv::View input, const kernels::KernelSet& kernels) {
  return std::make_unique<ToRows>(std::move(input), kernels);
}

}  // namespace thimble::ops
