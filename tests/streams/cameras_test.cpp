// When cameras are tried again, with decoders that only fail.
#include "video/cameras.h"

#include <gtest/gtest.h>

#include <array>

namespace thimble::video {
namespace {

using namespace std::chrono_literals;

class FailingDecoder final : public Decoder {
 public:
  explicit FailingDecoder(Status status) : status_(status) {}

  Outcome next(FramePtr& /*frame*/) noexcept override { return {status_, "no"}; }
  Outcome survey(std::size_t /*scan_bytes*/) noexcept override { return {status_, "no"}; }
  bool met_damage() const noexcept override { return false; }

 private:
  const Status status_;
};

TEST(Cameras, ThoseThatAreNeverGivenUpAreTriedSlowlyAfterARefusal) {
  constexpr std::array kStatuses{Status::failed, Status::denied, Status::over_budget};
  std::array<std::atomic<int>, kStatuses.size()> attempts{};
  Cameras cameras({{.address = "0"}, {.address = "1"}, {.address = "2"}},
                  {.retries = 0, .first_wait_seconds = 0.001, .longest_wait_seconds = 0.001, .never_gives_up = true},
                  [&](const DecoderSettings& settings) {
                    const int index = std::stoi(settings.address);
                    ++attempts[index];
                    return std::make_unique<FailingDecoder>(kStatuses[index]);
                  });
  std::array<int, kStatuses.size()> losses{};
  while (losses[0] < 20 || losses[1] == 0 || losses[2] == 0) {
    const CameraEvent event = cameras.next(60s).value();
    ASSERT_EQ(event.kind, CameraEvent::Kind::lost);
    ++losses[event.camera];
  }
  EXPECT_EQ(attempts[1], 1);
  EXPECT_EQ(attempts[2], 1);
}

}  // namespace
}  // namespace thimble::video
