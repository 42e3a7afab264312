#include "cuda/twin.h"

#include <cblas.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <list>
#include <numeric>
#include <optional>
#include <vector>

#include "base/arithmetic.h"
#include "base/pages.h"
#include "cuda/device.h"

namespace thimble::cuda::twin {
namespace {

struct Allocation {
  Pages pages;  // The last is the guard.
  std::byte* start;
  std::size_t bytes;
};

Counts tally;
std::list<Allocation> allocations;

void set_access(int protection) {
  for (const Allocation& each : allocations)
    THIMBLE_CHECK(mprotect(each.pages.data(), each.pages.size() - page_bytes(), protection) == 0);
}

bool is_on_device(const void* start, std::size_t bytes) {
  return std::any_of(allocations.begin(), allocations.end(), [&](const Allocation& each) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(start) - reinterpret_cast<std::uintptr_t>(each.start);
    return offset <= each.bytes && bytes <= each.bytes - offset;
  });
}

// Warps of 32 run in a scattered order, and so do the lanes of each. That keeps to the cache, unlike a full shuffle.
class Order {
 public:
  explicit Order(int count) : warps_(divide_up<std::int64_t>(count, kLanes)) {
    static std::uint64_t state = 0;
    if (!controls().shuffles) return;
    state = state * 6364136223846793005U + 1442695040888963407U;
    lane_mask_ = static_cast<int>(state >> 59);
    warp_ = static_cast<std::int64_t>(state >> 20) % warps_;
    step_ = static_cast<std::int64_t>(state >> 32) % warps_;
    while (std::gcd(step_, warps_) != 1) ++step_;
  }

  template <class Kernel>
  void run(const Kernel& kernel, int count) {
    for (std::int64_t done = 0; done < warps_; ++done, warp_ = (warp_ + step_) % warps_) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const std::int64_t index = warp_ * kLanes + (lane ^ lane_mask_);
        if (index < count) kernel(static_cast<int>(index));
      }
    }
  }

 private:
  static constexpr int kLanes = 32;

  const std::int64_t warps_;
  std::int64_t warp_ = 0;
  std::int64_t step_ = 1;
  int lane_mask_ = 0;
};

class HostLauncher final : public Launcher {
 public:
  using Work = std::function<void()>;

  HostLauncher() { stream = reinterpret_cast<CUstream_st*>(this); }

#define THIMBLE_HOST_LAUNCH(Kernel) \
  void launch(const Kernel& kernel, int count) override { launch_kernel(kernel, count); }
  THIMBLE_FRAME_KERNELS(THIMBLE_HOST_LAUNCH)

  // About what CUB asks for, and overwritten as CUB would.
  std::size_t scratch_bytes(int /*values*/, int pairs) override { return std::size_t{8} * pairs + 1024; }

  void select(const std::int32_t* values, int count, std::int32_t* selected, std::int32_t* selected_count,
              Scratch scratch) override {
    enqueue([=] {
      std::memset(scratch.data, 0xff, scratch.bytes);
      const std::int32_t* end = std::copy_if(values, values + count, selected, [](int value) { return value >= 0; });
      *selected_count = static_cast<std::int32_t>(end - selected);
    });
  }

  void sort(Pairs pairs, int count, Pairs sorted, Scratch scratch) override {
    enqueue([=] {
      std::memset(scratch.data, 0xff, scratch.bytes);
      std::iota(sorted.values, sorted.values + count, 0);
      std::stable_sort(sorted.values, sorted.values + count,
                       [&](int a, int b) { return pairs.keys[a] > pairs.keys[b]; });
      for (int i = 0; i < count; ++i) {
        sorted.keys[i] = pairs.keys[sorted.values[i]];
        sorted.values[i] = pairs.values[sorted.values[i]];
      }
    });
  }

  template <class Kernel>
  void launch_kernel(const Kernel& kernel, int count) {
    static_assert(std::is_trivially_copyable_v<Kernel> && sizeof(Kernel) <= 4000, "CUDA's limits on an argument");
    if (count <= 0) return note("invalid configuration argument");
    enqueue([=] { Order(count).run(Kernel(kernel), count); });
  }

  void enqueue(Work work) {
    if (has_failed()) return;
    if (recording) return recording->push_back(std::move(work));
    set_access(PROT_READ | PROT_WRITE);
    work();
    set_access(PROT_NONE);
  }

  std::optional<std::vector<Work>> recording;
};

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

class HostDevice final : public Device {
 public:
  const char* name() const override { return "host twin"; }
  Launcher& frames() override { return launcher_; }

