// The functions that the hooks pass calls on to.
#pragma once

#include <cstddef>

namespace thimble::heap {

enum class Function {
  kMalloc,
  kCalloc,
  kRealloc,
  kFree,
  kPosixMemalign,
  kAlignedAlloc,
  kMemalign,
  kValloc,
  kPvalloc,
  kMmap,
  kMunmap,
  kMremap,
  kUsableSize,
};

// In the order of Function. Not pointers, which would need relocating.
inline constexpr char kFunctionNames[][20] = {
    "malloc", "calloc",  "realloc", "free",   "posix_memalign", "aligned_alloc",      "memalign",
    "valloc", "pvalloc", "mmap",    "munmap", "mremap",         "malloc_usable_size",
};
inline constexpr std::size_t kFunctionCount = sizeof kFunctionNames / sizeof kFunctionNames[0];

// Every replaceable operator new, then every operator delete, as the linker names them.
inline constexpr char kOperatorNames[][40] = {
    "_Znwm",
    "_Znam",
    "_ZnwmRKSt9nothrow_t",
    "_ZnamRKSt9nothrow_t",
    "_ZnwmSt11align_val_t",
    "_ZnamSt11align_val_t",
    "_ZnwmSt11align_val_tRKSt9nothrow_t",
    "_ZnamSt11align_val_tRKSt9nothrow_t",
    "_ZdlPv",
    "_ZdaPv",
    "_ZdlPvm",
    "_ZdaPvm",
    "_ZdlPvRKSt9nothrow_t",
    "_ZdaPvRKSt9nothrow_t",
    "_ZdlPvSt11align_val_t",
    "_ZdaPvSt11align_val_t",
    "_ZdlPvmSt11align_val_t",
    "_ZdaPvmSt11align_val_t",
    "_ZdlPvSt11align_val_tRKSt9nothrow_t",
    "_ZdaPvSt11align_val_tRKSt9nothrow_t",
};
inline constexpr std::size_t kOperatorCount = sizeof kOperatorNames / sizeof kOperatorNames[0];
inline constexpr std::size_t kOperatorNewCount = 8;

}  // namespace thimble::heap
