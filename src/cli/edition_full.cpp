#include "cli/detect_video.h"
#include "cli/edition.h"
#include "cli/pack_command.h"

namespace thimble::cli {

constinit const Edition kEdition{.define_pack = define_pack,
                                 .save_annotated = media::save_annotated,
                                 .detect_in_video = detect_in_video,
                                 .move_to_gpu = move_to_gpu};

}  // namespace thimble::cli
