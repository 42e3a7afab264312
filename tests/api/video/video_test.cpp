// Videos, cameras and vehicles through the shared library, beside the command.
#include "thimble/video.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "support/corpus.h"
#include "support/errors.h"
#include "support/run_program.h"
#include "support/temporary_folder.h"
#include "thimble/detector.h"
#include "thimble/vehicles.h"

namespace thimble::testing {
namespace {

using Json = nlohmann::json;
using ::testing::HasSubstr;

std::string barrier() { return source_path("examples/barrier.mp4"); }
std::string plate_detector() { return source_path("models/plate-detector.onnx"); }

std::vector<Json> printed_by(std::vector<std::string> words) {
  words.insert(words.begin(), THIMBLE_PROGRAM);
  std::istringstream out(run_program(words).out);
  std::vector<Json> lines;
  for (std::string line; std::getline(out, line);) lines.push_back(Json::parse(line));
  return lines;
}

// An RTSP server on loopback. It runs until its standard input ends, so that is a pipe which it holds open itself.
class Camera {
 public:
  explicit Camera(const std::string& width) {
    mkfifo(folder_.path("input").c_str(), S_IRUSR | S_IWUSR);
    server_.emplace(std::vector<std::string>{"sh", "-c", R"(exec /usr/bin/python3 -B "$0" --size "$1" 96 <>"$2")",
                                             source_path("tests/video/rtsp_server.py"), width, folder_.path("input")});
    for (int wait = 0; wait < 600 && !server_->out_so_far().ends_with('\n'); ++wait)
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    address = "rtsp://me:secret@127.0.0.1:" + std::to_string(std::stoi(server_->out_so_far())) + "/live";
  }

  void switch_off() { server_.reset(); }

  std::string address;

