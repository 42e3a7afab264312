#include "watch/eyes.h"

#include "base/paths.h"
#include "tasks/plates/built_in.h"

namespace thimble::watch {

Eyes::Eyes(const tasks::Context& context, const ModelConfig& config, bool reads_plates, LoadNetwork load)
    : fingerprint_(config.fingerprint) {
  if (reads_plates) {
    const tasks::PlateNetworks networks{load(config.detector ? *config.detector : tasks::built_in_plate_detector()),
                                        load(config.reader ? *config.reader : tasks::built_in_plate_reader())};
    plates_.emplace(context, networks, config.options);
  } else {
    objects_.emplace(context, load(config.detector.value()), config.options.detect);
  }
}

bool Eyes::can_see(const std::string& label) const {
  // A model that chooses its own boxes may not say how many classes it has.
  const int classes = plates_ ? 1 : objects_.value().names().count();
  for (int index = 0; index < classes; ++index) {
    if (lower_case(this->label(index)) == label) return true;
  }
  return classes == 0;
}

void Eyes::add_to(tasks::GpuUse& use) {
  use.add(task().session());
  if (plates_) use.add(plates_->text_task().session());
}

std::span<const Seen> Eyes::look(const tasks::PictureSource& frame, vision::Tracker& tracker, double seconds) {
  const auto width = static_cast<float>(frame.size().width);
  const auto height = static_cast<float>(frame.size().height);
  const auto in_fractions = [&](const auto& box) {
    return vision::Box{box.x1 / width, box.y1 / height, box.x2 / width, box.y2 / height};
  };
  seen_.clear();
  if (plates_) {
    for (const tasks::Sighting& plate : plates_->find(frame))
      seen_.push_back({.box = in_fractions(plate.box), .score = plate.score, .reading = plate.reading});
    return seen_;
  }
  // The tracker gets the same units from a camera's small stream as from its large one.
  constexpr float kTrackedSide = 1000;
  scaled_.clear();
  for (const Detection& found : objects_.value().find(frame)) {
    const vision::Box box = in_fractions(found);
    seen_.push_back({box, found.score, found.class_index});
    scaled_.push_back({found.class_index, found.score, box.x1 * kTrackedSide, box.y1 * kTrackedSide,
                       box.x2 * kTrackedSide, box.y2 * kTrackedSide});
  }
  const std::span<const std::int64_t> tracks = tracker.update(scaled_, seconds);
  for (std::size_t index = 0; index < tracks.size(); ++index) seen_[index].track = tracks[index];
  std::erase_if(seen_, [](const Seen& each) { return each.track == vision::Tracker::kNoTrack; });
  return seen_;
}

}  // namespace thimble::watch
