// What the frame loop shows of its cameras to other threads: the page, the metrics and MQTT's availability.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "tasks/gpu_use.h"
#include "tasks/picture_task.h"
#include "watch/event.h"

namespace thimble::watch {

struct CameraStatus {
  std::string name;
  bool is_online = false;
  bool is_lagging = false;
  std::int64_t frames = 0;
  std::int64_t looks = 0;  // The frames that the network has seen.
  std::int64_t dropped = 0;
  double lag_seconds = 0;
  std::array<std::int64_t, kEventNames.size()> events{};

  std::string layout_json;
  // The live view is made only while someone asks for it.
  Clock::time_point view_wanted_until;
  Clock::time_point view_made;
  std::shared_ptr<const std::string> view_jpeg;
  std::string subjects_json = "[]";
};

struct Board {
  std::mutex mutex;
  std::vector<CameraStatus> cameras;  // Their number and names never change.
  std::string list_problem;
  tasks::GpuUse gpu;
  tasks::BatchTally batches;
  Clock::time_point last_turn = Clock::now();  // Of the frame loop.
};

}  // namespace thimble::watch
