// Every kind of program, through all three live routes, against totals that are known by construction.
#include <array>

#include "subjects.h"

namespace thimble::testing {
namespace {

// Allocations, frees, their bytes, the peak, and the peak of anonymous mappings.
using Figures = std::array<std::uint64_t, 6>;

constexpr Figures kMixed = {10, 9, 62323, 61323, 62123, 5 << 16};
constexpr Figures kThreads = {40800, 40800, 4'800'000, 4'800'000, 800'000, 0};
constexpr Figures kForkingParent = {1, 1, 3000, 3000, 3000, 0};

struct Case {
  const char* name;
  const char* program;
  std::string operation;
  Figures expected;
  std::string allocator;
};

std::ostream& operator<<(std::ostream& stream, const Case& tried) { return stream << tried.name; }

Figures figures_of(const heap::Totals& totals) {
  return {totals.allocations, totals.frees,      totals.allocated_bytes,
          totals.freed_bytes, totals.peak_bytes, totals.mapped_peak_bytes};
}

class ExactTotals : public ::testing::TestWithParam<Case> {
 protected:
  void SetUp() override {
    const std::string& allocator = GetParam().allocator;
    if (!allocator.empty() && !run_program({"true"}, preloading("")).err.empty()) GTEST_SKIP() << "needs " << allocator;
  }

  static RunOptions preloading(const std::string& first) {
    return {.environment = {"LD_PRELOAD=" + first + " " + GetParam().allocator}};
  }

  static Words command(const char* route) { return {subject(GetParam().program), GetParam().operation, route}; }
  static int status() { return GetParam().operation == "kill" ? 128 + SIGKILL : 0; }
};

TEST_P(ExactTotals, Run) {
  for (const Words& flags : {Words{}, Words{"--no-stacks"}}) {
    const Measured measured = mem_run(command("run"), flags, preloading(""));
    ASSERT_EQ(measured.result.status, status()) << measured.result;
    Figures figures = figures_of(measured.profile.processes.at(0).totals);
    // Starting a thread allocates, and so does loading the C++ library that the other allocators need.
    if (GetParam().operation == "threads" || !GetParam().allocator.empty()) {
      const char* const idle = GetParam().operation == "threads" ? "nothing" : "none";
      const Figures start =
          figures_of(mem_run({subject(GetParam().program), idle, "run"}, flags, preloading("")).profile.totals());
      for (std::size_t i = 0; i < figures.size(); ++i) figures[i] -= start[i];
    }
    EXPECT_EQ(figures, GetParam().expected) << measured.result;
  }
}

TEST_P(ExactTotals, Attach) {
  SKIP_WITHOUT_PTRACE();
  RunningProgram target(command("attach"), preloading(""));
  ASSERT_TRUE(says(target, "ready"));
  Attached attached(target);
  kill(target.pid(), SIGUSR1);
  if (status() == 0) {
    ASSERT_TRUE(says(target, "done"));
  }
  const Measured measured = status() == 0 ? attached.interrupt() : attached.wait();
  ASSERT_EQ(measured.result.status, 0) << measured.result;
  EXPECT_EQ(figures_of(measured.profile.totals()), GetParam().expected) << measured.result;
  EXPECT_EQ(measured.profile.totals().unknown_frees, 1);
  EXPECT_GE(measured.profile.totals().unknown_freed_bytes, 7777);
  kill(target.pid(), SIGUSR1);
  EXPECT_EQ(target.wait().status, status());
}

TEST_P(ExactTotals, Scope) {
  const ProgramResult result = run_program(command("scope"), preloading(MEMORY_LIBRARY));
  ASSERT_EQ(result.status, status()) << result;
  std::string expected = "1";
  for (const std::uint64_t figure : GetParam().expected) expected += " " + std::to_string(figure);
  EXPECT_EQ(result.out, expected + "\n");
}

const Case kCases[] = {
    {"pie", "known", "mixed", kMixed},
    {"no_pie", "known_no_pie", "mixed", kMixed},
    {"no_plt", "known_no_plt", "mixed", kMixed},
    {"bind_now", "known_bind_now", "mixed", kMixed},
    {"cet", "known_cet", "mixed", kMixed},
    {"threads", "known", "threads", kThreads},
    {"fork", "known", "fork", kForkingParent},
    {"sigkill", "known", "kill", kMixed},
    {"jemalloc", "known", "mixed", kMixed, "libjemalloc.so.2"},
    {"jemalloc_threads", "known", "threads", kThreads, "libjemalloc.so.2"},
    {"jemalloc_fork", "known", "fork", kForkingParent, "libjemalloc.so.2"},
    {"mimalloc", "known", "mixed", kMixed, MIMALLOC},
};

INSTANTIATE_TEST_SUITE_P(Programs, ExactTotals, ::testing::ValuesIn(kCases), ::testing::PrintToStringParamName());

TEST(Scope, SaysWhenAnotherAllocatorComesFirst) {
  const ProgramResult result =
      run_program({subject("known"), "mixed", "scope"}, {.environment = {"LD_PRELOAD=libc.so.6 " MEMORY_LIBRARY}});
  EXPECT_EQ(result.out, "0 0 0 0 0 0 0\n");
}

TEST(Scope, AgreesWithTheProbeAroundIt) {
  const std::string preload = "LD_PRELOAD=" MEMORY_LIBRARY;
  const Measured measured = mem_run({"env", preload, subject("known"), "mixed", "scope"});
  EXPECT_EQ(measured.result.out, "1 10 9 62323 61323 62123 327680\n") << measured.result;
  EXPECT_NE(measured.site_of_size(50000), nullptr);
}

TEST(Operators, AreCountedOnceOverEveryAllocator) {
  const bool may_attach = ptrace_refusal().empty();
  for (const std::string allocator : {"", "libjemalloc.so.2", MIMALLOC}) {
    SCOPED_TRACE(allocator);
    const RunOptions options = {.environment = {"LD_PRELOAD=" + allocator}};
    const heap::Totals start = mem_run({subject("awkward")}, {}, options).profile.totals();
    const heap::Totals end = mem_run({subject("awkward"), "operators"}, {}, options).profile.totals();
    EXPECT_EQ(end.allocations - start.allocations, 8);
    EXPECT_EQ(end.allocated_bytes - start.allocated_bytes, 3600);
    EXPECT_EQ(end.freed_bytes - start.freed_bytes, 3600);
    if (!may_attach) continue;
    RunningProgram target({subject("awkward"), "wait", "operators"}, options);
    EXPECT_EQ(figures_of(mem_attach(target).profile.totals()), (Figures{8, 8, 3600, 3600, 800, 0}));
  }
}

}  // namespace
}  // namespace thimble::testing
