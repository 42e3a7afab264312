// What the probe and the library share: both are shared objects that come before the allocator in the search order,
// define its functions, and find the real ones with dlsym.
#pragma once

#include <cstdint>

namespace thimble::heap::interposer {

// Set while a thread is in a hook, or doing work of ours. What the allocator or we allocate then is not the program's.
// The initial-exec model needs no allocation on a thread's first access.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool busy = false;

class Busy {
 public:
  Busy() : was_busy_(busy) { busy = true; }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() { busy = was_busy_; }

 private:
  bool was_busy_;
};

// The bits of record::Flag that describe the program's allocator.
std::uint32_t allocator_flags();

// Whether the program's calls reach the hooks, which they do not if another allocator comes first.
bool is_in_the_path();

// For operators.cpp: true if new and delete may go straight to malloc and free, and else the definition to pass them
// to.
bool operators_are_plain();
void* next_operator(int index, const void* caller);

}  // namespace thimble::heap::interposer
