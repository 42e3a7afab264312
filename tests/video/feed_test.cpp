// What a service asks of a FrameFeed: pipes as cameras, options for each, and giving none up.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "streams/frame_feed.h"
#include "support/run_program.h"
#include "support/temporary_folder.h"

namespace thimble::streams {
namespace {

class Feed : public ::testing::Test {
 protected:
  // A named pipe, into which FFmpeg writes 12 frames.
  Source piped(const std::string& name, std::optional<testing::RunningProgram>& writer) const {
    const std::string path = folder_.path(name);
    EXPECT_EQ(mkfifo(path.c_str(), S_IRUSR | S_IWUSR), 0);
    writer.emplace(std::vector<std::string>{
        "sh", "-c", R"(exec ffmpeg -v error -nostdin -f lavfi -i testsrc2=s=64x48 -frames:v 12 -f h264 - >"$0")",
        path});
    return source_at(path);
  }

  const testing::TemporaryFolder folder_;
  budget::Ledger ledger_{0, budget::Scope::objects};
  const StreamBudget budget_{ledger_, {}};
  std::atomic<bool> stop_ = false;
};

TEST_F(Feed, PipesAreCamerasWithOptionsOfTheirOwnThatEndWithTheirInput) {
  std::optional<testing::RunningProgram> writers[2];
  std::vector<Source> sources{piped("a", writers[0]), piped("b", writers[1])};
  sources[1].options = VideoOptions{.stride = 5, .timeout_seconds = 60, .colour_matrix = "bt709"};
  FrameFeed feed(sources, {.timeout_seconds = 60}, budget_, stop_, {.never_gives_up = true});
  EXPECT_TRUE(feed.is_live());
  std::int64_t last_numbers[2] = {};
  while (!feed.is_over()) {
    const std::optional<Event> event = feed.next();
    if (!event) continue;
    EXPECT_FALSE(event->error);
    ASSERT_NE(event->kind, Event::Kind::interruption) << event->warning;
    if (!event->frame) continue;
    last_numbers[event->source] = event->frame->number;
    EXPECT_EQ(event->frame->colours, event->source == 1 ? video::Colours::bt709 : video::Colours::bt601);
  }
  EXPECT_EQ(last_numbers[0], 11);
  EXPECT_EQ(last_numbers[1], 10);
}

TEST_F(Feed, ACameraThatItsSurveyWouldEndIsStillTried) {
  for (const bool never_gives_up : {false, true}) {
    Source camera = source_at("v4l2://" + folder_.path("unplugged"));
    camera.surveyed = video::Outcome{video::Status::denied, "refused"};
    FrameFeed feed({camera}, {}, budget_, stop_, {.never_gives_up = never_gives_up});
    std::optional<Event> event;
    while (!event) event = feed.next();
    EXPECT_EQ(event->kind, never_gives_up ? Event::Kind::interruption : Event::Kind::end);
  }
}

}  // namespace
}  // namespace thimble::streams
