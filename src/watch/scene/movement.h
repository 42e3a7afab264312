// Whether a box stands, approaches or leaves, from its place and size over time.
//
// A box also changes when something hides a part of it, and a lorry that uncovers a parked plate must not look like an
// approach. Hiding moves one edge, and changes one side's length. So a shift counts only as far as two opposite edges
// share it, and growth only as far as the width and the height share it.
//
// Progress is measured from an anchor, and not from frame to frame, so jitter never adds up. Each time it comes to a
// whole step (a tenth in size, for example), that is an approach or a retreat, and the anchor moves on.
#pragma once

#include <optional>

#include "vision/box.h"
#include "watch/event.h"
#include "watch/scene/layout.h"

namespace thimble::watch {

class Movement {
 public:
  // A box that has not moved for so long stands.
  static constexpr double kStillSeconds = 1.5;

  // Boxes are in any unit that is the same across and down. One that is not whole touches the picture's edge. Returns
  // the step that this sighting completes, if it does.
  std::optional<Motion> add(const vision::Box& seen, bool is_whole, double seconds, Approach approach);

  const vision::Box& box() const { return box_; }
  // Where it should be by now, if it has kept its speed.
  vision::Box expected_at(double seconds) const;
  double last_seconds() const { return last_seconds_; }
  bool has_moved() const { return has_moved_; }
  // These are as of its last sighting.
  double still_seconds() const { return last_seconds_ - moved_seconds_; }
  Motion motion() const;
  // It has stood, and has not really left that place since.
  bool is_parked() const { return parked_at_.has_value(); }

 private:
  void follow_rest(float elapsed);
  void note_move();

  vision::Box box_;  // Smoothed.
  vision::Box rest_;
  std::optional<vision::Box> anchor_;
  std::optional<vision::Box> parked_at_;
  Point speed_;
  bool has_been_seen_ = false;
  bool has_moved_ = false;
  bool is_displaced_ = false;  // From `rest_`, at the last sighting.
  double last_seconds_ = 0;
  double moved_seconds_ = 0;
  Motion heading_ = Motion::passing;
};

}  // namespace thimble::watch
