#include "cuda/twin.h"

#include <sys/mman.h>

#include <cstdlib>
#include <list>
#include <mutex>

#include "base/arithmetic.h"
#include "base/pages.h"
#include "base/stopwatch.h"
#include "cuda/device.h"
#include "cuda/twin_kernels.h"
#include "cuda/twin_stream.h"

namespace thimble::cuda::twin {
namespace {

struct Allocation {
  Pages pages;  // The last is the guard.
  std::byte* start;
  std::size_t bytes;
  bool is_shared;
};

std::recursive_mutex mutex;
Counts tally;
std::list<Allocation> allocations;

void set_access(int protection) {
  for (const Allocation& each : allocations) {
    if (!each.is_shared) THIMBLE_CHECK(mprotect(each.pages.data(), each.pages.size() - page_bytes(), protection) == 0);
  }
}

std::byte* add_allocation(std::size_t bytes, bool is_shared) {
  const std::scoped_lock lock(mutex);
  Pages pages(round_to_pages(bytes) + page_bytes());
  std::byte* guard = pages.data() + pages.size() - page_bytes();
  std::fill(pages.data(), guard, std::byte{0xff});
  std::byte* closed = is_shared ? guard : pages.data();
  THIMBLE_CHECK(mprotect(closed, guard + page_bytes() - closed, PROT_NONE) == 0);
  allocations.push_back({std::move(pages), guard - round_up(bytes, Device::kAlignment), bytes, is_shared});
  tally.allocated_bytes += is_shared ? 0 : bytes;
  ++tally.allocations;
  return allocations.back().start;
}

void remove_allocation(std::byte* memory, bool is_shared) {
  const std::scoped_lock lock(mutex);
  const auto found = std::ranges::find(allocations, memory, &Allocation::start);
  THIMBLE_CHECK(found != allocations.end() && found->is_shared == is_shared);
  tally.allocated_bytes -= is_shared ? 0 : found->bytes;
  allocations.erase(found);
}

struct HostRecording final : Recording {
  std::vector<HostStream::Work> work;
};

class HostDevice final : public Device {
 public:
  const Traits& traits() const override { return traits_; }
  CUstream_st* stream() override { return stream_.stream; }

  std::byte* allocate(std::size_t bytes) override {
    return bytes > free_bytes() ? nullptr : add_allocation(bytes, false);
  }
  void release(std::byte* memory) override { remove_allocation(memory, false); }
  std::byte* allocate_shared(std::size_t bytes) override { return add_allocation(bytes, true); }
  void release_shared(std::byte* memory) override { remove_allocation(memory, true); }
  std::size_t free_bytes() override {
    const std::scoped_lock lock(mutex);
    return controls().memory_bytes - std::min(controls().memory_bytes, tally.allocated_bytes);
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    copy(to, from, bytes, is_on_device(to, bytes), tally.uploaded_bytes);
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    copy(to, from, bytes, is_on_device(from, bytes), tally.downloaded_bytes);
  }
  void wait() override { refuse_while_recording(); }
  void follow_default_stream() override { refuse_while_recording(); }

  void launch(const Kernel& kernel, const Launch& launch) override {
    stream_.enqueue([=, this] {
      ++tally.launches;
      tally.most_slots = std::max(tally.most_slots, launch.slots);
      if (controls().skips && controls().skips(kernel, launch)) return;
      const auto* layer = std::get_if<Convolve>(&kernel);
      const bool traps = layer != nullptr && layer->uses_tensor_cores && !traits_.has_tensor_cores;
      note_failure(traps ? "an illegal instruction was encountered" : run_kernel(kernel, launch));
    });
  }

  std::unique_ptr<Recording> record(const std::function<void()>& launching) override {
    if (stream_.has_failed()) return nullptr;
    stream_.recording.emplace();
    launching();
    auto recording = std::make_unique<HostRecording>();
    recording->work = std::exchange(stream_.recording, std::nullopt).value();
    return take_failure() == nullptr && controls().can_record ? std::move(recording) : nullptr;
  }
  void replay(const Recording& recording) override {
    stream_.enqueue([] { ++tally.replays; });
    for (const HostStream::Work& work : static_cast<const HostRecording&>(recording).work) stream_.enqueue(work);
  }

