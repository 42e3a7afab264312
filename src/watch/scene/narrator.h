// Turns what one camera's network sees, frame by frame, into events.
//
// A vehicle arrives when it has been seen to approach, is in a zone, and is read. So one that drives away, or that was
// there already, never does, however often it is hidden and seen again. A retreat ends the visit, and the next approach
// is another. It has no clock, threads or pictures of its own, so a test can play any scene to it.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "watch/scene/subjects.h"

namespace thimble::watch {

struct NarratorOptions {
  bool reads_plates = true;
  float least_text_confidence = 0.5F;
  double unread_seconds = 2;  // A vehicle that has stood unread for so long arrives without a text.
};

class Narrator {
 public:
  struct Hooks {
    // The event has its kind, its subject and its place. Its box is in fractions.
    std::function<void(Event, const Subject&)> tell;
    std::function<bool(const std::string& text)> is_listed;
    // Of the present frame. It may be empty.
    std::function<std::shared_ptr<const Pictures>(const vision::Box& fractions)> take_pictures;
  };

  // No more subjects than this hold pictures.
  static constexpr std::size_t kMostPictured = 3;

  Narrator(const NarratorOptions& options, Layout layout, Hooks hooks);

  // Subjects are kept, and where they are is worked out again without events.
  void set_layout(Layout layout);
  const Layout& layout() const { return layout_; }
  std::span<const Subject> subjects() const { return subjects_.all(); }

  // For each frame that the network has looked at. `seconds` never go back.
  void add(std::span<const Seen> seen, double seconds, float aspect);
  // The camera is lost for now, or its source has ended.
  void interrupt(bool is_final);
  // Whether the next frames can bring an event even if nothing in the picture changes.
  bool is_unsettled() const;

 private:
  bool is_read(const Subject& subject) const;
  bool is_sure(const Subject& subject) const;
  bool is_listed(const Subject& subject) const { return is_read(subject) && hooks_.is_listed(subject.plate.text); }
  bool speaks(Subject& subject);
  Point place_of(const Subject& subject) const;
  std::string zone_of(const Subject& subject) const;
  void tell(EventKind kind, Subject& subject, Event event = {});
  void narrate(Subject& subject);
  void note_step(Subject& subject) const;
  void follow_places(Subject& subject);
  void follow_lines(Subject& subject, Point place);
  void follow_visit(Subject& subject);
  void tell_arrival(Subject& subject);
  void conclude(Subject& subject, bool has_gone);
  void keep_pictures(Subject& subject);

  const NarratorOptions options_;
  Layout layout_;
  const Hooks hooks_;
  Subjects subjects_;
  std::vector<Seen> unmasked_;
  double seconds_ = 0;
  std::optional<double> opened_seconds_;  // Of the first frame since it began or was interrupted.
  float aspect_ = 1;
};

}  // namespace thimble::watch
