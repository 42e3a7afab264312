// Convolution by the Fourier transform, in overlapping tiles so that the filters' spectra stay small. A strided
// convolution is first split into phases: with a stride of 2, the even and the odd pixels are channels of a smaller
// image, and nothing is computed only to be dropped. Each frequency is then one complex matrix product.
#include <cblas.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "base/arithmetic.h"
#include "base/pages.h"
#include "conv/cost.h"
#include "convblas/blas.h"
#include "convblas/fourier.h"

namespace thimble::convblas {
namespace {

using convlib::Call;
using convlib::Geometry;

// Tiles that share one pass over the filters' spectra.
constexpr int kBlockTiles = 64;
// Keeps a tile's points, and the filter's phases, countable in an int.
constexpr int kMostKernelSide = 4096;

// The tiling of one axis, in pixels of a phase.
struct Tiling {
  Tiling(int kernel, int stride, int outputs)
      : phases(std::min(stride, kernel)),
        taps(divide_up(kernel, stride)),
        size(static_cast<int>(std::bit_ceil<unsigned>(std::clamp(outputs + taps - 1, 4, std::max(3 * (taps - 1), 8))))),
        step(size - taps + 1),
        tiles(divide_up(outputs, step)) {}

  int phases;
  int taps;
  int size;
  int step;  // The outputs of a tile that do not wrap around.
  int tiles;
};

class FftPlan final : public convlib::Plan {
 public:
  FftPlan(const Geometry& g, int threads)
      : geometry_(g),
        threads_(threads),
        y_(g.kernel_height, g.stride_y, g.out_height),
        x_(g.kernel_width, g.stride_x, g.out_width),
        planes_(y_.phases * x_.phases * g.channels),
        frequencies_(Fourier::frequencies(y_.size, x_.size)),
        tiles_(g.batch * y_.tiles * x_.tiles),
        block_tiles_(divide_up(tiles_, divide_up(tiles_, kBlockTiles))) {}

  std::size_t workspace_bytes() const override {
    return checked_multiply(sizeof(Complex) * frequencies_ * block_tiles_,
                            std::size_t{1} * planes_ + geometry_.filters);
  }
  std::size_t weight_bytes() const override {
    return checked_multiply(sizeof(Complex) * frequencies_ * planes_, geometry_.filters);
  }
  double cost_ns() const override {
    const double spectra = 1.0 * frequencies_ * planes_ * geometry_.filters;
    const double points = 1.0 * tiles_ * y_.size * x_.size * (planes_ + geometry_.filters);
    return 12 * points + conv::multiply_ns(kernels::default_set(), 5 * spectra * tiles_) +
           spectra * divide_up(tiles_, block_tiles_);
  }

  void prepare(const float* weights, std::span<const float> bias) override;
  void run(const Call& call) override;

 private:
  struct Place {
    int image;
    int y;  // Of the tile's first output.
    int x;
  };
  // One channel of one phase.
  struct Plane {
    int y;
    int x;
    int channel;
  };

  Place place_of(int tile) const {
    const int row = tile / x_.tiles;
    return {row / y_.tiles, row % y_.tiles * y_.step, tile % x_.tiles * x_.step};
  }
  Plane plane_at(int index) const {
    const int phase = index / geometry_.channels;
    return {phase / x_.phases, phase % x_.phases, index % geometry_.channels};
  }

  void gather_filter(const float* filter, Plane plane, float* tile) const;
  void gather_input(const float* input, Place place, Plane plane, float* tile) const;
  void scatter_output(const float* tile, Place place, int filter, float* output) const;
  void run_block(const Call& call, int first_tile, int count);

