#include "base/byte_reader.h"

#include <gtest/gtest.h>

#include <cstdint>

#include "support/errors.h"

namespace thimble {
namespace {

using namespace std::string_view_literals;

ByteReader reader_of(std::string_view bytes, std::endian order = std::endian::little) {
  return {std::as_bytes(std::span(bytes)), "the header", order, 100};
}

TEST(ByteReader, ReadsBothByteOrders) {
  EXPECT_EQ(reader_of("\x01\x02\x03\x04").u32(), 0x04030201U);
  EXPECT_EQ(reader_of("\x01\x02\x03\x04", std::endian::big).u32(), 0x01020304U);
  EXPECT_EQ(reader_of("\xff\xfe", std::endian::big).read<std::int16_t>(), -2);
  EXPECT_EQ(reader_of("\x3f\xc0\0\0"sv, std::endian::big).read<float>(), 1.5F);
}

TEST(ByteReader, NamesThePlaceInTheFileAndDoesNotMoveOnFailure) {
  ByteReader reader = reader_of("abcde");
  reader.skip(2);
  EXPECT_ERROR(reader.u32(), "the header is cut short: it needs 4 bytes at offset 102, but the data ends at 105");
  EXPECT_EQ(reader.text(3), "cde");
  EXPECT_TRUE(reader.at_end());
}

TEST(ByteReader, SlicesKeepOrderAndOffsetAndSurviveHugeNumbers) {
  const ByteReader reader = reader_of("\0\0\x01\x02\x03"sv, std::endian::big);
  ByteReader part = reader.slice(2, 2, "the table");
  EXPECT_EQ(part.u16(), 0x0102);
  EXPECT_ERROR(part.u8(), "the table is cut short: it needs 1 bytes at offset 104");
  EXPECT_ERROR(reader.slice(2, UINT64_MAX, "the table"), "the table is cut short");
  EXPECT_ERROR(reader.slice(UINT64_MAX, 2, "the table"), "the table is cut short");
}

TEST(ByteReader, ReadsTerminatedTextAndVarints) {
  ByteReader reader = reader_of("ab\0cd"sv);
  EXPECT_EQ(reader.zero_terminated_text(), "ab");
  EXPECT_ERROR(reader.zero_terminated_text(), "the text at offset 103 has no end");
  EXPECT_EQ(reader_of("\xac\x02").varint(), 300U);
  EXPECT_EQ(reader_of("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01").varint(), UINT64_MAX);
  EXPECT_ERROR(reader_of("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02").varint(), "more than 64 bits");
}

}  // namespace
}  // namespace thimble
