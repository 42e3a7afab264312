#include "cli/edition.h"
#include "cli/pack_command.h"

namespace thimble::cli {

constinit const Edition kEdition{.define_pack = define_pack, .save_annotated = media::save_annotated};

}  // namespace thimble::cli
