#include "base/naming.h"

#include "base/error.h"

namespace thimble {

void rethrow_naming(const std::string& name) {
  try {
    throw;
  } catch (const BudgetError& error) {
    throw BudgetError(format("{}: {}", name, error.what()), error.needed_bytes());
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(name) != std::string_view::npos) throw;
    fail("{}: {}", name, error.what());
  }
}

}  // namespace thimble
