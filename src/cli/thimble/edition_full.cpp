#include "cli/detect/video.h"
#include "cli/pack/command.h"
#include "cli/thimble/edition.h"

namespace thimble::cli {

constinit const Edition kEdition{.kind = Edition::Kind::full,
                                 .define_pack = define_pack,
                                 .save_annotated = media::save_annotated,
                                 .detect_in_video = detect_in_video,
                                 .open_context = tasks::open_context};

}  // namespace thimble::cli
