// Whose code it was.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "heap/profile/function_names.h"
#include "heap/report/reports.h"

namespace thimble::heap {
namespace {

constexpr char kOpenCv[] = "/usr/lib/x86_64-linux-gnu/libopencv_core.so.406";

Location own(const std::string& function, std::uint32_t line = 1) {
  return {function, "/src/app.cpp", line, "/opt/app"};
}

void add_stack(Profile& profile, const std::vector<Location>& stack, std::uint64_t bytes) {
  if (profile.processes.empty()) profile.processes.emplace_back();
  Process& process = profile.processes[0];
  Site& site = process.sites.emplace_back(Site{{}, {1, bytes, 1, bytes, 1, bytes}});
  process.totals.peak_bytes += bytes;
  for (const Location& location : stack) {
    site.stack.push_back(profile.locations.size());
    profile.locations.push_back(location);
  }
}

std::string blamed(const std::vector<Location>& stack, const BlameRules& rules = {}) {
  Profile profile;
  add_stack(profile, stack, 1);
  return call_sites(Blame(profile, rules), &Usage::peak_bytes).at(0).function;
}

std::vector<Location> through_opencv(const std::string& function) {
  return {{"cv::fastMalloc(unsigned long)", "", 0, kOpenCv},
          {"cv::Mat::create(int, int const*, int)", "", 0, kOpenCv},
          {"cv::Mat::clone() const", "/usr/include/opencv4/mat.inl.hpp", 9, "/opt/app"},
          own(function),
          own("main")};
}

TEST(Blame, GoesToTheUsersOwnCode) {
  EXPECT_EQ(blamed(through_opencv("remember()")), "remember");
  for (const char* wrapper : {"zmalloc", "ztrycalloc_usable_internal", "ngx_alloc", "ngx_palloc_large", "xstrdup",
                              "Pool::allocate(unsigned long)", "alloc::raw_vec::RawVec<T,A>::grow_one",
                              "<alloc::alloc::Global as core::alloc::Allocator>::allocate", "__rustc::__rdl_alloc"}) {
    EXPECT_EQ(blamed({own(wrapper), own("load")}), "load") << wrapper;
  }
  EXPECT_EQ(blamed({own("a_alloc"), own("load")}), "a_alloc");
}

TEST(Blame, StaysInALibraryThatNobodyCalled) {
  std::vector<Location> stack = through_opencv("");
  stack.resize(2);
  EXPECT_EQ(blamed(stack), "cv::Mat::create");
}

TEST(Blame, FollowsTheRules) {
  EXPECT_EQ(blamed(through_opencv("remember()"), {.wrappers = {"rem*"}}), "main");
  EXPECT_EQ(blamed(through_opencv("remember()"), {.own = {"libopencv*"}}), "cv::Mat::create");
  EXPECT_EQ(blamed({{"parse", "", 0, "/opt/libvendor.so"}, own("load")}, {.libraries = {"libvendor.so"}}), "load");
}

TEST(Blame, GoesToAScriptsLineRatherThanItsPackages) {
  const Location native = {"PyDataMem_NEW", "", 0, "/venv/lib/python3.11/site-packages/numpy/core.so"};
  const Location ones = {"ones", "/venv/lib/python3.11/site-packages/numpy/numeric.py", 9, kScriptModuleName};
  EXPECT_EQ(blamed({native, ones, {"<module>", "leak.py", 4, kScriptModuleName}}), "<module>");
  EXPECT_EQ(blamed({native, ones}), "ones");
}

TEST(Blame, PutsTheLeakFirstInADiff) {
  Profile before;
  Profile after;
  add_stack(before, through_opencv("sharpen()"), 90'000'000);
  add_stack(after, through_opencv("sharpen()"), 90'000'000);
  add_stack(before, through_opencv("remember()"), 480'000);
  add_stack(after, through_opencv("remember()"), 3'360'000);
  after.processes[0].sites[0].usage.allocated_bytes *= 4;
  const std::string text = text_diff(before, after, 5);
  EXPECT_LT(text.find("  remember\n"), text.find("  sharpen\n")) << text;
}

TEST(Blame, NeverShowsATotalUnderOnePathOfMany) {
  Profile profile;
  add_stack(profile, {own("copy", 1), own("store", 2), own("left", 3)}, 3072);
  add_stack(profile, {own("copy", 1), own("store", 2), own("right", 4)}, 1024);
  const std::string text = text_report(profile, {});
  EXPECT_THAT(text, ::testing::HasSubstr("  4.0 KiB  2 blocks  copy  app.cpp:1\n"
                                         "                       from store  app.cpp:2\n"
                                         "  3.0 KiB   1 block    from left  app.cpp:3\n"
                                         "  1.0 KiB   1 block    from right  app.cpp:4\n"));
}

TEST(FunctionNames, OfRustAreReadInBothManglings) {
  EXPECT_EQ(function_name("_ZN4leak4lose17h0123456789abcdefE"), "leak::lose");
  EXPECT_EQ(function_name("_ZN4leak4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.42"),
            "leak::main::{{closure}}");
  EXPECT_EQ(function_name("_RNvCs15kBYyAo9fc_4leak4lose"), "leak::lose");
  EXPECT_EQ(function_name("_ZN3app4loadEi"), "app::load(int)");
  EXPECT_EQ(function_name("_Reset"), "_Reset");
  EXPECT_EQ(short_function_name("<app::Frame<T> as core::clone::Clone>::clone"), "app::Frame::clone");
}

}  // namespace
}  // namespace thimble::heap
