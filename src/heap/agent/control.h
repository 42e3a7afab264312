// What `mem attach` and the code that it puts into a process agree on.
//
// No thread is hijacked. thimble writes a small bootstrap into the unused end of a code page, and a Control into the
// unused end of a data page, then points GOT slots at the bootstrap's stubs. The program's next call to malloc loads
// the agent, as an ordinary function call that owns its registers and holds no lock of malloc's. Every state on the way
// is a working program, so thimble may die at any moment. Neither bootstrap nor agent is ever unmapped.
#pragma once

#include <cstddef>
#include <cstdint>

#include "heap/core/functions.h"

namespace thimble::heap::agent {

// The ways into the agent, in the order of the table in entries.cpp.
enum class Entry {
  kMalloc,
  kCalloc,
  kRealloc,
  kReallocarray,
  kFree,
  kPosixMemalign,
  kAlignedAlloc,
  kMemalign,
  kValloc,
  kPvalloc,
  kStrdup,
  kStrndup,
  kMmap,
  kMunmap,
  kMremap,
  kNew,
  kNewOrNull,
  kAlignedNew,
  kAlignedNewOrNull,
};
inline constexpr std::size_t kEntryCount = 19;

// One attachment. thimble changes it only while `Control::active` is 0.
struct Request {
  std::uint32_t session;      // Never 0.
  std::uint32_t pid;          // As the process sees it. Its children inherit all this, and must leave it alone.
  std::uint64_t find_object;  // The address of _dl_find_object, or 0 for stacks of one frame.
  char path[48];              // Of the session's file.
};

struct Control {
  std::uint64_t magic;
  std::uint64_t image_checksum;
  std::uint64_t page_bytes;
  std::uint64_t next[kFunctionCount];
  std::uint64_t unhooked[kEntryCount];  // Where each entry leads without the agent.
  Request request;
  std::uint32_t active;
  // The rest is written by the process.
  std::uint32_t failed_session;
  std::int64_t error;  // Negated.
  std::uint64_t agent;
};
inline constexpr std::uint64_t kControlMagic = 0x4c5254434d494854;  // "THIMCTRL"

// The agent's file starts with this.
struct ImageHeader {
  std::uint64_t control;  // Filled in by thimble.
  std::uint32_t bootstrap_begin;
  std::uint32_t bootstrap_end;
  std::uint32_t entry_offsets[kEntryCount];
};

// The bootstrap starts with the address of the Control, followed by a stub for each entry.
inline constexpr std::size_t kFirstStub = 8;
#if defined(__x86_64__)
inline constexpr std::size_t kStubBytes = 4;
#else
inline constexpr std::size_t kStubBytes = 12;
#endif

// A session's file holds the image, a robust mutex that thimble holds while it lives, and the record.
inline constexpr std::size_t kLargestImageBytes = 32 << 10;
inline constexpr std::size_t kOwnerOffset = 64 << 10;
inline constexpr std::size_t kRecordOffset = 128 << 10;

// In the process, the image is followed by the agent's state. It opens with a 32-bit count of the threads in a hook,
// and the number of the session whose tables it holds.
inline constexpr std::size_t kStateOffset = 64 << 10;
inline constexpr std::size_t kStateBytes = 64 << 10;

}  // namespace thimble::heap::agent
