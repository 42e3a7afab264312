// A job goes from a protocol's thread through the queue to a worker, and back through that protocol's mailbox.
// Whoever holds it is its only user.
#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "server/intake/refusal.h"
#include "server/intake/spool.h"
#include "thimble/detection.h"
#include "vision/letterbox.h"

namespace thimble::server {

using Clock = std::chrono::steady_clock;

class Mailbox;

struct Found {
  Detection detection;
  std::string plate;  // Empty for an object, and for a plate that is unread.
  float plate_confidence = 0;
  std::string shapes;  // Its mask, key points or corners, as a member of a JSON object. Empty for none.
};

// The most text that the shapes of one reply take together. The objects beyond that have only their boxes.
inline constexpr std::size_t kMostShapeBytes = std::size_t{128} * 1024;

struct Job {
  virtual ~Job() = default;
  // Whether nobody waits for the answer any more. Called by the worker.
  virtual bool is_abandoned() const { return false; }

  std::optional<std::size_t> detector;  // Its place among the server's. Without one, the job is to read plates.
  std::optional<float> confidence;
  std::optional<Spool> content;  // An encoded picture; or with `is_raw`, RGB rows of `size`.
  bool is_raw = false;
  vision::Size size;
  Mailbox* reply_to = nullptr;
  Clock::time_point queued_at;

  Status status = Status::ok;
  std::string error;
  std::vector<Found> found;  // Best first.
  std::size_t shapes_left_out = 0;
  Clock::duration working_time{};
};

using JobPtr = std::unique_ptr<Job>;

// Finished jobs, for a thread that waits on descriptors.
class Mailbox {
 public:
  Mailbox();

  // Readable while something has been posted and not collected.
  int descriptor() const { return event_.get(); }
  // Releases the job's content.
  void post(JobPtr job);
  // Makes the descriptor readable without a job.
  void ring();
  std::vector<JobPtr> collect();

 private:
  FileDescriptor event_;
  std::mutex mutex_;
  std::vector<JobPtr> jobs_;
};

// Each protocol has a lane, and the lanes take turns: Frigate gives up long before a full HTTP lane would clear.
enum class Lane { http, zmq };

class JobQueue {
 public:
  explicit JobQueue(std::size_t lane_length) : lane_length_(lane_length) {}

  // Throws a Refusal if the lane is full or the queue closed.
  void push(Lane lane, JobPtr job);
  // Waits for a job that is still wanted; the others go back refused. Null once the queue is closed.
  JobPtr pop();
  // Takes those that wait for the same network as `job`, up to `most` of them. It does not wait.
  std::vector<JobPtr> pop_alike(const Job& job, std::size_t most);
  // Sends the waiting jobs back refused.
  void close();
  std::size_t waiting() const;

 private:
  JobPtr take_next();

  const std::size_t lane_length_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::array<std::deque<JobPtr>, 2> lanes_;
  std::size_t next_lane_ = 0;
  bool is_closed_ = false;
};

inline constexpr char kStoppingMessage[] = "the server is stopping";

}  // namespace thimble::server
