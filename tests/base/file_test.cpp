#include "base/file.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "support/errors.h"
#include "support/temporary_folder.h"

namespace thimble {
namespace {

using testing::read_file;
using testing::TemporaryFolder;

TEST(InputFile, SaysWhyAPathCannotBeRead) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo(folder.path("pipe").c_str(), 0600), 0);
  EXPECT_ERROR(InputFile(folder.path("absent")), "No such file");
  EXPECT_ERROR(InputFile(folder.path()), "is a folder");
  EXPECT_ERROR(InputFile(folder.path("pipe")), "not a regular file");
}

TEST(InputFile, ReadsAtAnOffsetAndNoticesTheEnd) {
  const TemporaryFolder folder;
  const InputFile file(folder.write("letters", "abcdef"));
  std::array<char, 3> out{};
  const auto bytes = std::as_writable_bytes(std::span(out));
  file.read(2, bytes);
  EXPECT_EQ(std::string_view(out.data(), out.size()), "cde");
  EXPECT_EQ(file.read_some(4, bytes), 2U);
  EXPECT_ERROR(file.read(4, bytes), "cut short");
}

TEST(AtomicFile, LeavesTheOldFileAndNothingElseUntilItIsCommitted) {
  const TemporaryFolder folder;
  const std::string path = folder.write("model", "old");
  {
    AtomicFile abandoned(path);
    abandoned.write("half");
  }
  EXPECT_EQ(read_file(path), "old");
  write_file_atomically(path, "new");
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(folder.list(), std::vector<std::string>{"model"});
}

TEST(AtomicFile, FollowsALinkAndKeepsPermissions) {
  const TemporaryFolder folder;
  const std::string target = folder.write("target", "old");
  ASSERT_EQ(chmod(target.c_str(), 0640), 0);
  ASSERT_EQ(symlink("target", folder.path("link").c_str()), 0);
  write_file_atomically(folder.path("link"), "new");
  EXPECT_EQ(read_file(target), "new");
  struct stat status{};
  ASSERT_EQ(stat(target.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0640U);
}

TEST(AtomicFile, ReportsAFullDisk) { EXPECT_ERROR(write_file_atomically("/dev/full", "x"), "No space left"); }

TEST(ReadTextFile, StopsAtItsLimit) { EXPECT_ERROR(read_text_file("/dev/zero", 10000), "larger than the limit"); }

}  // namespace
}  // namespace thimble
