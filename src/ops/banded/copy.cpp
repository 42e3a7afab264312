// Stages that move pixels from one image to another.
#include "ops/banded/stage_visitor.h"

namespace thimble::ops {
namespace {

constexpr double kCopyOperations = 6;

class Copy final : public ImageStage {
 public:
  Copy(conv::View input, conv::View output, const kernels::KernelSet& kernels)
      : ImageStage(std::move(output), kernels), input_(std::move(input)) {
    read(input_);
    set_only_variant("elementwise", kCopyOperations);
  }

  void run(conv::Rows rows, const Context& context) const override {
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      gather_pixels(kernels_, context.table, input_, start, pixels, out);
    });
  }

  bool describe(StageVisitor& visitor) const override {
    visitor.copy(input_);
    return true;
  }

 private:
  const conv::View input_;
};

class Pad final : public ImageStage {
 public:
  Pad(conv::View input, conv::View output, int top, int left, Border border, float value,
      const kernels::KernelSet& kernels)
      : ImageStage(std::move(output), kernels),
        input_(std::move(input)),
        top_(top),
        left_(left),
        border_(border),
        value_(value) {
    // The first reflected row is `top` rows into the image, and the last one as far from its end.
    const int above = border == Border::reflect ? 2 * (height - input_.height - top) : 0;
    const int below = border == Border::reflect ? 2 * top : 0;
    read(input_, {.pad = top + above}, above + 1 + below);
    set_only_variant("pad", kCopyOperations);
  }

  void run(conv::Rows rows, const Context& context) const override {
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      const int y = source_of(start.y - top_, input_.height);
      for (int x = start.x - left_, end = x + pixels; x < end;) {
        const int count = x >= 0 && x < input_.width ? std::min(end, input_.width) - x : 1;
        const int from = source_of(x, input_.width);
        if (y >= 0 && from >= 0) {
          gather_pixels(kernels_, context.table, input_, {start.image, y, from}, count, out);
        } else {
          std::fill_n(out.data, count * out.stride, value_);
        }
        out.data += count * out.stride;
        x += count;
      }
    });
  }

  bool describe(StageVisitor& visitor) const override {
    visitor.pad(input_, top_, left_, border_, value_);
    return true;
  }

 private:
  // -1 for the constant.
  int source_of(int position, int extent) const {
    const int nearest = std::clamp(position, 0, extent - 1);
    if (nearest == position || border_ == Border::edge) return nearest;
    return border_ == Border::reflect ? 2 * nearest - position : -1;
  }

  const conv::View input_;
  const int top_;
  const int left_;
  const Border border_;
  const float value_;
};

class Resample final : public ImageStage {
 public:
  Resample(conv::View input, conv::View output, std::vector<kernels::Between> rows,
           std::vector<kernels::Between> columns, bool blends, const kernels::KernelSet& kernels)
      : ImageStage(std::move(output), kernels),
        input_(std::move(input)),
        rows_(std::move(rows)),
        columns_(std::move(columns)),
        blends_(blends) {
    read(input_);
    for (Read& each : reads) each.sources = rows_.data();
    set_only_variant("resample", 2 * kCopyOperations);
  }

  void run(conv::Rows rows, const Context& context) const override {
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      const kernels::Between row = rows_[start.y];
      const kernels::Between* columns = columns_.data() + start.x;
      for (const conv::Segment& segment : input_.segments) {
        const float* upper = segment.row(context.table, start.image, row.first);
        if (blends_) {
          kernels_.interpolate({pixels, segment.channels}, {upper, segment.pixel_stride},
                               segment.row(context.table, start.image, row.second), row.fraction, columns, out);
        } else {
          for (int i = 0; i < pixels; ++i) {
            std::copy_n(upper + columns[i].first * segment.pixel_stride, segment.channels, out.data + i * out.stride);
          }
        }
        out.data += segment.channels;
      }
    });
  }

  bool describe(StageVisitor& visitor) const override {
    visitor.resample(input_, rows_, columns_);
    return true;
  }

 private:
  const conv::View input_;
  const std::vector<kernels::Between> rows_;
  const std::vector<kernels::Between> columns_;
  const bool blends_;
};

}  // namespace

ImageStagePtr make_resample(conv::View input, conv::View output, std::vector<kernels::Between> rows,
                            std::vector<kernels::Between> columns, bool blends, const kernels::KernelSet& kernels) {
  return std::make_unique<Resample>(std::move(input), std::move(output), std::move(rows), std::move(columns), blends,
                                    kernels);
}

ImageStagePtr make_copy(conv::View input, conv::View output, const kernels::KernelSet& kernels) {
  return std::make_unique<Copy>(std::move(input), std::move(output), kernels);
}

ImageStagePtr make_pad(conv::View input, conv::View output, int top, int left, Border border, float value,
                       const kernels::KernelSet& kernels) {
  return std::make_unique<Pad>(std::move(input), std::move(output), top, left, border, value, kernels);
}

}  // namespace thimble::ops