 private:
  const TemporaryFolder folder_;
  std::optional<RunningProgram> server_;
};

TEST(VideoFile, FramesGiveWhatTheCommandDoesAndOutliveTheVideo) {
  std::vector<Frame> frames;
  for (Video video(barrier(), {.stride = 40}); std::optional<Frame> frame = video.next();)
    frames.push_back(std::move(*frame));
  const std::vector<Json> lines = printed_by({"detect", "-m", plate_detector(), "--vid-stride=40", barrier()});
  ASSERT_EQ(frames.size(), lines.size());
  Detector detector(plate_detector(), {.confidence = 0.25F});
  std::size_t plates = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const Frame& frame = frames[i];
    EXPECT_EQ(frame.number(), lines[i]["frame"]);
    EXPECT_NEAR(frame.time(), lines[i]["time"], 1e-3);
    const std::vector<std::uint8_t> rgb = frame.rgb();
    EXPECT_EQ(detector.detect({rgb.data(), frame.width(), frame.height()}).size(), lines[i]["detections"].size());
    const std::span<const Detection> found = detector.detect_frame(frame);
    ASSERT_EQ(found.size(), lines[i]["detections"].size());
    for (std::size_t j = 0; j < found.size(); ++j, ++plates)
      EXPECT_NEAR(found[j].score, lines[i]["detections"][j]["score"], 1e-4);
  }
  EXPECT_GT(plates, 0U);
}

TEST(VideoFile, ColoursCanBeForced) {
  const auto first_frame = [](const VideoOptions& options) { return Video(barrier(), options).next().value(); };
  EXPECT_EQ(first_frame({}).pixel_aspect(), 1);
  EXPECT_TRUE(first_frame({.color_matrix = "bt601"}).rgb() != first_frame({.color_matrix = "bt709"}).rgb());
  EXPECT_TRUE(first_frame({.color_range = "limited"}).rgb() != first_frame({.color_range = "full"}).rgb());
  EXPECT_THROW(first_frame({.color_matrix = "709"}), Error);
}

TEST(VideoFile, VehiclesAreThoseOfTheCommand) {
  PlateReader reader;
  Video video(barrier(), {.stride = 4});
  Vehicles vehicles(reader, video);
  const std::vector<Json> lines = printed_by({"plates", "--vid-stride=4", barrier()});
  EXPECT_GT(lines.size(), 1U);
  for (const Json& line : lines) {
    const Vehicle vehicle = vehicles.next().value();
    EXPECT_EQ(vehicle.plate.text, line["text"].get<std::string>());
    EXPECT_EQ(vehicle.frame, line["frame"]);
    EXPECT_EQ(vehicle.sightings, line["sightings"]);
  }
  EXPECT_FALSE(vehicles.next());
  EXPECT_ERROR(Vehicles(reader, video, {.gap_seconds = -1}), "the gap");
}

TEST(VideoFile, MotionSkipsAStillSceneButForTheHeartbeat) {
  const TemporaryFolder folder;
  const std::string path = folder.path("still.mkv");
  ASSERT_EQ(run_program({"ffmpeg", "-v", "error", "-f", "lavfi", "-i", "smptebars=s=128x96:r=10:d=3", path}).status, 0);
  Video video(path, {.motion = MotionOptions{.heartbeat_seconds = 1.15}});
  std::vector<std::int64_t> numbers;
  while (const std::optional<Frame> frame = video.next()) numbers.push_back(frame->number());
  EXPECT_EQ(numbers, (std::vector<std::int64_t>{0, 12, 24}));
  EXPECT_ERROR(Video(path, {.ca_file = path}), "holds no certificate");
}

TEST(VideoFile, OneThatIsCutShortGivesTheVehicleInViewAndThenItsError) {
  const TemporaryFolder folder;
  ASSERT_EQ(run_program({"ffmpeg", "-v", "error", "-i", barrier(), "-c", "copy", "-movflags", "faststart",
                         folder.path("whole.mp4")})
                .status,
            0);
  const std::string whole = read_file(folder.path("whole.mp4"));
  PlateReader reader;
  Video video(folder.write("cut.mp4", whole.substr(0, whole.size() / 2)), {.stride = 4});
  Vehicles vehicles(reader, video, {.gap_seconds = 3600});
  EXPECT_FALSE(vehicles.next().value().plate.text.empty());
  EXPECT_ERROR(
      [&] {
        while (vehicles.next()) continue;
      }(),
      "cut.mp4");
  EXPECT_FALSE(vehicles.next());
}

TEST(VideoFile, BadFilesOptionsAndBudgetsAreRefusedAtOnce) {
  EXPECT_ERROR(Video("absent.mp4"), "absent.mp4");
  EXPECT_ERROR(Video(barrier(), {.stride = 0}), "stride");
  EXPECT_ERROR(Video(barrier(), {.hwaccel = "quick"}), "quick");
  EXPECT_ERROR(Video(barrier(), {.decoder = "hevc"}), "the video is h264, but hevc decodes hevc");
  EXPECT_TRUE(Video(barrier(), {.decoder = "hevc,h264"}).next());
  EXPECT_ERROR(Video::cameras({barrier(), barrier()}), "is no camera");
  EXPECT_ERROR(Video::cameras({}), "no cameras");
  std::size_t needed_bytes = 0;
  try {
    const Video video(barrier(), {.budget_bytes = 1 << 10});
  } catch (const BudgetError& error) {
    EXPECT_THAT(error.what(), HasSubstr("barrier.mp4: the stream does not fit the memory budget"));
    needed_bytes = error.needed_bytes();
  }
  ASSERT_GT(needed_bytes, 0U);
  EXPECT_TRUE(Video(barrier(), {.budget_bytes = needed_bytes}).next());
}

TEST(Cameras, TakeTurnsAndOneThatIsGivenUpEndsAlone) {
  Camera narrow("64");
  const Camera wide("128");
  std::string warnings;
  Video video = Video::cameras(
      {narrow.address, wide.address},
      {.timeout_seconds = 30, .retries = 1, .on_warning = [&](std::string_view text) { warnings += text; }});
  for (std::array<bool, 2> has_sent{}; !has_sent[0] || !has_sent[1];) {
    const Frame frame = video.next().value();
    EXPECT_EQ(frame.width(), frame.source() == 0 ? 64 : 128);
    has_sent.at(frame.source()) = true;
  }
  narrow.switch_off();
  EXPECT_ERROR(
      [&] {
        while (video.next()) continue;
      }(),
      "me:***@");
  EXPECT_THAT(warnings, HasSubstr("; trying again"));
  EXPECT_THAT(warnings, ::testing::Not(HasSubstr("secret")));
  EXPECT_EQ(video.next().value().source(), 1U);

  const std::jthread stopper([&] { video.stop(); });
  while (const std::optional<Frame> frame = video.next()) EXPECT_EQ(frame->source(), 1U);
}

}  // namespace
}  // namespace thimble::testing
