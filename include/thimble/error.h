#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

#include "thimble/export.h"

namespace thimble {

/// Bad input or a failed operation. `what()` names the cause.
class THIMBLE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The work cannot be done inside the memory budget. It is thrown before the memory is allocated.
class THIMBLE_API BudgetError : public Error {
 public:
  BudgetError(const std::string& message, std::size_t needed_bytes) : Error(message), needed_bytes_(needed_bytes) {}

  /// The smallest budget that works.
  std::size_t needed_bytes() const noexcept { return needed_bytes_; }

 private:
  std::size_t needed_bytes_;
};

}  // namespace thimble
