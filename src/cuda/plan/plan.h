// A program as the GPU runs it, as data: kernels with offsets, the copies and CPU stages between them, and what they
// need of memory. Making one touches no device.
//
//   forms        plainer stages, and which have kernels
//   tasks        the side of each stage, and their order with the copies
//   arithmetic   float32, halves or integers, for each convolution
//   storage      each tensor's type and layout, and which convolutions are merged
//   builder      offsets by the CPU's best fit, with whole tensors; then stage_kernels and node_kernels
//
// A batch is several arenas, one after another, and each launch covers them all. So there is one plan for any number
// of pictures.
#pragma once

#include <optional>
#include <vector>

#include "cuda/kernels/launch.h"
#include "cuda/plan/constants.h"
#include "cuda/plan/forms.h"
#include "cuda/plan/storage.h"
#include "engine/plugin.h"

namespace thimble::cuda {

struct Action {
  enum class Kind { launches, on_host, upload, download };

  Kind kind;
  std::size_t index = 0;  // The first of Plan::kernels, the stage, or the buffer.
  std::size_t end = 0;    // Of the kernels.
};

struct Plan {
  // Throws Error if the program is too large for the kernels.
  Plan(const program::Program& original, engine::PluginHost& host, TensorCores allowed);

  struct Placed {
    Stored stored;
    std::size_t device_offset = 0;  // Of its block.
    std::size_t host_offset = 0;
  };
  struct Picture {
    FitPicture kernel;
    // From here to the end of the slot, the arena is free until the kernel has run. There is room for RGB of the
    // network's size.
    std::size_t free_offset = 0;
  };
  struct Heads {
    std::vector<std::size_t> stages;
    std::vector<HeadLevel> levels;
    Cells cells;
    Rearrange clearing;    // Of the number that have passed.
    int record_words = 0;  // As GatherCells writes them.
  };

  PlainProgram plain;
  std::vector<Placed> buffers;
  std::vector<std::size_t> host_stages;

  std::optional<Picture> picture;
  std::vector<Kernel> kernels;
  std::vector<std::size_t> kernel_origins;  // The original program's stage that each is timed as.
  std::vector<Action> actions;
  // A batch does the actions before this together. The rest launch nothing, and are done for each slot as it is asked
  // for.
  std::size_t first_finishing_action = 0;
  std::optional<Heads> heads;

  Tables tables;
  Weights weights;
  std::size_t slot_bytes = 0;
  std::size_t host_slot_bytes = 0;
  std::vector<engine::LayerReport> layers;  // For each of the original's stages.
};

}  // namespace thimble::cuda
