// The queue before one output, and the thread that empties it. Nothing that an output does holds up anything else.
//
// An event that fails is tried again at doubling intervals, and those behind it wait. One that can open a barrier goes
// before them all, and is dropped as soon as it is stale: each try first connects, and only then looks at its age.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "thimble/error.h"
#include "watch/event.h"
#include "watch/log.h"

namespace thimble::watch {

// A failure that another try would not mend.
struct Rejection : Error {
  using Error::Error;
};

// All calls come on the outbox's thread. They throw Error, whose message holds no secret.
class Sink {
 public:
  virtual ~Sink() = default;

  // Before each event, and a few times a second while there is none. It may connect, or tidy up.
  virtual void prepare() {}
  // Nothing may be sent any later than `seconds` from now.
  virtual void send(const Event& event, bool is_stale, double seconds) = 0;
  virtual void close() {}
};

struct Delivery {
  double timeout_seconds = 5;
  double fresh_seconds = 3;
  std::optional<int> retries;
  bool drops_stale = false;  // Even those that open nothing.
};

class Outbox {
 public:
  // Beyond these the oldest events, or the newest pictures, are dropped.
  static constexpr std::size_t kMostEvents = 256;
  static constexpr std::size_t kMostPictureBytes = std::size_t{1} << 20;
  static constexpr std::size_t kMemoryBytes = kMostEvents * 1024;  // Pictures aside.

  struct Tally {
    std::int64_t sent = 0;
    std::int64_t failures = 0;  // Of single tries.
    std::int64_t dropped = 0;
    std::size_t queued = 0;
    std::string problem;  // Empty while it works.
  };

  Outbox(std::string name, std::unique_ptr<Sink> sink, const Delivery& delivery, const Log& log);
  // Leaves its thread behind if that is stuck; see finish().
  ~Outbox();

  const std::string& name() const;
  Tally tally() const;

  void post(std::shared_ptr<const Event> event, bool opens = false);
  // For a source that can wait, such as a file: returns once the queue has room, or the output has failed.
  void wait_for_room() const;

  // What is queued gets one more try.
  void begin_closing();
  // False if the thread is still in its sink by then. The process must then end without running destructors.
  bool finish(Clock::time_point deadline);

 private:
  struct State;

  std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace thimble::watch
