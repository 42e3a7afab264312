#include "streams/object_watch.h"

#include <gtest/gtest.h>

namespace thimble::streams {
namespace {

TEST(ObjectWatch, AnObjectThatIsMissedAtAHeartbeatKeepsItsId) {
  const Detection parked[] = {{0, 0.9F, 10, 10, 60, 40}};
  ObjectWatch watch;
  EXPECT_EQ(watch.add(parked, 0)[0], 1);
  EXPECT_FALSE(watch.is_unsettled());
  watch.pass_still_time(1.9);
  watch.add({}, 2);
  EXPECT_TRUE(watch.is_unsettled());
  EXPECT_EQ(watch.add(parked, 2.1)[0], 1);
  EXPECT_FALSE(watch.is_unsettled());
}

}  // namespace
}  // namespace thimble::streams
