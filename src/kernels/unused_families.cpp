#include "kernels/unused_families.h"

#include <sys/mman.h>

#include <cstdint>
#include <iterator>

// Null without families.ld.
extern "C" {
[[gnu::weak, gnu::visibility("hidden")]] extern char thimble_kernels_avx512[];
[[gnu::weak, gnu::visibility("hidden")]] extern char thimble_kernels_avx2[];
[[gnu::weak, gnu::visibility("hidden")]] extern char thimble_kernels_sse4[];
[[gnu::weak, gnu::visibility("hidden")]] extern char thimble_kernels_portable[];
[[gnu::weak, gnu::visibility("hidden")]] extern char thimble_kernels_end[];
}

namespace thimble::kernels {

void unmap_unused_families(const KernelSet& used) {
  char* const bounds[] = {thimble_kernels_avx512, thimble_kernels_avx2, thimble_kernels_sse4, thimble_kernels_portable,
                          thimble_kernels_end};
  const auto kernel = reinterpret_cast<std::uintptr_t>(used.convolve);
  const auto holds_kernel = [&](const char* begin, const char* end) {
    return kernel >= reinterpret_cast<std::uintptr_t>(begin) && kernel < reinterpret_cast<std::uintptr_t>(end);
  };
  if (!holds_kernel(bounds[0], thimble_kernels_end)) return;
  for (std::size_t family = 0; family + 1 < std::size(bounds); ++family) {
    if (holds_kernel(bounds[family], bounds[family + 1])) continue;
    // Inaccessible and not a hole, so that nothing else is mapped into the program. If this fails, they stay charged.
    const auto bytes = static_cast<std::size_t>(bounds[family + 1] - bounds[family]);
    if (mprotect(bounds[family], bytes, PROT_NONE) == 0) madvise(bounds[family], bytes, MADV_DONTNEED);
  }
}

}  // namespace thimble::kernels
