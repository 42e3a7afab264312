// Stages that move pixels from one image to another. Each output row comes from at most two input rows, and is made in
// pieces that the epilogue then finishes. For an input row a b c:
//
//   Copy                                   a b c
//   Pad by 2 on each side, constant 0      0 0 a b c 0 0
//                          edge            a a a b c c c
//                          reflect         c b a b c b a
//   Resample to 5 columns, corners kept    a (a+b)/2 b (b+c)/2 c
#include "base/arithmetic.h"
#include "conv/pixels.h"
#include "cpu/stages/image_stage.h"

namespace thimble::cpu {
namespace {

// For each value, in the terms of conv::vector_ns().
constexpr double kCopyOperations = 6;
constexpr double kResampleOperations = 12;

class CopyStage final : public ImageStage {
 public:
  CopyStage(const program::Copy& copy, const kernels::KernelSet& kernels)
      : ImageStage(copy.output, copy.epilogue, kernels), input_(copy.input) {
    THIMBLE_CHECK(input_.channels == output_.channels);
    THIMBLE_CHECK(input_.rows() == output_.rows() && input_.width == output_.width);
  }

  std::vector<plan::Method> methods() const override { return {simple_method("elementwise", kCopyOperations)}; }

  void run(conv::Rows rows, const Context& context) const override {
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      gather_pixels(kernels_, context.table, input_, start, pixels, out);
    });
  }

 private:
  const conv::View& input_;
};

class PadStage final : public ImageStage {
 public:
  PadStage(const program::Pad& pad, const kernels::KernelSet& kernels)
      : ImageStage(pad.output, pad.epilogue, kernels), pad_(pad) {
    const int bottom = output_.height - pad.input.height - pad.top;
    const int right = output_.width - pad.input.width - pad.left;
    THIMBLE_CHECK(pad.input.channels == output_.channels);
    THIMBLE_CHECK(std::min({pad.top, pad.left, bottom, right}) >= 0);
    THIMBLE_CHECK(pad.border != program::Border::reflect ||
                  (std::max(pad.top, bottom) < pad.input.height && std::max(pad.left, right) < pad.input.width));
  }

  std::vector<plan::Method> methods() const override { return {simple_method("pad", kCopyOperations)}; }

  void run(conv::Rows rows, const Context& context) const override {
    const conv::View& input = pad_.input;
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      const int y = pad_.source_of(start.y - pad_.top, input.height);
      for (int x = start.x - pad_.left, end = x + pixels; x < end;) {
        // The inside is one run, and the border goes pixel by pixel.
        const int count = x >= 0 && x < input.width ? std::min(end, input.width) - x : 1;
        const int from = pad_.source_of(x, input.width);
        if (y >= 0 && from >= 0) {
          gather_pixels(kernels_, context.table, input, {start.image, y, from}, count, out);
        } else {
          std::fill_n(out.data, count * out.stride, pad_.value);
        }
        out.data += count * out.stride;
        x += count;
      }
    });
  }

 private:
  const program::Pad& pad_;
};

class ResampleStage final : public ImageStage {
 public:
  ResampleStage(const program::Resample& resample, const kernels::KernelSet& kernels)
      : ImageStage(resample.output, resample.epilogue, kernels), resample_(resample) {
    const conv::View& input = resample.input;
    THIMBLE_CHECK(input.holds<float>() && !input.repeats_columns() && input.channels == output_.channels);
    THIMBLE_CHECK(std::ssize(resample.rows) == output_.height && std::ssize(resample.columns) == output_.width);
    THIMBLE_CHECK(resample.rows.back().second < input.height && resample.columns.back().second < input.width);
  }

  std::vector<plan::Method> methods() const override { return {simple_method("resample", kResampleOperations)}; }

  void run(conv::Rows rows, const Context& context) const override {
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      const kernels::Between row = resample_.rows[start.y];
      const kernels::Between* columns = resample_.columns.data() + start.x;
      for (const conv::Segment& segment : resample_.input.segments) {
        const kernels::Source upper{segment.row<float>(context.table, start.image, row.first),
                                    segment.pixel_stride<float>()};
        if (resample_.blends) {
          kernels_.interpolate({pixels, segment.channels}, upper,
                               segment.row<float>(context.table, start.image, row.second), row.fraction, columns, out);
        } else {
          for (int i = 0; i < pixels; ++i) {
            std::copy_n(upper.data + columns[i].first * upper.stride, segment.channels, out.data + i * out.stride);
          }
        }
        out.data += segment.channels;
      }
    });
  }

 private:
  const program::Resample& resample_;
};

