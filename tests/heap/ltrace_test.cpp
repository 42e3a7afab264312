#include <fcntl.h>
#include <gtest/gtest.h>

#include <array>

#include "base/file.h"
#include "heap/ltrace/ltrace_import.h"
#include "support/corpus.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace thimble::heap {
namespace {

// Allocations, frees, allocated bytes, the peak, live bytes, and frees of unknown blocks.
using Figures = std::array<std::uint64_t, 6>;

Profile import_file(const std::string& path, std::uint64_t overhead_bytes = 0) {
  return import_ltrace(FileDescriptor(open(path.c_str(), O_RDONLY)).get(), "log", overhead_bytes);
}

Profile import_text(std::string_view text, std::uint64_t overhead_bytes = 0) {
  return import_file(testing::TemporaryFolder().write("log", text), overhead_bytes);
}

Figures figures_of(const Profile& profile, std::uint64_t lines_not_understood = 0) {
  EXPECT_EQ(profile.lines_not_understood, lines_not_understood) << profile.not_seen.at(0);
  const Totals t = profile.totals();
  return {t.allocations, t.frees, t.allocated_bytes, t.peak_bytes, t.live_bytes(), t.unknown_frees};
}

TEST(Ltrace, RealLogsGiveTheirTrueTotals) {
  THIMBLE_SKIP_WITHOUT_SHARED("memory/ltrace");
  const auto real = [](const std::string& name) { return import_file(testing::shared_path("memory/ltrace/" + name)); };
  EXPECT_EQ(figures_of(real("plain.ltrace")), (Figures{3, 2, 3500, 3000, 500, 0}));
  EXPECT_EQ(figures_of(real("timestamps.ltrace")), (Figures{3, 2, 3500, 3000, 500, 0}));
  EXPECT_EQ(figures_of(real("threads.ltrace")), (Figures{20, 20, 20000, 20000, 0, 0}));
  const Profile mixed = real("mixed.ltrace");
  EXPECT_EQ(figures_of(mixed), (Figures{6, 4, 55936, 55736, 4096, 3}));
  EXPECT_EQ(mixed.totals().failed_allocations, 2);
  EXPECT_TRUE(mixed.not_seen[0].starts_with("Whether 4096 bytes from posix_memalign"));
}

TEST(Ltrace, ReadsEveryPrefix) {
  for (const std::string prefix :
       {"", "6312 ", "[pid 6312] ", "[pid  77] exe->", "6312 08:50:16 ", "08:50:16.145918 ",
        "6312 1671958216.145918 libstdc++.so.6->", "  0.000213 ", "6312 [0x4005d4] a.out->"}) {
    const std::string log = prefix + "malloc(16)     = 0x01979da0 <0.000349>\n" + prefix + "free(0x1979da0) = <void>\n";
    EXPECT_EQ(figures_of(import_text(log)), (Figures{1, 1, 16, 16, 0, 0})) << prefix;
  }
}

TEST(Ltrace, ReadsAnyLineEndingOrEncoding) {
  const std::string windows = "malloc(16) = 0x10\r\n\r\nmalloc(8) = 0x20\r\nfree(0x10) = <void>";
  std::string wide = "\xFF\xFE";
  for (const char c : windows) wide += {c, '\0'};
  for (const std::string& log : {windows, "\xEF\xBB\xBF" + windows, wide}) {
    EXPECT_EQ(figures_of(import_text(log)), (Figures{2, 1, 24, 24, 8, 0}));
  }
}

TEST(Ltrace, EarlierBlocksNeverLowerThePeakAndOverheadIsPerBlock) {
  const char* const log = "free(0x99) = <void>\nfree(NULL) = <void>\nrealloc(0x98, 100) = 0x10\ncalloc(3, 10) = 0x20\n";
  EXPECT_EQ(figures_of(import_text(log)), (Figures{2, 0, 130, 130, 130, 2}));
  EXPECT_EQ(import_text(log, 16).totals().peak_bytes, 162);
}

TEST(Ltrace, AnAddressMayBeReusedBeforeItsFreeReturns) {
  EXPECT_EQ(figures_of(import_text("1 malloc(100) = 0x10\n1 free(0x10 <unfinished ...>\n2 malloc(50) = 0x10\n"
                                   "1 <... free resumed> ) = <void>\n")),
            (Figures{2, 1, 150, 100, 50, 0}));
}

TEST(Ltrace, CountsNewOnceWhenItsMallocIsLoggedToo) {
  EXPECT_EQ(figures_of(import_text("exe->_Znwm(40, 1, 2, 3 <unfinished ...>\nlibstdc++.so.6->malloc(40) = 0x10\n"
                                   "<... _Znwm resumed> ) = 0x10\n"
                                   "exe->operator delete(void*, unsigned long)(0x10, 40, 0 <unfinished ...>\n"
                                   "libstdc++.so.6->free(0x10) = <void>\n"
                                   "<... operator delete(void*, unsigned long) resumed> ) = 0\n")),
            (Figures{1, 1, 40, 40, 0, 0}));
}

TEST(Ltrace, ACallThatNeverReturnsHidesNoLaterOne) {
  EXPECT_EQ(figures_of(import_text("exe->_Znwm(99 <unfinished ...>\nexe->malloc(5) = 0x10\n")),
            (Figures{1, 0, 5, 5, 5, 0}));
}

TEST(Ltrace, ShowsLinesThatItDoesNotUnderstand) {
  const Profile profile = import_text(
      "malloc(1) = 0x10\n--- SIGUSR1 (User defined signal 1) ---\nputs(\"a) = b\") = 7\n"
      "hello\nmalloc(x) = 0x20\n<... malloc resumed> ) = 0x30\n+++ exited (status 0) +++\nmalloc(4");
  EXPECT_EQ(figures_of(profile, 4), (Figures{1, 0, 1, 1, 1, 0}));
  EXPECT_EQ(profile.not_seen[0], "Line 4 was not understood: hello");
}

TEST(Ltrace, TimesGiveATimelineAcrossMidnight) {
  const Profile profile = import_text("23:59:59.5 malloc(1) = 0x10\n00:00:01.0 malloc(900) = 0x20\n");
  EXPECT_EQ(profile.processes[0].timeline.peak_ns, 1'500'000'000);
}

TEST(Ltrace, SetsImpossibleCallsAsideAndCountsThem) {
  const Profile profile = import_text(
      "ls->malloc(100) = 0x55d29032dac0\nlibc.so.6->calloc(94362850743552, 2048) = 0x55d29032ef90\n"
      "libc.so.6->realloc(0x55d29032dac0, 6) = 0x6\nlibc.so.6->calloc(1, 1024) = 0x55d29032d500\n"
      "ls->malloc(64) = 0x55d290330003\nls->free(0x55d29032dac0) = <void>\n");
  EXPECT_EQ(figures_of(profile), (Figures{1, 1, 100, 100, 0, 0}));
  EXPECT_EQ(profile.calls_set_aside, 4);
  EXPECT_TRUE(profile.unmeasured.at(0).starts_with("4 calls set aside as impossible"));
}

TEST(Ltrace, ReadsWhatItsOwnRecipeLogs) {
  EXPECT_EQ(figures_of(import_text(
                "604 realloc@libc.so.6(0, 1600 <unfinished ...>\n604 malloc@libc.so.6(1600) = 0x5651f7023940\n"
                "604 <... realloc resumed> ) = 0x5651f7023940\n604 free@libc.so.6(0x5651f7023940) = <void>\n")),
            (Figures{1, 1, 1600, 1600, 0, 0}));
}

TEST(Ltrace, ALogWithoutAllocationsIsAnErrorAndNotAZero) {
  EXPECT_ERROR(import_text("+++ exited (status 0) +++\n"), "-fno-plt");
  EXPECT_ERROR(import_text(std::string(2 << 20, '\0')), "a line of over 1 MiB");
}

}  // namespace
}  // namespace thimble::heap
