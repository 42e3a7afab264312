#include "streams/survey.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <thread>

#include "base/error.h"

namespace thimble::streams {
namespace {

// For all files together. Beyond its share of this, only a file's index tells of large packets.
constexpr std::size_t kScanBytes = 32 * kMiB;
// Enough for a camera's connection, its first key frame and the codec that reads it.
constexpr std::size_t kCameraBytes = 4 * kMiB;

video::Outcome survey_one(video::DecoderSettings settings, std::size_t room_bytes, std::size_t scan_bytes) {
  settings.allowance = std::make_shared<video::Allowance>(room_bytes);
  // These two choose other decoders, which change the forecast. The rest would only load a driver.
  if (settings.hardware != "jetson" && settings.hardware != "v4l2m2m") settings.hardware = "none";
  const std::unique_ptr<video::Decoder> decoder(video::load_plugin().new_decoder(settings));
  return decoder ? decoder->survey(scan_bytes) : video::Outcome{video::Status::failed, "out of memory"};
}

std::vector<video::Outcome> survey_all(std::size_t count, FunctionRef<video::DecoderSettings(std::size_t)> source_at,
                                       std::size_t room_bytes) {
  std::vector<video::Outcome> outcomes(count);
  std::vector<std::size_t> cameras;
  for (std::size_t index = 0; index < count; ++index) {
    const video::DecoderSettings source = source_at(index);
    if (source.is_live) {
      cameras.push_back(index);
    } else {
      outcomes[index] = survey_one(source, room_bytes, kScanBytes / count);
    }
  }
  if (cameras.empty()) return outcomes;

  video::load_plugin();  // It may throw, which a thread must not.
  const std::size_t at_once = std::clamp<std::size_t>(room_bytes / kCameraBytes, 1, cameras.size());
  std::atomic<std::size_t> taken = 0;
  const auto ask_cameras = [&] {
    for (std::size_t turn = taken++; turn < cameras.size(); turn = taken++)
      outcomes[cameras[turn]] = survey_one(source_at(cameras[turn]), room_bytes / at_once, 0);
  };
  std::vector<std::jthread> others;
  while (others.size() + 1 < at_once) others.emplace_back(ask_cameras);
  ask_cameras();
  others.clear();
  return outcomes;
}

}  // namespace

std::vector<video::Outcome> survey(std::size_t count, FunctionRef<video::DecoderSettings(std::size_t)> source_at,
                                   std::size_t room_bytes) {
  std::vector<video::Outcome> outcomes = survey_all(count, source_at, room_bytes);
  std::vector<std::size_t> waiting;
  for (std::size_t index = 0; index < count; ++index) {
    if (outcomes[index].awaits_system_ffmpeg) waiting.push_back(index);
  }
  if (waiting.empty() || room_bytes < kRoomToLoadSystemBytes) return outcomes;
  try {
    video::system_plugin();
  } catch (const Error& error) {
    for (const std::size_t index : waiting) outcomes[index] = {video::Status::failed, error.what()};
    return outcomes;
  }
  const std::vector<video::Outcome> again = survey_all(
      waiting.size(), [&](std::size_t at) { return source_at(waiting[at]); }, room_bytes - video::kSystemLoadingBytes);
  for (std::size_t at = 0; at < waiting.size(); ++at) outcomes[waiting[at]] = again[at];
  return outcomes;
}

}  // namespace thimble::streams
