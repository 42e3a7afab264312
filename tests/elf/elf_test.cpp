// What is quicker to test in one process than through the command: sets of ranges, names, and damaged files.
#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include "base/error.h"
#include "elf/archive.h"
#include "elf/cow/linked_usage.h"
#include "elf/cow/listing.h"
#include "elf/cow/object_usage.h"
#include "elf/file_kind.h"
#include "elf/symbols.h"
#include "support/run_program.h"
#include "support/temporary_folder.h"

namespace thimble::elf {
namespace {

using Bits = std::bitset<64>;

Bits bits_of(Range range) {
  Bits bits;
  for (std::uint64_t i = range.begin; i < range.end; ++i) bits.set(i);
  return bits;
}

Bits bits_of(const RangeSet& set) {
  Bits bits;
  for (const Range range : set.ranges()) {
    EXPECT_TRUE((bits << 1 >> range.begin).none()) << "ranges touch, or are out of order";
    bits |= bits_of(range);
  }
  return bits;
}

TEST(RangeSet, BehavesLikeASetOfBits) {
  std::mt19937 random(1);
  const auto any_range = [&] {
    const std::uint64_t begin = random() % 50;
    return Range{begin, begin + random() % 12};
  };
  for (int round = 0; round < 2000; ++round) {
    RangeSet sets[2];
    Bits bits[2];
    for (int i = 0; i < 10; ++i) {
      const Range range = any_range();
      sets[i % 2].add(range);
      bits[i % 2] |= bits_of(range);
    }
    const Range window = any_range();
    ASSERT_EQ(bits_of(sets[0]), bits[0]);
    ASSERT_EQ(bits_of(sets[0].without(sets[1])), bits[0] & ~bits[1]);
    ASSERT_EQ(sets[0].size(), bits[0].count());
    ASSERT_EQ(sets[0].size_within(window), (bits[0] & bits_of(window)).count());
  }
}

TEST(Demangle, ChangesOnlyMangledNames) {
  EXPECT_EQ(demangle("_ZN2ns5tableE"), "ns::table");
  EXPECT_EQ(demangle("_ZSt4cout@GLIBCXX_3.4"), "std::cout@GLIBCXX_3.4");
  EXPECT_EQ(demangle("_ZL5table.llvm.12"), "table.llvm.12");
  EXPECT_EQ(demangle("i"), "i");
  EXPECT_EQ(demangle("_Z!"), "_Z!");
}

void measure(Bytes bytes) {
  constexpr std::uint64_t kPage = 4096;
  if (identify(bytes) == FileKind::kArchive) {
    return for_each_member(bytes, [](const ArchiveMember& member) { measure(member.bytes); });
  }
  const ElfFile file(bytes);
  const FileUsage usage = file.type() == ET_REL ? measure_object(file, kPage) : measure_linked(file, "", kPage, {});
  std::uint64_t unlisted = 0;
  for (const Variable& variable : usage.variables) unlisted += variable.bytes();
  for (const Entry& entry : list_entries(usage, kPage)) unlisted -= entry.bytes;
  EXPECT_EQ(unlisted, 0U);
  if (usage.pages) list_page_runs(usage);
}

bool is_refused(const std::string& content) {
  // A copy of the exact size lets AddressSanitizer see a read past the end.
  const std::vector<char> copy(content.begin(), content.end());
  try {
    measure(std::as_bytes(std::span(copy)));
    return false;
  } catch (const Error&) {
    return true;
  }
}

TEST(DamagedFiles, AreMeasuredOrRefusedButNeverCrash) {
  const testing::TemporaryFolder folder;
  folder.write("a.cpp", R"(inline int table[9] = {1}; thread_local int each = 1; char zero[99]; extern int other;
                           const char* names[] = {"a", "b"}; int* pointers[] = {table, &other};)");
  const std::vector<std::string> commands[] = {
      {"g++", "-std=c++17", "-fPIC", "-c", "a.cpp"},
      {"ar", "rc", "a.a", "a.o"},
      {LLD, "-shared", "--build-id", "--pack-dyn-relocs=android+relr", "-o", "a.so", "a.o"}};
  for (const auto& command : commands) ASSERT_EQ(testing::run_program(command, {.folder = folder.path()}).status, 0);

  std::mt19937 random(2);
  for (const char* name : {"a.o", "a.a", "a.so"}) {
    const std::string whole = testing::read_file(folder.path(name));
    ASSERT_FALSE(is_refused(whole));
    for (std::size_t size = whole.size() / 2; size < whole.size() - 1; size += 7) {
      EXPECT_TRUE(is_refused(whole.substr(0, size))) << name << " cut to " << size;
    }
    int refused = 0;
    for (int round = 0; round < 1500; ++round) {
      std::string damaged = whole;
      for (int i = 0; i < 3; ++i) {
        const std::size_t count = 1 + random() % 8;
        damaged.replace(random() % (damaged.size() - count), count, count, static_cast<char>(i == 0 ? 0xff : random()));
      }
      refused += is_refused(damaged) ? 1 : 0;
    }
    EXPECT_GT(refused, 100) << name;
    EXPECT_LT(refused, 1500) << name;
  }
}

}  // namespace
}  // namespace thimble::elf
