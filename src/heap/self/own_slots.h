// Points this process's own GOT slots at own_entries.h, and back. Other threads may run meanwhile: a slot changes in
// one store, and both its values work.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace thimble::heap {

// Until restore_own_slots(), a library that dlopen() loads is hooked too, and none that is hooked is unloaded.
// Throws if the allocator cannot be hooked.
void hook_own_slots();
void restore_own_slots() noexcept;

// For a child of fork(). Its slots stay as they are.
void forget_own_slots();

// What the hooks cannot have seen, as sentences: all that still applies, and what has passed from the `first` on.
std::vector<std::string> own_slot_gaps(std::size_t first = 0);

// While one exists, what its thread allocates is ours and not the program's.
class Uncounted {
 public:
  Uncounted() : was_set_(is_set) { is_set = true; }
  Uncounted(const Uncounted&) = delete;
  Uncounted& operator=(const Uncounted&) = delete;
  ~Uncounted() { is_set = was_set_; }

  // In the usual model the loader would allocate each thread's copy at its first use. In a program that is not
  // position-independent, such as Debian's Python, that call goes through a hooked slot, and so never ends.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local bool is_set = false;

 private:
  bool was_set_;
};

}  // namespace thimble::heap
