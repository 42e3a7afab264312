// Views count bytes, so the same arithmetic serves rows of any type.
#include "conv/view.h"

#include <gtest/gtest.h>

namespace thimble::conv {
namespace {

template <class T>
void expect_channels_found(Element element) {
  constexpr int kStride = sizeof(T) == 1 ? 8 : 5;  // Five channels, padded to whole words.
  T values[2][3][kStride]{};
  std::byte* const table[] = {nullptr, reinterpret_cast<std::byte*>(values[1]),
                              reinterpret_cast<std::byte*>(values[0])};
  const View view = View::whole(1, 1, 2, 3, 5, element);
  EXPECT_TRUE(view.is_packed() && view.holds<T>());
  int parts = 0;
  for_each_segment(view, 2, 4, [&](const Segment& part, int first_channel) {
    ++parts;
    EXPECT_EQ(first_channel, 2);
    EXPECT_EQ(part.element, element);
    EXPECT_EQ(part.pixel_stride<T>(), kStride);
    EXPECT_EQ(part.pixel<T>(table, {.y = 1, .x = 2}), &values[0][2][2]);
    EXPECT_EQ(part.row<const T>(table, 0, 0), &values[1][0][2]);
  });
  EXPECT_EQ(parts, 1);
}

TEST(View, FindsChannelsOfEachType) {
  expect_channels_found<float>({});
  expect_channels_found<std::int8_t>({.type = DataType::int8, .scale = 0.5F});
  expect_channels_found<std::uint8_t>({.type = DataType::uint8, .zero_point = 128, .scale = 0.25F});
}

TEST(View, DebugBuildsRefuseAnotherType) {
#ifdef NDEBUG
  GTEST_SKIP() << "only debug builds check";
#endif
  std::byte* const table[] = {nullptr};
  const View view = View::whole(0, 1, 1, 1, 4, {.type = DataType::int8});
  EXPECT_DEATH(view.segments[0].row<float>(table, 0, 0), "internal error");
}

}  // namespace
}  // namespace thimble::conv
