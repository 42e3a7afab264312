// Replays each input on which fuzzing once found a fault. The file's name says whether it is to be accepted or refused.
#include <gtest/gtest.h>

#include <filesystem>

#include "fuzz/targets.h"
#include "support/corpus.h"
#include "support/temporary_folder.h"

namespace thimble::fuzz {
namespace {

TEST(Fuzz, FoundFaultsStayFixed) {
  int replayed = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(testing::source_path("tests/fuzz/faults"))) {
    if (!entry.is_regular_file()) continue;
    const std::filesystem::path& path = entry.path();
    const Target target = find_target(path.parent_path().filename().string());
    ASSERT_NE(target, nullptr) << path;
    EXPECT_EQ(exercise(target, testing::read_file(path)), path.extension() == ".accepted") << path;
    ++replayed;
  }
  EXPECT_GT(replayed, 0);
}

}  // namespace
}  // namespace thimble::fuzz
