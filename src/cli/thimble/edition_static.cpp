#include "cli/thimble/edition.h"

namespace thimble::cli {

constinit const Edition kEdition{.kind = Edition::Kind::static_twin};

}  // namespace thimble::cli