  void start_timer() override { started_ns_ = clock_.elapsed_ns(); }
  void stop_timer() override { timed_ns_ = clock_.elapsed_ns() - started_ns_; }
  double timer_ns() override { return timed_ns_; }

  void note_failure(const char* cause) override { stream_.note(cause); }
  const char* take_failure() override { return stream_.take_failure(); }

 private:
  void refuse_while_recording() {
    if (stream_.recording) note_failure("operation not permitted when stream is capturing");
  }

  void copy(void* to, const void* from, std::size_t bytes, bool is_in_bounds, std::size_t& total_bytes) {
    refuse_while_recording();
    if (!is_in_bounds) return note_failure("invalid argument");
    stream_.enqueue([=, &total_bytes] {
      std::memcpy(to, from, bytes);
      total_bytes += bytes;
    });
  }

  const Traits traits_{"host twin", controls().multiprocessors, controls().has_tensor_cores,
                       controls().memory_bytes + kContextBytes};
  HostStream stream_;
  const Stopwatch clock_;
  double started_ns_ = 0;
  double timed_ns_ = 0;
};

// For the twin in a plug-in, which tests reach only through the environment.
Controls controls_from_environment() {
  Controls values;
  if (const char* bytes = std::getenv("THIMBLE_TWIN_MEMORY")) values.memory_bytes = std::strtoull(bytes, nullptr, 10);
  if (std::getenv("THIMBLE_TWIN_SKIPS_POOLS") != nullptr)
    values.skips = [](const Kernel& kernel, const Launch& /*launch*/) { return std::holds_alternative<Pool>(kernel); };
  return values;
}

}  // namespace

bool is_on_device(const void* start, std::size_t bytes) {
  const std::scoped_lock lock(mutex);
  return std::ranges::any_of(allocations, [&](const Allocation& each) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(start) - reinterpret_cast<std::uintptr_t>(each.start);
    return offset <= each.bytes && bytes <= each.bytes - offset;
  });
}

// About what CUB asks for, and overwritten as CUB would.
std::size_t HostStream::scratch_bytes(int /*values*/, int pairs) { return std::size_t{8} * pairs + 1024; }

void HostStream::select(const std::int32_t* values, int count, std::int32_t* selected, std::int32_t* selected_count,
                        Scratch scratch) {
  enqueue([=] {
    std::memset(scratch.data, 0xff, scratch.bytes);
    const std::int32_t* end = std::copy_if(values, values + count, selected, [](int value) { return value >= 0; });
    *selected_count = static_cast<std::int32_t>(end - selected);
  });
}

void HostStream::sort(Pairs pairs, int count, Pairs sorted, Scratch scratch) {
  enqueue([=] {
    std::memset(scratch.data, 0xff, scratch.bytes);
    std::iota(sorted.values, sorted.values + count, 0);
    std::stable_sort(sorted.values, sorted.values + count, [&](int a, int b) { return pairs.keys[a] > pairs.keys[b]; });
    for (int i = 0; i < count; ++i) {
      sorted.keys[i] = pairs.keys[sorted.values[i]];
      sorted.values[i] = pairs.values[sorted.values[i]];
    }
  });
}

void HostStream::enqueue(Work work) {
  if (has_failed()) return;
  if (recording) return recording->push_back(std::move(work));
  const std::scoped_lock lock(mutex);
  set_access(PROT_READ | PROT_WRITE);
  work();
  set_access(PROT_NONE);
}

Controls& controls() {
  static Controls values = controls_from_environment();
  return values;
}

const Counts& counts() { return tally; }

}  // namespace thimble::cuda::twin

namespace thimble::cuda {

Launcher& launcher_for(CUstream_st* stream) {
  static twin::HostStream for_default_stream;
  return stream != nullptr ? twin::HostStream::of(stream) : for_default_stream;
}

Opened open_device(bool /*owns_process*/) noexcept { return {new (std::nothrow) twin::HostDevice, "out of memory"}; }

}  // namespace thimble::cuda