  std::byte* allocate(std::size_t bytes) override {
    if (bytes > free_bytes()) return nullptr;
    Pages pages(round_to_pages(bytes) + page_bytes());
    std::byte* guard = pages.data() + pages.size() - page_bytes();
    std::fill(pages.data(), guard, std::byte{0xff});
    THIMBLE_CHECK(mprotect(pages.data(), pages.size(), PROT_NONE) == 0);
    allocations.push_back({std::move(pages), guard - round_up(bytes, kAlignment), bytes});
    tally.allocated_bytes += bytes;
    ++tally.allocations;
    return allocations.back().start;
  }

  void release(std::byte* memory) override {
    const auto found = std::find_if(allocations.begin(), allocations.end(),
                                    [&](const Allocation& each) { return each.start == memory; });
    THIMBLE_CHECK(found != allocations.end());
    tally.allocated_bytes -= found->bytes;
    allocations.erase(found);
  }

  std::size_t free_bytes() override { return controls().memory_bytes - tally.allocated_bytes; }

  void upload(void* to, const void* from, std::size_t bytes) override {
    tally.uploaded_bytes += bytes;
    copy(to, from, bytes, is_on_device(to, bytes));
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    tally.downloaded_bytes += bytes;
    copy(to, from, bytes, is_on_device(from, bytes));
  }
  void wait() override { refuse_while_recording(); }
  void follow_default_stream() override { refuse_while_recording(); }

#define THIMBLE_HOST_LAYER(Kernel) \
  void launch(const Kernel& kernel, int count) override { launcher_.launch_kernel(kernel, count); }
  THIMBLE_LAYER_KERNELS(THIMBLE_HOST_LAYER)

  void multiply(const Product& product, const float* a, const float* b, float* c) override {
    if (!is_valid(product)) return launcher_.note("CUBLAS_STATUS_INVALID_VALUE");
    launcher_.enqueue([=, this] { multiply_now(product, a, b, c); });
  }

  void multiply_each(const Product& product, ProductTable table, int count) override {
    if (!is_valid(product) || count < 0) return launcher_.note("CUBLAS_STATUS_INVALID_VALUE");
    const auto holds = [&](auto* array) {
      return is_on_device(static_cast<const void*>(array), count * sizeof *array);
    };
    if (!holds(table.a) || !holds(table.b) || !holds(table.c)) return launcher_.note(kIllegalAccess);
    launcher_.enqueue([=, this] {
      if (results_overlap(product, table.c, count)) return launcher_.note("the results of a batch overlap");
      for (int i = count - 1; i >= 0; --i) multiply_now(product, table.a[i], table.b[i], table.c[i]);
    });
  }

  void set_blas_workspace(Scratch workspace) override {
    if (reinterpret_cast<std::uintptr_t>(workspace.data) % 256 != 0)
      return launcher_.note("CUBLAS_STATUS_INVALID_VALUE");
    launcher_.enqueue([=] { std::memset(workspace.data, 0xff, workspace.bytes); });
  }

  void begin_recording() override { launcher_.recording.emplace(); }
  bool end_recording() override {
    recorded_ = *std::exchange(launcher_.recording, std::nullopt);
    if (launcher_.take_failure() != nullptr || !controls().can_record) recorded_.clear();
    return !recorded_.empty();
  }
  void replay() override {
    ++tally.replays;
    for (const HostLauncher::Work& work : recorded_) launcher_.enqueue(work);
  }

 private:
  static constexpr const char* kIllegalAccess = "an illegal memory access was encountered";

  void refuse_while_recording() {
    if (launcher_.recording) launcher_.note("operation not permitted when stream is capturing");
  }

  void copy(void* to, const void* from, std::size_t bytes, bool is_in_bounds) {
    refuse_while_recording();
    if (!is_in_bounds) return launcher_.note("invalid argument");
    launcher_.enqueue([=] { std::memcpy(to, from, bytes); });
  }

  void multiply_now(const Product& p, const float* a, const float* b, float* c) {
    if (!holds_matrix(a, p.m, p.k, p.lda) || !holds_matrix(b, p.k, p.n, p.ldb) || !holds_matrix(c, p.m, p.n, p.ldc))
      return launcher_.note(kIllegalAccess);
    cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, p.m, p.n, p.k, 1, a, p.lda, b, p.ldb, p.adds ? 1 : 0, c,
                p.ldc);
  }

  HostLauncher launcher_;
  std::vector<HostLauncher::Work> recorded_;
};

}  // namespace

Controls& controls() {
  static Controls values;
  return values;
}

const Counts& counts() { return tally; }

}  // namespace thimble::cuda::twin

namespace thimble::cuda {

Launcher& launcher_for(CUstream_st* stream) {
  static twin::HostLauncher for_default_stream;
  return stream != nullptr ? *reinterpret_cast<twin::HostLauncher*>(stream) : for_default_stream;
}

Opened open_device(bool /*owns_process*/) noexcept {
  openblas_set_num_threads(1);
  return {new (std::nothrow) twin::HostDevice, "out of memory"};
}

}  // namespace thimble::cuda