  const Geometry geometry_;
  const int threads_;
  const Tiling y_;
  const Tiling x_;
  const int planes_;
  const int frequencies_;
  const int tiles_;
  const int block_tiles_;
  std::vector<Fourier> fouriers_;  // One for each thread.
  Pages spectra_;                  // [frequency][filter][plane]
  std::vector<float> bias_;
};

// Reflected about the origin, as the kernel is not flipped, and scaled for the round trip.
void FftPlan::gather_filter(const float* filter, Plane plane, float* tile) const {
  const Geometry& g = geometry_;
  const int points = y_.size * x_.size;
  std::fill_n(tile, points, 0.0F);
  for (int y = 0, ky = plane.y; ky < g.kernel_height; ++y, ky += g.stride_y) {
    for (int x = 0, kx = plane.x; kx < g.kernel_width; ++x, kx += g.stride_x) {
      tile[(y_.size - y) % y_.size * x_.size + (x_.size - x) % x_.size] =
          filter[(plane.channel * g.kernel_height + ky) * g.kernel_width + kx] / static_cast<float>(points);
    }
  }
}

void FftPlan::gather_input(const float* input, Place place, Plane plane, float* tile) const {
  const Geometry& g = geometry_;
  const int height = std::min(y_.size, g.out_height + y_.taps - 1 - place.y);
  const int width = std::min(x_.size, g.out_width + x_.taps - 1 - place.x);
  std::fill_n(tile, y_.size * x_.size, 0.0F);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const float* pixel = g.padded_pixel(input, place.image, (place.y + y) * g.stride_y + plane.y,
                                          (place.x + x) * g.stride_x + plane.x);
      if (pixel != nullptr) tile[y * x_.size + x] = pixel[plane.channel];
    }
  }
}

void FftPlan::scatter_output(const float* tile, Place place, int filter, float* output) const {
  const Geometry& g = geometry_;
  const int height = std::min(y_.step, g.out_height - place.y);
  const int width = std::min(x_.step, g.out_width - place.x);
  for (int y = 0; y < height; ++y) {
    const std::ptrdiff_t first = (place.image * g.out_height + place.y + y) * g.out_width + place.x;
    for (int x = 0; x < width; ++x) output[(first + x) * g.filters + filter] = tile[y * x_.size + x] + bias_[filter];
  }
}

void FftPlan::prepare(const float* weights, std::span<const float> bias) {
  for (int thread = 0; thread < threads_; ++thread) fouriers_.emplace_back(y_.size, x_.size);
  spectra_ = Pages(weight_bytes());
  spectra_.touch();
  auto* to = spectra_.as<Complex>();
  for (int filter = 0; filter < geometry_.filters; ++filter, weights += geometry_.depth) {
    for (int plane = 0; plane < planes_; ++plane) {
      gather_filter(weights, plane_at(plane), fouriers_[0].tile());
      fouriers_[0].forward(to++, std::ptrdiff_t{planes_} * geometry_.filters);
    }
  }
  bias_.resize(geometry_.filters);
  std::ranges::copy(bias, bias_.begin());
}

void FftPlan::run_block(const Call& call, int first_tile, int count) {
  const int filters = geometry_.filters;
  const std::ptrdiff_t input_stride = std::ptrdiff_t{count} * planes_;
  const std::ptrdiff_t product_stride = std::ptrdiff_t{count} * filters;
  auto* inputs = reinterpret_cast<Complex*>(call.workspace);  // [frequency][tile][plane]
  Complex* products = inputs + frequencies_ * input_stride;   // [frequency][tile][filter]

  call.pool.run(count, [&](int tile, int thread) {
    for (int plane = 0; plane < planes_; ++plane) {
      gather_input(call.input, place_of(first_tile + tile), plane_at(plane), fouriers_[thread].tile());
      fouriers_[thread].forward(inputs + std::ptrdiff_t{tile} * planes_ + plane, input_stride);
    }
  });
  call.pool.run(frequencies_, [&](int frequency, int /*thread*/) {
    const Complex one{1, 0};
    const Complex zero{0, 0};
    cblas_cgemm(CblasRowMajor, CblasNoTrans, CblasTrans, count, filters, planes_, &one,
                inputs + frequency * input_stride, planes_,
                spectra_.as<Complex>() + std::ptrdiff_t{frequency} * filters * planes_, planes_, &zero,
                products + frequency * product_stride, filters);
  });
  call.pool.run(count, [&](int tile, int thread) {
    for (int filter = 0; filter < filters; ++filter) {
      fouriers_[thread].inverse(products + tile * filters + filter, product_stride);
      scatter_output(fouriers_[thread].tile(), place_of(first_tile + tile), filter, call.output);
    }
  });
}

void FftPlan::run(const Call& call) {
  const SerialBlas serial_blas;
  for (int tile = 0; tile < tiles_; tile += block_tiles_) run_block(call, tile, std::min(block_tiles_, tiles_ - tile));
}

std::unique_ptr<convlib::Plan> plan_fft(const Geometry& geometry, int threads) {
  if (std::max(geometry.kernel_height, geometry.kernel_width) > kMostKernelSide) return nullptr;
  return std::make_unique<FftPlan>(geometry, threads);
}

}  // namespace

constinit const convlib::Method kFft{"fft", plan_fft};

}  // namespace thimble::convblas
