// The script's own frames, for CPython 3.10 to 3.14. A native stack ends at the interpreter's loop, and these follow.
//
// The probe links no interpreter. It finds one by its exported functions, and reads the calling thread's frames
// directly: only that thread changes them, so it needs no global lock, and it calls nothing that could allocate.
#pragma once

#include <cstddef>
#include <cstdint>

#include "heap/core/call_stack.h"
#include "heap/core/lossy_cache.h"
#include "heap/core/record_layout.h"

namespace thimble::heap {

// Once, as the program starts. True if it has an interpreter of a version that is known.
bool find_python_interpreter();
bool is_in_python_interpreter(std::uintptr_t return_address);

// An interpreter that shuts down frees the frames of threads that still run. Call this before memory is unmapped.
void wait_for_python_readers();

// All zeroes is ready for use.
class PythonFrames {
 public:
  // Adds a record::script_address() for each frame, innermost first.
  void append(record::Header& header, CallStack& stack, std::size_t page_bytes);

 private:
  std::uint64_t address_of(record::Header& header, const char* frame, const char* code, std::size_t page_bytes);
  std::uint64_t describe(record::Header& header, const char* code, int byte_offset, std::size_t page_bytes);

  // By the frame's own address, which is known long before its key: the processor can run ahead on that guess.
  CacheEntry last_seen_[256];
  // From a code object to its names in the record's text, and from an instruction to its address.
  LossyCache<1 << 14> known_;
};

}  // namespace thimble::heap
