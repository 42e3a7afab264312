// FFmpeg's ways out of a failed allocation are little travelled, and the allowance sends it down all of them.
#include <gtest/gtest.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "support/run_program.h"
#include "support/temporary_folder.h"
#include "video/plugin.h"

namespace thimble::video {
namespace {

constexpr int kFrames = 4;
// The step in which small blocks are charged.
constexpr std::size_t kStepBytes = 16 * kKiB;

struct Clip {
  std::string name;
  std::string options;
};

// The status at which the decoder stopped.
Status decode(const std::string& path, const std::shared_ptr<Allowance>& allowance, int& frames) {
  const std::atomic<bool> stop = false;
  // With the forecast for a clip of one frame, the decoder is let in and runs out later.
  const std::unique_ptr<Decoder> decoder(load_plugin().new_decoder(
      {.address = path, .stop = &stop, .allowance = allowance, .extent = {.packets = 1, .is_whole = true}}));
  for (frames = 0;; ++frames) {
    FramePtr frame;
    if (const Status status = decoder->next(frame).status; status != Status::done) return status;
  }
}

// As av1_encoder() in budgets.py.
const char* av1_options() {
  const std::string help = testing::run_program({"ffmpeg", "-h", "encoder=libsvtav1"}).out;
  return help.find("-svtav1-params") != std::string::npos ? "-c:v libsvtav1 -preset 13 -svtav1-params lp=1"
                                                          : "-c:v libaom-av1 -usage realtime -cpu-used 8";
}

TEST(Allowance, ADecoderThatRunsOutAnywhereIsRefusedAndGivesAllBack) {
  const std::vector<Clip> clips{
      {"a.mp4", "-c:v libx264 -preset veryfast"},
      {"a.ts", "-c:v libx264 -preset ultrafast -slices 4"},
      {"a.hevc", "-c:v libx265 -preset ultrafast -x265-params log-level=0:ctu=16:min-cu-size=8:sao=1"},
      {"a.mkv", av1_options()},
      {"a.webm", "-c:v libvpx-vp9 -deadline realtime -cpu-used 8"},
      {"a.avi", "-c:v mpeg4 -bf 1"},
      {"a.mjpeg", ""}};
  const testing::TemporaryFolder folder;
  for (const auto& [name, options] : clips) {
    const std::string command =
        format("ffmpeg -nostdin -f lavfi -i testsrc2=s=480x270 -frames:v {} -threads 1 {} {}", kFrames, options, name);
    ASSERT_EQ(testing::run_program({"sh", "-c", command}, {.folder = folder.path()}).status, 0) << command;
    int frames = 0;
    Status status = Status::over_budget;
    for (std::size_t bytes = 0; status == Status::over_budget && bytes < 32 * kMiB; bytes += kStepBytes) {
      const auto allowance = std::make_shared<Allowance>(bytes);
      status = decode(folder.path(name), allowance, frames);
      ASSERT_EQ(allowance->held_bytes(), 0U) << name << " in " << bytes;
    }
    EXPECT_EQ(status, Status::ended) << name;
    EXPECT_EQ(frames, kFrames) << name;
  }
}

TEST(Allowance, WhatOneSourceHasReservedIsSafeFromAnother) {
  const auto whole = std::make_shared<Allowance>(100);
  Allowance careful(whole);
  Allowance greedy(whole);
  ASSERT_TRUE(careful.reserve(60));
  EXPECT_TRUE(greedy.take(40));
  EXPECT_FALSE(greedy.take(1));
  EXPECT_TRUE(careful.take(50));
  EXPECT_FALSE(careful.take(11));
  EXPECT_EQ(whole->peak_bytes(), 90U);
  careful.end_reservation();
  EXPECT_TRUE(greedy.take(10));
}

}  // namespace
}  // namespace thimble::video
