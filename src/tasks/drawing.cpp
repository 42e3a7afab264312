#include "tasks/drawing.h"

#include <algorithm>

namespace thimble::tasks {
namespace {

constexpr std::size_t kMostDrawn = 1000;

}  // namespace

std::vector<media::Annotation> annotations_of(std::span<const Detection> detections, const inspect::ClassNames& names,
                                              const vision::Shapes& shapes, std::span<const std::int64_t> tracks) {
  const std::span drawn = detections.first(std::min(detections.size(), kMostDrawn));
  std::vector<media::Annotation> annotations;
  annotations.reserve(drawn.size());
  for (const Detection& found : drawn) {
    const std::size_t object = annotations.size();
    annotations.push_back({found.x1, found.y1, found.x2, found.y2, found.class_index, names.name(found.class_index),
                           found.score, tracks.empty() ? -1 : tracks[object], &shapes, object});
  }
  return annotations;
}

std::vector<media::Annotation> annotations_of(std::span<const Sighting> plates) {
  const std::span drawn = plates.first(std::min(plates.size(), kMostDrawn));
  std::vector<media::Annotation> annotations;
  annotations.reserve(drawn.size());
  for (const auto& [box, score, reading] : drawn) {
    annotations.push_back(
        {box.x1, box.y1, box.x2, box.y2, 0, reading.text.empty() ? "unread" : reading.text, reading.confidence});
  }
  return annotations;
}

// For a wider frame than is usual, the decoder's own margin covers the difference.
std::size_t frame_drawing_bytes(std::size_t results) {
  const std::size_t drawn = std::min(results, kMostDrawn);
  return media::AnnotatedRows::memory_bytes(media::kUsualMostWidth, drawn) + drawn * sizeof(media::Annotation);
}

std::size_t saving_bytes(const media::Picture& picture, std::size_t results) {
  const std::size_t drawn = std::min(results, kMostDrawn);
  return media::saving_bytes(picture, drawn) + drawn * sizeof(media::Annotation);
}

}  // namespace thimble::tasks
