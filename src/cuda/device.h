// All that the engine asks of a GPU. gpu/ has the real thing, and the tests have a host twin.
//
// Nothing here throws. Work is queued in order on the device's own stream, and the first failure is kept until it is
// taken. One Device is for one thread at a time, and all of a process's share the GPU's memory.
#pragma once

#include <functional>
#include <memory>

#include "cuda/kernels/launch.h"

struct CUstream_st;

namespace thimble::cuda {

// Launches that can be made again with one call.
class Recording {
 public:
  virtual ~Recording() = default;
};

class Device {
 public:
  static constexpr std::size_t kAlignment = 256;  // Of allocations.

  struct Traits {
    const char* name = "";
    int multiprocessors = 1;
    bool has_tensor_cores = false;  // And code for them.
    // What was free before the driver started: all of a card's memory, or what the system had where the two are one.
    std::size_t bytes_before_start = 0;
  };

  virtual ~Device() = default;

  virtual const Traits& traits() const = 0;
  virtual CUstream_st* stream() = 0;

  // Null if there is not that much, which is no failure.
  virtual std::byte* allocate(std::size_t bytes) = 0;
  virtual void release(std::byte* memory) = 0;
  virtual std::size_t free_bytes() = 0;
  // The host's memory, at an address that kernels can write too. The host may read it after wait().
  virtual std::byte* allocate_shared(std::size_t bytes) = 0;
  virtual void release_shared(std::byte* memory) = 0;

  // The host's memory may be reused as soon as these return.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void wait() = 0;
  // What is queued from now on comes after what the default stream holds.
  virtual void follow_default_stream() = 0;

  virtual void launch(const Kernel& kernel, const Launch& launch) = 0;

  // Keeps the launches that `launching` makes instead of running them. Null if that cannot be done, which is no
  // failure. The result must not outlive the device.
  virtual std::unique_ptr<Recording> record(const std::function<void()>& launching) = 0;
  virtual void replay(const Recording& recording) = 0;

  virtual void start_timer() = 0;
  virtual void stop_timer() = 0;
  // Between the two, once the device has come to the second.
  virtual double timer_ns() = 0;

  // `cause` is a static text.
  virtual void note_failure(const char* cause) = 0;
  // Null if all went well.
  virtual const char* take_failure() = 0;
};

// A device, or else a static text that says why there is none.
struct Opened {
  Device* device;
  const char* failure;
};

// The calling thread's current device. With `owns_process`, waiting sleeps instead of spinning, in all of the process.
// Whether it is the GPU or the twin is decided by linking.
Opened open_device(bool owns_process) noexcept;

}  // namespace thimble::cuda