class DepthToSpaceStage final : public ImageStage {
 public:
  DepthToSpaceStage(const program::DepthToSpace& spread, const kernels::KernelSet& kernels)
      : ImageStage(spread.output, spread.epilogue, kernels), input_(spread.input), block_(spread.block) {
    THIMBLE_CHECK(!input_.repeats_columns() && input_.channels == block_ * block_ * output_.channels);
    THIMBLE_CHECK(input_.height * block_ == output_.height && input_.width * block_ == output_.width);
  }

  std::vector<plan::Method> methods() const override { return {simple_method("reorder", kCopyOperations)}; }

  void run(conv::Rows rows, const Context& context) const override {
    fill_pieces(rows, context, [&](conv::Cursor start, int pixels, kernels::Target out) {
      // Every block_-th pixel of the row comes from the same channels of the next input pixel.
      for (int i = 0; i < std::min(block_, pixels); ++i) {
        const int x = start.x + i;
        const int first = (start.y % block_ * block_ + x % block_) * output_.channels;
        conv::for_each_segment(input_, first, first + output_.channels, [&](const conv::Segment& part, int begin) {
          conv::copy_as_floats(kernels_, part, context.table, {start.image, start.y / block_, x / block_},
                               divide_up(pixels - i, block_),
                               {out.data + i * out.stride + (begin - first), block_ * out.stride});
        });
      }
    });
  }

 private:
  const conv::View& input_;
  const int block_;
};

class PickChannelsStage final : public ImageStage {
 public:
  PickChannelsStage(const program::PickChannels& pick, const kernels::KernelSet& kernels)
      : ImageStage(pick.output, pick.epilogue, kernels),
        pick_(pick),
        run_pixels_(divide_up(kRunFloats, pick.input.channels)) {
    THIMBLE_CHECK(pick.input.rows() == output_.rows() && pick.input.width == output_.width);
    THIMBLE_CHECK(std::ssize(pick.sources) == output_.channels);
    THIMBLE_CHECK(std::ranges::min(pick.sources) >= 0 && std::ranges::max(pick.sources) < pick.input.channels);
  }

  std::vector<plan::Method> methods() const override {
    plan::Method method = simple_method("reorder", 2 * kCopyOperations);
    method.workspace_bytes += round_up(sizeof(float) * run_pixels_ * pick_.input.channels, conv::kCacheLineBytes);
    return {method};
  }

  // The input is usually a Concat, so a few of its pixels at a time are first gathered into one piece.
  void run(conv::Rows rows, const Context& context) const override {
    const int channels = pick_.input.channels;
    fill_pieces_with_room(rows, context,
                          [&](conv::Cursor start, int pixels, kernels::Target out, std::byte* workspace) {
                            auto* gathered = reinterpret_cast<float*>(workspace);
                            for (int done = 0; done < pixels; done += run_pixels_) {
                              const int count = std::min(run_pixels_, pixels - done);
                              gather_pixels(kernels_, context.table, pick_.input,
                                            {start.image, start.y, start.x + done}, count, {gathered, channels});
                              kernels_.pick_channels({count, output_.channels}, {gathered, channels}, channels,
                                                     pick_.sources.data(), {out.data + done * out.stride, out.stride});
                            }
                          });
  }

 private:
  static constexpr int kRunFloats = 4096;

  const program::PickChannels& pick_;
  const int run_pixels_;
};

}  // namespace

StagePtr make_stage(const program::PickChannels& pick, const Environment& environment) {
  return std::make_unique<PickChannelsStage>(pick, environment.kernels);
}

StagePtr make_stage(const program::DepthToSpace& spread, const Environment& environment) {
  return std::make_unique<DepthToSpaceStage>(spread, environment.kernels);
}

StagePtr make_stage(const program::Copy& copy, const Environment& environment) {
  return std::make_unique<CopyStage>(copy, environment.kernels);
}

StagePtr make_stage(const program::Pad& pad, const Environment& environment) {
  return std::make_unique<PadStage>(pad, environment.kernels);
}

StagePtr make_stage(const program::Resample& resample, const Environment& environment) {
  return std::make_unique<ResampleStage>(resample, environment.kernels);
}

}  // namespace thimble::cpu
