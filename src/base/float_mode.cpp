#include "base/float_mode.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace thimble {
namespace {

#if defined(__x86_64__)
// MXCSR also holds the six exception flags. Bit 15 flushes results, and bit 6 operands.
constexpr std::uint64_t kFlagBits = 0x3f;
constexpr std::uint64_t kFlushBits = 1U << 15 | 1U << 6;

std::uint64_t read_register() { return _mm_getcsr(); }
void write_register(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
// FPCR.FZ flushes both. float16 has a bit of its own, which stays as it is: its subnormals start at 6e-5.
constexpr std::uint64_t kFlagBits = 0;
constexpr std::uint64_t kFlushBits = 1U << 24;

std::uint64_t read_register() {
  std::uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void write_register(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#else
constexpr std::uint64_t kFlagBits = 0;
constexpr std::uint64_t kFlushBits = 0;

std::uint64_t read_register() { return 0; }
void write_register(std::uint64_t /*bits*/) {}
#endif

}  // namespace

FloatMode FloatMode::current() { return FloatMode(read_register() & ~kFlagBits); }

FloatMode FloatMode::flushing_subnormals() const { return FloatMode(controls_ | kFlushBits); }

// Writing the register stalls the pipeline, and workers come here for every task.
void FloatMode::apply() const {
  const std::uint64_t bits = read_register();
  if ((bits & ~kFlagBits) != controls_) write_register((bits & kFlagBits) | controls_);
}

}  // namespace thimble
