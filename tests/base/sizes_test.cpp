#include <gtest/gtest.h>

#include <cstdint>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "support/errors.h"

namespace thimble {
namespace {

TEST(ByteSize, ReadsSizesAsPeopleWriteThem) {
  EXPECT_EQ(parse_byte_size("4096"), 4096U);
  EXPECT_EQ(parse_byte_size("1.5g"), 1536 * kMiB);
  for (const char* text : {"24M", "24m", "24MB", "24 MiB", "24576K"})
    EXPECT_EQ(parse_byte_size(text), 24 * kMiB) << text;
}

TEST(ByteSize, RefusesWhatIsNoSize) {
  for (const char* text : {"", "M", "-1M", "1,5M", "1.2.3", "24X", "1e6"}) {
    EXPECT_ERROR(parse_byte_size(text), "is not a size") << text;
  }
  EXPECT_ERROR(parse_byte_size("99999999999999999999G"), "too large");
}

TEST(ByteSize, NeverPrints1024OfAUnit) {
  EXPECT_EQ(format_byte_size(1023), "1023 B");
  EXPECT_EQ(format_byte_size(3584), "3.5 KiB");
  EXPECT_EQ(format_byte_size(kMiB - 1), "1.0 MiB");
}

TEST(Arithmetic, OverflowIsAnError) {
  EXPECT_EQ(checked_multiply(1 << 15, 1 << 15), 1 << 30);
  EXPECT_ERROR(checked_multiply(1 << 16, 1 << 15), "too large");
  EXPECT_ERROR(checked_add(INT64_MAX, 1), "too large");
  EXPECT_ERROR(checked_cast<unsigned>(-1), "out of range");
}

}  // namespace
}  // namespace thimble
