// Something that happened before a camera, or to one. docs/watch.md describes each kind and its JSON.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "vision/box.h"

namespace thimble::watch {

using Clock = std::chrono::steady_clock;

enum class EventKind {
  arrived,
  leaving,
  present,
  entered,
  exited,
  waiting,
  crossed,
  camera_lost,
  camera_restored,
  lagging,
  caught_up
};
inline constexpr std::array<std::string_view, 11> kEventNames{"arrived",         "leaving", "present",  "entered",
                                                              "exited",          "waiting", "crossed",  "camera_lost",
                                                              "camera_restored", "lagging", "caught_up"};

enum class Motion { standing, approaching, leaving, passing };
inline constexpr std::array<std::string_view, 4> kMotionNames{"standing", "approaching", "leaving", "passing"};

// JPEG files.
struct Pictures {
  std::string scene;
  std::string detail;  // The plate or the object.
};

// What the allow-list says of a plate.
struct Verdict {
  bool is_listed = false;  // By an entry that is valid now.
  std::string entry;       // As the list spells it. An entry that is not valid is named too.
  std::string name;
  std::string reason;
};

struct Event {
  EventKind kind = EventKind::arrived;
  std::string id;
  std::string camera;
  double unix_seconds = 0;       // When its frame was captured,
  Clock::time_point captured;    // and the same on a clock that is never set.
  std::optional<double> offset;  // Seconds into a file.
  std::string detail;            // Of an outage or a lag.

  std::int64_t subject = 0;  // From 1 for each camera. 0 if the event is about the camera.
  std::string label;
  float score = 0;
  vision::Box box;  // In pixels of the camera's frames.
  Motion motion = Motion::standing;
  std::string zone;
  std::string line;
  std::string side;  // Of the line, to which it has crossed.

  std::optional<std::string> text;  // For a plate. Empty if it is unread.
  float text_confidence = 0;
  std::optional<Verdict> verdict;  // If there is a list.
  std::shared_ptr<const Pictures> pictures;

  std::string_view name() const { return kEventNames[static_cast<std::size_t>(kind)]; }
  // Only an arrival is let in.
  bool is_allowed() const { return kind == EventKind::arrived && verdict && verdict->is_listed; }
};

// One line, without its break. A stale event says so, and is never allowed.
std::string to_json(const Event& event, bool is_stale = false);

// As in 2026-12-25T11:43:07.138Z.
std::string utc_text(double unix_seconds);

double unix_now();

inline double seconds_since(Clock::time_point then) {
  return std::chrono::duration<double>(Clock::now() - then).count();
}
inline Clock::time_point after_seconds(double seconds, Clock::time_point from = Clock::now()) {
  return from + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace thimble::watch
