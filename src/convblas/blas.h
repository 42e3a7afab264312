// OpenBLAS, driven from thimble's own threads.
#pragma once

#include <memory>

#include "convlib/method.h"
#include "convlib/multiplier.h"

namespace thimble::convblas {

extern const convlib::Method kIm2col;
extern const convlib::Method kMec;
extern const convlib::Method kFft;

// Keeps OpenBLAS on the threads that call it, so that a convolution uses as many as it was asked to. OpenBLAS has
// only one setting for the process; the last of these to go puts it back.
class SerialBlas {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();
};

std::unique_ptr<convlib::Multiplier> make_blas_multiplier(const convlib::Geometry& geometry);

}  // namespace thimble::convblas
