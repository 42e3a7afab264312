#include "cli/detection_files.h"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <vector>

#include "base/file.h"
#include "base/format.h"
#include "base/paths.h"
#include "cli/edition.h"
#include "media/annotate.h"

namespace thimble::cli {
namespace {

// More would only hide the picture.
constexpr std::size_t kMostDrawn = 1000;

// The source's own, unless that is wrong for its content.
std::string_view extension_for(std::string_view source, media::PictureFormat format) {
  const bool is_png = format == media::PictureFormat::png;
  const std::string own = lower_case_extension(source);
  if (is_png ? own == "png" : own == "jpg" || own == "jpeg") return source.substr(source.size() - own.size());
  return is_png ? "png" : "jpg";
}

bool lies_in(const std::string& folder, std::string_view path) {
  return is_same_file(folder, format("{}.", path.substr(0, path.size() - file_name(path).size())));
}

}  // namespace

void require_apart_from_sources(const std::string& folder, const media::PictureList& pictures) {
  if (!is_folder(folder)) return;
  for (std::size_t index = 0; index < pictures.size(); ++index) {
    const std::string source = pictures.path(index);
    char target[PATH_MAX];  // Of a link.
    if (is_piped(source) || realpath(source.c_str(), target) == nullptr) continue;
    if (lies_in(folder, source) || lies_in(folder, target)) {
      throw UsageError(format("--save {} would overwrite pictures such as {}; name another folder", folder, source));
    }
  }
}

std::vector<media::Annotation> annotations_of(std::span<const Detection> detections, const ClassNames& names) {
  const std::span drawn = detections.first(std::min(detections.size(), kMostDrawn));
  std::vector<media::Annotation> annotations;
  annotations.reserve(drawn.size());
  for (const Detection& found : drawn) {
    annotations.push_back(
        {found.x1, found.y1, found.x2, found.y2, found.class_index, names.name(found.class_index), found.score});
  }
  return annotations;
}

std::size_t drawing_bytes(int width, std::size_t max_detections) {
  const std::size_t drawn = std::min(max_detections, kMostDrawn);
  return media::AnnotatedRows::memory_bytes(width, drawn) + drawn * sizeof(media::Annotation);
}

void save_picture(const std::string& folder, const media::Picture& picture, const PictureResult& result,
                  const ClassNames& names) {
  const std::string name = format("{}.{}", result.stem, extension_for(result.source, picture.format()));
  kEdition.save_annotated(picture, annotations_of(result.detections, names), join_path(folder, name));
}

std::size_t save_picture_bytes(const media::Picture& picture, std::size_t max_detections) {
  const std::size_t drawn = std::min(max_detections, kMostDrawn);
  return media::saving_bytes(picture, drawn) + drawn * sizeof(media::Annotation);
}

void save_label_text(const std::string& folder, const PictureResult& result, bool with_scores) {
  AtomicFile file(join_path(folder, format("{}.txt", result.stem)));
  make_yolo_format(with_scores, false)->add(result, [&](std::string_view text) { file.write(text); });
  file.commit();
}

}  // namespace thimble::cli
