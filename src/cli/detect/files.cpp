#include "cli/detect/files.h"

#include "base/file.h"
#include "base/format.h"
#include "base/paths.h"
#include "cli/thimble/edition.h"
#include "tasks/drawing.h"

namespace thimble::cli {
namespace {

// The source's own, unless that is wrong for its content.
std::string_view extension_for(std::string_view source, media::PictureFormat format) {
  const bool is_png = format == media::PictureFormat::png;
  const std::string own = lower_case_extension(source);
  if (is_png ? own == "png" : own == "jpg" || own == "jpeg") return source.substr(source.size() - own.size());
  return is_png ? "png" : "jpg";
}

}  // namespace

void save_picture(const std::string& folder, const media::Picture& picture, const PictureResult& result,
                  const inspect::ClassNames& names) {
  const std::string name = format("{}.{}", result.stem, extension_for(result.source, picture.saved_format()));
  kEdition.save_annotated(picture, tasks::annotations_of(result.detections, names, result.shapes, result.tracks),
                          join_path(folder, name));
}

void save_label_text(const std::string& folder, const PictureResult& result, YoloFields fields) {
  AtomicFile file(join_path(folder, format("{}.txt", result.stem)));
  make_yolo_format(fields, false)->add(result, [&](std::string_view text) { file.write(text); });
  file.commit();
}

}  // namespace thimble::cli
