// A thread's floating-point controls: rounding, traps, and what becomes of subnormals.
//
// On x86, an operation that reads or makes a subnormal can take a hundred cycles, and the weights of a dead channel
// make many. So a network runs with them flushed to zero. The mode belongs to the thread, and the thread to the caller,
// so it is only ever changed for a scope. On processors other than x86-64 and AArch64 nothing is changed.
#pragma once

#include <cstdint>

namespace thimble {

class FloatMode {
 public:
  // The calling thread's.
  static FloatMode current();
  // The same, but subnormal operands and results of float32 and float64 arithmetic are zero.
  FloatMode flushing_subnormals() const;

  // Makes it the calling thread's. The flags of exceptions that have been raised stay.
  void apply() const;

  bool operator==(const FloatMode&) const = default;

 private:
  explicit FloatMode(std::uint64_t controls) : controls_(controls) {}

  std::uint64_t controls_;
};

// Keeps the calling thread in a mode until the end of the scope.
class FloatModeScope {
 public:
  explicit FloatModeScope(FloatMode mode) { mode.apply(); }
  FloatModeScope(const FloatModeScope&) = delete;
  FloatModeScope& operator=(const FloatModeScope&) = delete;
  ~FloatModeScope() { previous_.apply(); }

 private:
  const FloatMode previous_ = FloatMode::current();
};

}  // namespace thimble
