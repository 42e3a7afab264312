// All that pre- and postprocessing ask of a GPU. gpu_launcher.cu is the real thing, and the tests have a host twin.
#pragma once

#include "cuda/frames/preprocess.h"
#include "cuda/frames/suppression.h"

#define THIMBLE_FRAME_KERNELS(X) \
  X(Preprocess)                  \
  X(FilterPredictions)           \
  X(ScorePredictions) X(RankCandidates) X(CompareTile) X(SweepTile) X(MapToSource)

namespace thimble {
namespace cuda {

struct Scratch {
  void* data;
  std::size_t bytes;
};

struct Pairs {
  std::uint32_t* keys;
  std::int32_t* values;
};

// Work is queued on a stream, in order. Nothing throws: the first failure is kept until it is taken.
class Launcher {
 public:
  // Runs the kernel for each index below `count`, which is positive.
#define THIMBLE_DECLARE_LAUNCH(Kernel) virtual void launch(const Kernel& kernel, int count) = 0;
  THIMBLE_FRAME_KERNELS(THIMBLE_DECLARE_LAUNCH)

  // Enough for a select() of `values` and for a sort() of `pairs`.
  virtual std::size_t scratch_bytes(int values, int pairs) = 0;
  // Copies the values that are not negative, in their order.
  virtual void select(const std::int32_t* values, int count, std::int32_t* selected, std::int32_t* selected_count,
                      Scratch scratch) = 0;
  // Largest key first. Equal keys keep their order.
  virtual void sort(Pairs pairs, int count, Pairs sorted, Scratch scratch) = 0;

  // `cause` is a static text, or null if all went well.
  void note(const char* cause) {
    if (failure_ == nullptr) failure_ = cause;
  }
  bool has_failed() const { return failure_ != nullptr; }
  const char* take_failure() {
    const char* cause = failure_;
    failure_ = nullptr;
    return cause;
  }

  CUstream_st* stream = nullptr;

 protected:
  ~Launcher() = default;

 private:
  const char* failure_ = nullptr;
};

// The calling thread's own, set to `stream`. Whether it is the GPU's or the twin's is decided by linking.
Launcher& launcher_for(CUstream_st* stream);

}  // namespace cuda
}  // namespace thimble
