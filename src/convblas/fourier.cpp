#include "convblas/fourier.h"

#include <new>

namespace thimble::convblas {

Fourier::Fourier(int height, int width)
    : height_(height),
      width_(width),
      columns_(width / 2 + 1),
      row_forward_(kiss_fftr_alloc(width, 0, nullptr, nullptr)),
      row_inverse_(kiss_fftr_alloc(width, 1, nullptr, nullptr)),
      column_forward_(kiss_fft_alloc(height, 0, nullptr, nullptr)),
      column_inverse_(kiss_fft_alloc(height, 1, nullptr, nullptr)),
      tile_(static_cast<std::size_t>(height) * width),
      rows_(frequencies(height, width)),
      column_(height),
      transformed_column_(height) {
  if (!row_forward_ || !row_inverse_ || !column_forward_ || !column_inverse_) throw std::bad_alloc();
}

void Fourier::forward(Complex* spectrum, std::ptrdiff_t stride) {
  for (int y = 0; y < height_; ++y) kiss_fftr(row_forward_.get(), &tile_[y * width_], &rows_[y * columns_]);
  for (int x = 0; x < columns_; ++x) {
    kiss_fft_stride(column_forward_.get(), &rows_[x], transformed_column_.data(), columns_);
    for (int y = 0; y < height_; ++y) spectrum[(x * height_ + y) * stride] = transformed_column_[y];
  }
}

void Fourier::inverse(const Complex* spectrum, std::ptrdiff_t stride) {
  for (int x = 0; x < columns_; ++x) {
    for (int y = 0; y < height_; ++y) column_[y] = spectrum[(x * height_ + y) * stride];
    kiss_fft(column_inverse_.get(), column_.data(), transformed_column_.data());
    for (int y = 0; y < height_; ++y) rows_[y * columns_ + x] = transformed_column_[y];
  }
  for (int y = 0; y < height_; ++y) kiss_fftri(row_inverse_.get(), &rows_[y * columns_], &tile_[y * width_]);
}

}  // namespace thimble::convblas
