#include "convblas/blas.h"

#include <cblas.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <vector>

#include "base/arithmetic.h"
#include "base/pages.h"
#include "conv/cost.h"

namespace thimble::convblas {
namespace {

using convlib::Geometry;
using convlib::Products;

struct SerialState {
  std::mutex mutex;
  int users = 0;
  int former_threads = 1;
};
constinit SerialState serial;

class BlasMultiplier final : public convlib::Multiplier {
 public:
  explicit BlasMultiplier(const Geometry& geometry) : geometry_(geometry) {}

  std::size_t weight_bytes() const override { return sizeof(float) * geometry_.depth * geometry_.filters; }

  // BLAS packs both operands anew in every call.
  double cost_ns(int count, int rows) const override {
    const double packed_floats = 1.0 * geometry_.depth * (rows + geometry_.filters);
    const double multiply_adds = 1.0 * rows * geometry_.depth * geometry_.filters;
    return count * (1.1 * conv::multiply_ns(kernels::default_set(), multiply_adds) + 0.15 * packed_floats +
                    0.15 * rows * geometry_.filters + 200);
  }

  void prepare(const float* weights, std::span<const float> bias) override {
    const Geometry& g = geometry_;
    weights_ = Pages(weight_bytes());
    const int taps = g.kernel_height * g.kernel_width;
    for (int filter = 0; filter < g.filters; ++filter) {
      for (std::size_t c = 0; c < static_cast<std::size_t>(g.channels); ++c) {
        for (int tap = 0; tap < taps; ++tap) {
          weights_.as<float>()[(tap * g.channels + c) * g.filters + filter] = *weights++;
        }
      }
    }
    bias_.assign(bias.begin(), bias.end());
  }

  // With few products, each is cut along its longer side, so that threads pack the smaller operand twice.
  void multiply(const Products& products, ThreadPool& pool) const override {
    const SerialBlas serial_blas;
    const bool uneven = products.count < 4 * pool.threads() && products.count % pool.threads() != 0;
    const int parts = uneven ? pool.threads() : 1;
    const bool by_rows = products.rows >= geometry_.filters;
    pool.run(products.count * parts, [&](int task, int /*thread*/) {
      const auto part = [&](std::int64_t extent, bool is_cut) {
        const int index = task % parts;
        return is_cut ? Span{extent * index / parts, extent * (index + 1) / parts} : Span{0, extent};
      };
      multiply_part(products, task / parts, part(products.rows, by_rows), part(geometry_.filters, !by_rows));
    });
  }

 private:
  struct Span {
    std::ptrdiff_t begin;
    std::ptrdiff_t end;

    int count() const { return static_cast<int>(end - begin); }
  };

  void multiply_part(const Products& products, int product, Span rows, Span filters) const {
    if (rows.count() == 0 || filters.count() == 0) return;
    const std::ptrdiff_t stride = geometry_.filters;
    float* output = products.output + (product * products.rows + rows.begin) * stride + filters.begin;
    if (!bias_.empty()) {
      for (int row = 0; row < rows.count(); ++row) {
        std::copy_n(&bias_[filters.begin], filters.count(), output + row * stride);
      }
    }
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows.count(), filters.count(), geometry_.depth, 1,
                products.input(product) + rows.begin * products.row_stride, static_cast<int>(products.row_stride),
                weights_.as<float>() + filters.begin, geometry_.filters, bias_.empty() ? 0 : 1, output,
                geometry_.filters);
  }

  const Geometry geometry_;
  Pages weights_;  // [kernel row][kernel column][channel][filter]
  std::vector<float> bias_;
};

}  // namespace

SerialBlas::SerialBlas() {
  const std::scoped_lock lock(serial.mutex);
  if (serial.users++ > 0) return;
  serial.former_threads = openblas_get_num_threads();
  openblas_set_num_threads(1);
}

SerialBlas::~SerialBlas() {
  const std::scoped_lock lock(serial.mutex);
  if (--serial.users == 0) openblas_set_num_threads(serial.former_threads);
}

std::unique_ptr<convlib::Multiplier> make_blas_multiplier(const Geometry& geometry) {
  return std::make_unique<BlasMultiplier>(geometry);
}

}  // namespace thimble::convblas

std::vector<thimble::ConvAlgorithm> thimble::blas_conv_algorithms() {
  return {ConvAlgorithm(convblas::kMec), ConvAlgorithm(convblas::kIm2col), ConvAlgorithm(convblas::kFft)};
}
