// Checks of what the code itself must keep true. A failed check aborts; bad input is reported by base/error.h instead.
//
// THIMBLE_CHECK is always made. THIMBLE_DEBUG_CHECK is for hot code: it is made unless NDEBUG is defined, as in the
// sanitizers' build. Otherwise its condition is compiled but never evaluated, so it must have no side effects.
//
// This header includes nothing, so that the kernels can use it: each is compiled for an instruction set of its own, and
// must bring no inline function that the linker could share with baseline code.
#pragma once

namespace thimble {

[[noreturn]] void abort_on_broken_invariant(const char* condition, const char* file, int line) noexcept;

}  // namespace thimble

#ifndef __FILE_NAME__
#define __FILE_NAME__ __FILE__
#endif

#define THIMBLE_CHECK(condition)               \
  (__builtin_expect(!!(condition), 1) ? void() \
                                      : ::thimble::abort_on_broken_invariant(#condition, __FILE_NAME__, __LINE__))

#ifdef NDEBUG
#define THIMBLE_DEBUG_CHECK(condition) static_cast<void>(false && (condition))
#else
#define THIMBLE_DEBUG_CHECK(condition) THIMBLE_CHECK(condition)
#endif
