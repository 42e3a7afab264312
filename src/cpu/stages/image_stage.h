// What the stages that write an image have in common: the epilogue, and for the simple ones a way to share out a band.
#pragma once

#include "base/function_ref.h"
#include "cpu/stage.h"
#include "cpu/stages/epilogue.h"

namespace thimble::cpu {

class ImageStage : public Stage {
 protected:
  // `output` is all of a stored image, of any type.
  ImageStage(const conv::View& output, std::span<const program::Elementwise> epilogue,
             const kernels::KernelSet& kernels, std::optional<kernels::Scaling> scaling = std::nullopt);

  // `method` with the epilogue's time added.
  plan::Method with_epilogue(plan::Method method) const;
  // The same for a method that takes `operations` for each value of the output, in the terms of conv::vector_ns(),
  // and works in pieces.
  plan::Method simple_method(const char* name, double operations) const;

  kernels::Target values_of(conv::RowTable table, const conv::Patch& patch) const {
    return epilogue_.values_of(table, patch);
  }
  void finish(conv::RowTable table, const conv::Patch& patch) const { epilogue_.apply(table, patch); }

  // Shares out `rows` in pieces that fit a cache. `fill` writes all channels of a piece, as floats that lie end to
  // end, and the piece is then finished.
  using Fill = FunctionRef<void(conv::Cursor start, int pixels, kernels::Target out)>;
  void fill_pieces(conv::Rows rows, const Context& context, Fill fill) const;

  // The same for a `fill` that needs memory: it gets what its method asked for beyond simple_method()'s.
  using FillWithRoom = FunctionRef<void(conv::Cursor start, int pixels, kernels::Target out, std::byte* workspace)>;
  void fill_pieces_with_room(conv::Rows rows, const Context& context, FillWithRoom fill) const;

  // The same for one row, from the left, on the calling thread.
  void fill_row(int row, const Context& context, Fill fill) const;

  const conv::View& output_;
  const kernels::KernelSet& kernels_;

 private:
  int piece_pixels() const;
  std::size_t staging_bytes() const;
  void fill_piece(conv::Cursor start, conv::RowTable table, std::byte* workspace, Fill fill) const;

  const Epilogue epilogue_;
};

// Copies `pixels` pixels of one row of a view, as floats.
void gather_pixels(const kernels::KernelSet& kernels, conv::RowTable table, const conv::View& view, conv::Cursor start,
                   int pixels, kernels::Target out);

}  // namespace thimble::cpu
