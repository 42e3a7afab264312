// Stages that write one image with channels innermost, and can take elementwise operators into their epilogue.
#pragma once

#include <array>
#include <memory>

#include "base/function_ref.h"
#include "ops/banded/epilogue.h"
#include "ops/banded/stage.h"

namespace thimble::ops {

class StageVisitor;

class ImageStage : public Stage {
 public:
  // `output` is all of a stored image.
  ImageStage(conv::View output, const kernels::KernelSet& kernels);

  const conv::View& output() const { return output_; }
  const Epilogue& epilogue() const { return epilogue_; }
  void append(Elementwise step);

  // Makes one call of the visitor, or returns false if it has none for this kind of stage.
  virtual bool describe(StageVisitor& /*visitor*/) const { return false; }

 protected:
  void finish(conv::RowTable table, const conv::Patch& patch) const {
    epilogue_.apply(kernels_, table, output_.segments[0], patch);
  }

  // Shares out `rows` in pieces that fit a cache. `fill` writes all channels of a piece, which is then finished.
  using Fill = FunctionRef<void(conv::Cursor start, int pixels, kernels::Target out)>;
  void fill_pieces(conv::Rows rows, const Context& context, Fill fill) const;

  // Declares the only variant, by the instructions that each value takes.
  void set_only_variant(const char* algorithm, double operations);

  const kernels::KernelSet& kernels_;

 private:
  // Offered a clamp that comes first in the epilogue. True if the stage's own kernel will apply it.
  virtual bool absorb(const kernels::Clamp& /*clamp*/) { return false; }

  conv::View output_;
  Epilogue epilogue_;
};

using ImageStagePtr = std::unique_ptr<ImageStage>;

// Copies `pixels` pixels of one row of a view.
void gather_pixels(const kernels::KernelSet& kernels, conv::RowTable table, const conv::View& view, conv::Cursor start,
                   int pixels, kernels::Target out);

// There is a variant for each of `weights`, whose first is lossless. `bias` is empty or has a value for each output.
ImageStagePtr make_convolution(conv::Problem problem, std::span<const WeightSpec> weights, std::vector<float> bias,
                               const kernels::KernelSet& kernels);

// The same `taps` for every channel. The input's pixels are packed, and the window's x stride is 1.
ImageStagePtr make_row_filter(conv::Problem problem, std::vector<float> taps, const kernels::KernelSet& kernels);

struct Pooling {
  bool is_max = true;
  bool counts_padding = false;  // Whether an average divides by the padded pixels too.
  int pad_bottom = 0;
  int pad_right = 0;
};
// The input is not upsampled along x, and the filters give only the window's size.
ImageStagePtr make_pool(conv::Problem problem, Pooling pooling, const kernels::KernelSet& kernels);

// Stores a view.
ImageStagePtr make_copy(conv::View input, conv::View output, const kernels::KernelSet& kernels);

enum class Border { constant, edge, reflect };
// Pads are not negative, and a reflected one is smaller than the image.
ImageStagePtr make_pad(conv::View input, conv::View output, int top, int left, Border border, float value,
                       const kernels::KernelSet& kernels);

// Samples a view that is not upsampled along x at a position for each output row and column; neither list goes back.
// Unless `blends`, only each position's first pixel is read.
ImageStagePtr make_resample(conv::View input, conv::View output, std::vector<kernels::Between> rows,
                            std::vector<kernels::Between> columns, bool blends, const kernels::KernelSet& kernels);

// DynamicFakeQuantize in two stages, with two floats at `range_index` between them. The view is not upsampled along x.
std::unique_ptr<Stage> make_range_finder(conv::View input, int range_index, const kernels::KernelSet& kernels);
ImageStagePtr make_range_quantizer(conv::View input, int range_index, conv::View output,
                                   const kernels::KernelSet& kernels);

// From the plain tensor at `table_index`, which is NHWC if `channels_last` and NCHW otherwise.
ImageStagePtr make_from_plain(int table_index, bool channels_last, conv::View output,
                              const kernels::KernelSet& kernels);

// How 8-bit RGB becomes a network's input: sample * scale + offset, by the network's own channel order.
struct Normalisation {
  bool bgr = false;
  std::array<float, 3> scale{1, 1, 1};
  std::array<float, 3> offset{0, 0, 0};

  bool operator==(const Normalisation&) const = default;
};
// From Streams::picture, as three channels or as grey. Further images of a batch are zeros.
ImageStagePtr make_from_picture(const Normalisation& normalisation, conv::View output,
                                const kernels::KernelSet& kernels);

// Writes a view that is not upsampled along x to the plain tensor at `table_index`, whose type is float32 or uint8.
std::unique_ptr<Stage> make_to_plain(conv::View input, int table_index, bool channels_last, DataType type,
                                     const kernels::KernelSet& kernels);

// Hands the first image of a view to Streams::rows.
std::unique_ptr<Stage> make_to_rows(conv::View input, const kernels::KernelSet& kernels);

}  // namespace thimble::ops
