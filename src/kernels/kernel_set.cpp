#include "kernels/kernel_set.h"

#include <sys/auxv.h>

#include <cstdlib>
#include <string>

#include "base/error.h"
#include "kernels/targets.h"
#include "kernels/unused_families.h"

namespace thimble::kernels {
namespace {

const KernelSet& choose_set() {
  const std::vector<const KernelSet*> sets = supported_sets();
  const char* wanted = std::getenv("THIMBLE_TARGET");
  if (wanted == nullptr || *wanted == '\0') return *sets.front();
  std::string names;
  for (const KernelSet* set : sets) {
    if (std::string_view(wanted) == set->name) return *set;
    names += format("{}{}", names.empty() ? "" : ", ", set->name);
  }
  fail("THIMBLE_TARGET is \"{}\", but this CPU runs only: {}", wanted, names);
}

}  // namespace

std::vector<const KernelSet*> supported_sets() {
  std::vector<const KernelSet*> sets;
#if defined(__x86_64__)
  // These also check that the operating system saves the wide registers.
  const bool sse4 = __builtin_cpu_supports("sse4.2");
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  const bool vnni = avx512 && __builtin_cpu_supports("avx512vnni");
  if (vnni && __builtin_cpu_supports("avx512bf16")) sets.push_back(&kAvx512Bf16Set);
  if (vnni) sets.push_back(&kAvx512VnniSet);
  if (avx512) sets.push_back(&kAvx512Set);
  if (avx2 && __builtin_cpu_supports("avxvnni")) sets.push_back(&kAvxVnniSet);
  if (avx2) sets.push_back(&kAvx2Set);
  if (sse4) sets.push_back(&kSse4Set);
#elif defined(__aarch64__)
  constexpr unsigned long kDotAndHalf = HWCAP_ASIMDDP | HWCAP_ASIMDHP;
  if ((getauxval(AT_HWCAP) & kDotAndHalf) == kDotAndHalf) sets.push_back(&kNeonDotSet);
#endif
  sets.push_back(&kBaselineSet);
  return sets;
}

const KernelSet& default_set() {
  static const KernelSet& set = []() -> const KernelSet& {
    const KernelSet& chosen = choose_set();
    unmap_unused_families(chosen);
    return chosen;
  }();
  return set;
}

}  // namespace thimble::kernels
