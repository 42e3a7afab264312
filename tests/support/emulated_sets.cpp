#include "support/emulated_sets.h"

#include <algorithm>

#include "kernels/dot/dot_kernels.h"
#include "kernels/targets.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <ucontext.h>

#include <cmath>
#include <csignal>
#include <cstring>

#include "base/float16.h"
#endif

namespace thimble::testing {

#if defined(__x86_64__)
namespace {

// The parts of XSAVE's area that hold vector registers: the low 16 bytes of the first 16 registers, their next 16,
// their last 32, and all of the other 16 registers.
struct Component {
  unsigned number;
  unsigned first_register;
  unsigned first_byte;
  unsigned bytes_each;
  unsigned offset;  // In the area. CPUID gives all but the first's.
};

constexpr unsigned kInUseOffset = 512;
Component components[] = {{1, 0, 0, 16, 160}, {2, 0, 16, 16, 0}, {6, 0, 32, 32, 0}, {7, 16, 0, 64, 0}};

struct Register {
  std::uint8_t bytes[64] = {};
};

// Calls body(the register's bytes in the area, its first byte, their number) for each component that has some.
template <class Body>
void for_each_part(std::uint8_t* area, unsigned number, const Body& body) {
  for (const Component& part : components) {
    if (part.offset == 0 || number - part.first_register >= 16) continue;
    // A component that is all zeros is not written, and its bit is clear.
    if ((area[kInUseOffset] >> part.number & 1) == 0)
      std::memset(area + part.offset, 0, std::size_t{16} * part.bytes_each);
    area[kInUseOffset] |= 1 << part.number;
    body(area + part.offset + std::size_t{number % 16} * part.bytes_each, part.first_byte, part.bytes_each);
  }
}

Register read_register(std::uint8_t* area, unsigned number) {
  Register value;
  for_each_part(area, number, [&](const std::uint8_t* at, unsigned first, unsigned count) {
    std::memcpy(value.bytes + first, at, count);
  });
  return value;
}

void add_byte_products(std::uint8_t* sum, const std::uint8_t* unsigned_bytes, const std::uint8_t* signed_bytes) {
  std::uint32_t total = 0;
  std::memcpy(&total, sum, sizeof total);
  for (int i = 0; i < 4; ++i) total += unsigned_bytes[i] * static_cast<std::int8_t>(signed_bytes[i]);
  std::memcpy(sum, &total, sizeof total);
}

void add_bfloat16_products(std::uint8_t* sum, const std::uint8_t* left, const std::uint8_t* right) {
  float total = 0;
  std::memcpy(&total, sum, sizeof total);
  for (const int i : {2, 0}) {
    total =
        std::fma(bfloat16_to_float(left[i] | left[i + 1] << 8), bfloat16_to_float(right[i] | right[i + 1] << 8), total);
  }
  std::memcpy(sum, &total, sizeof total);
}

// vpdpbusd and vdpbf16ps, between registers and without masks, which is how the kernels write them.
void emulate(int /*signal*/, siginfo_t* /*info*/, void* context) {
  mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
  const auto* code =
      reinterpret_cast<const std::uint8_t*>(machine.gregs[REG_RIP]);  // NOLINT(performance-no-int-to-ptr)
  const bool is_evex = code[0] == 0x62;
  const unsigned length = is_evex ? 6 : 5;
  const unsigned opcode = code[length - 2];
  const unsigned operands = code[length - 1];
  const unsigned prefix = code[2] & 3;
  const bool is_known = (opcode == 0x50 && prefix == 1) || (is_evex && opcode == 0x52 && prefix == 2);
  if ((!is_evex && code[0] != 0xc4) || (code[1] & 7) != 2 || !is_known || operands >> 6 != 3) {
    std::signal(SIGILL, SIG_DFL);
    return;
  }
  // The high bits of register numbers are stored inverted.
  const auto high_bit = [&](int byte, int bit) { return ~code[byte] >> bit & 1U; };
  const unsigned target = (operands >> 3 & 7) | high_bit(1, 7) << 3 | (is_evex ? high_bit(1, 4) << 4 : 0);
  const unsigned first = (~code[2] >> 3 & 15) | (is_evex ? high_bit(3, 3) << 4 : 0);
  const unsigned second = (operands & 7) | high_bit(1, 5) << 3 | (is_evex ? high_bit(1, 6) << 4 : 0);
  const unsigned bytes = 16 << (is_evex ? code[3] >> 5 & 3 : code[2] >> 2 & 1);

  auto* area = reinterpret_cast<std::uint8_t*>(machine.fpregs);
  Register sums = read_register(area, target);
  const Register left = read_register(area, first);
  const Register right = read_register(area, second);
  for (unsigned at = 0; at < bytes; at += 4) {
    (opcode == 0x50 ? add_byte_products : add_bfloat16_products)(sums.bytes + at, left.bytes + at, right.bytes + at);
  }
  std::fill(sums.bytes + bytes, std::end(sums.bytes), 0);
  for_each_part(area, target,
                [&](std::uint8_t* at, unsigned from, unsigned count) { std::memcpy(at, sums.bytes + from, count); });
  machine.gregs[REG_RIP] += length;
}

}  // namespace

std::vector<const kernels::KernelSet*> emulated_sets() {
  const std::vector<const kernels::KernelSet*> supported = kernels::supported_sets();
  const auto runs = [&](const kernels::KernelSet& set) { return std::ranges::count(supported, &set) > 0; };
  std::vector<const kernels::KernelSet*> sets;
  if (runs(kernels::kAvx512Set) && !runs(kernels::kAvx512Bf16Set)) sets.push_back(&kernels::kAvx512Bf16Set);
  if (runs(kernels::kAvx2Set) && !runs(kernels::kAvxVnniSet)) sets.push_back(&kernels::kAvxVnniSet);
  if (sets.empty()) return sets;

  constexpr unsigned kXsaveLeaf = 0xd;
  for (Component& part : components) {
    unsigned unused = 0;
    if (part.number == 2 || (part.number > 2 && runs(kernels::kAvx512Set))) {
      __get_cpuid_count(kXsaveLeaf, part.number, &unused, &part.offset, &unused, &unused);
    }
  }
  struct sigaction action{};
  action.sa_sigaction = emulate;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGILL, &action, nullptr);
  return sets;
}
#else
std::vector<const kernels::KernelSet*> emulated_sets() { return {}; }
#endif

std::vector<const kernels::KernelSet*> narrow_sets(bool with_emulated) {
  static const kernels::KernelSet plain = [] {
    kernels::KernelSet set = *kernels::supported_sets().front();
    set.name = "plain";
    set.byte_dot = &kernels::kPlainBytes;
    set.half_dot = &kernels::kPlainHalves;
    return set;
  }();
  std::vector<const kernels::KernelSet*> sets = kernels::supported_sets();
  sets.push_back(&plain);
  if (with_emulated) std::ranges::copy(emulated_sets(), std::back_inserter(sets));
  return sets;
}

}  // namespace thimble::testing
