#include "tasks/quantize/workshop.h"

#include <exception>
#include <vector>

#include "base/arithmetic.h"

namespace thimble::tasks::quantizer {

void Workshop::in_parallel(std::size_t count, FunctionRef<void(std::size_t)> task) const {
  std::vector<std::exception_ptr> errors(count);
  pool.run(checked_cast<int>(count), [&](int index, int /*thread*/) {
    try {
      task(index);
    } catch (...) {
      errors[index] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace thimble::tasks::quantizer
