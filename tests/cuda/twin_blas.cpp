// The twin's cuBLAS: the products go to OpenBLAS, unless cuBLAS documents them as invalid or undefined.
#include <cblas.h>

#include "cuda/convolution/blas.h"
#include "cuda/twin_stream.h"

namespace thimble::cuda::twin {
namespace {

std::size_t matrix_floats(int rows, int columns, int leading) {
  return rows == 0 || columns == 0 ? 0 : static_cast<std::size_t>(columns - 1) * leading + rows;
}

bool holds_matrix(const float* start, int rows, int columns, int leading) {
  return reinterpret_cast<std::uintptr_t>(start) % alignof(float) == 0 &&
         is_on_device(start, sizeof(float) * matrix_floats(rows, columns, leading));
}

bool is_valid(const Product& p) {
  return p.m >= 0 && p.n >= 0 && p.k >= 0 && p.lda >= std::max(1, p.m) && p.ldb >= std::max(1, p.k) &&
         p.ldc >= std::max(1, p.m);
}

bool results_overlap(const Product& p, float* const* results, int count) {
  std::vector<const float*> columns;
  for (int i = 0; i < count; ++i) {
    for (std::ptrdiff_t column = 0; column < p.n; ++column) columns.push_back(results[i] + column * p.ldc);
  }
  std::sort(columns.begin(), columns.end());
  return std::adjacent_find(columns.begin(), columns.end(), [&](auto a, auto b) { return b - a < p.m; }) !=
         columns.end();
}

class HostBlas final : public Blas {
 public:
  explicit HostBlas(HostStream& stream) : stream_(stream) {}

  void launch(const Lower& kernel, int count) override { stream_.launch_kernel(kernel, count); }
  void launch(const ListProducts& kernel, int count) override { stream_.launch_kernel(kernel, count); }
  void launch(const AddBias& kernel, int count) override { stream_.launch_kernel(kernel, count); }

  void multiply(const Product& product, const float* a, const float* b, float* c) override {
    if (!is_valid(product)) return stream_.note("CUBLAS_STATUS_INVALID_VALUE");
    stream_.enqueue([=, this] { multiply_now(product, a, b, c); });
  }

  void multiply_each(const Product& product, ProductTable table, int count) override {
    if (!is_valid(product) || count < 0) return stream_.note("CUBLAS_STATUS_INVALID_VALUE");
    const auto holds = [&](auto* array) {
      return is_on_device(static_cast<const void*>(array), count * sizeof *array);
    };
    if (!holds(table.a) || !holds(table.b) || !holds(table.c)) return stream_.note(kIllegalAccess);
    stream_.enqueue([=, this] {
      if (results_overlap(product, table.c, count)) return stream_.note("the results of a batch overlap");
      for (int i = count - 1; i >= 0; --i) multiply_now(product, table.a[i], table.b[i], table.c[i]);
    });
  }

 private:
  static constexpr const char* kIllegalAccess = "an illegal memory access was encountered";

  void multiply_now(const Product& p, const float* a, const float* b, float* c) {
    if (!holds_matrix(a, p.m, p.k, p.lda) || !holds_matrix(b, p.k, p.n, p.ldb) || !holds_matrix(c, p.m, p.n, p.ldc))
      return stream_.note(kIllegalAccess);
    cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, p.m, p.n, p.k, 1, a, p.lda, b, p.ldb, 0, c, p.ldc);
  }

  HostStream& stream_;
};

}  // namespace
}  // namespace thimble::cuda::twin

std::unique_ptr<thimble::cuda::Blas> thimble::cuda::open_blas(Device& device) {
  openblas_set_num_threads(1);
  return std::make_unique<twin::HostBlas>(twin::HostStream::of(device.stream()));
}
