// The two-dimensional Fourier transform of a real tile, on KissFFT. An object serves one thread.
#pragma once

#include <kiss_fftr.h>

#include <cstddef>
#include <memory>
#include <vector>

namespace thimble::convblas {

using Complex = kiss_fft_cpx;

class Fourier {
 public:
  // The width is even.
  Fourier(int height, int width);

  // Half of a real tile's spectrum determines the rest.
  static int frequencies(int height, int width) { return height * (width / 2 + 1); }

  // Row by row. forward() reads it and inverse() writes it.
  float* tile() { return tile_.data(); }

  // `stride` is from one frequency to the next. A round trip multiplies by height * width.
  void forward(Complex* spectrum, std::ptrdiff_t stride);
  void inverse(const Complex* spectrum, std::ptrdiff_t stride);

 private:
  struct Free {
    void operator()(void* state) const { kiss_fft_free(state); }
  };

  int height_;
  int width_;
  int columns_;
  std::unique_ptr<kiss_fftr_state, Free> row_forward_;
  std::unique_ptr<kiss_fftr_state, Free> row_inverse_;
  std::unique_ptr<kiss_fft_state, Free> column_forward_;
  std::unique_ptr<kiss_fft_state, Free> column_inverse_;
  std::vector<float> tile_;
  std::vector<Complex> rows_;  // Transformed along x only.
  std::vector<Complex> column_;
  std::vector<Complex> transformed_column_;
};

}  // namespace thimble::convblas
