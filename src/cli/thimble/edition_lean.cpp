#include "cli/thimble/edition.h"

namespace thimble::cli {

constinit const Edition kEdition;

}  // namespace thimble::cli
