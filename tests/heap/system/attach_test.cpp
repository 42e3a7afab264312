// `thimble mem attach` must never harm its target.
#include <dlfcn.h>
#include <sys/wait.h>

#include <random>

#include "heap/attach/attachment.h"
#include "heap/proc/proc_files.h"
#include "subjects.h"

namespace thimble::testing {
namespace {

class MemAttach : public ::testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_PTRACE(); }

  static Words attach_briefly(const RunningProgram& target) {
    return {THIMBLE_MEM, "attach", std::to_string(target.pid()), "--duration", "0.005"};
  }

  static void expect_unharmed(RunningProgram& busy) {
    kill(busy.pid(), SIGUSR1);
    const ProgramResult result = busy.wait();
    EXPECT_EQ(result.out, "ready\nunharmed\n") << result;
  }

  static std::size_t mapping_count(const RunningProgram& target) {
    return heap::parse_mappings(heap::read_proc_file(target.pid(), "maps")).size();
  }
};

TEST_F(MemAttach, TwoHundredCyclesLeaveABusyProgramRight) {
  RunningProgram busy({subject("busy")});
  ASSERT_TRUE(says(busy, "ready"));
  const std::string program = THIMBLE_MEM;
  heap::AttachSettings settings = {busy.pid(), program.substr(0, program.rfind('/')) + "/thimble-agent.bin"};
  const std::size_t mappings_before = mapping_count(busy);
  std::uint64_t allocations = 0;
  for (int cycle = 0; cycle < 200; ++cycle) {
    settings.stacks = cycle % 2 == 0;
    heap::Attachment attachment(settings);
    usleep(2000);
    // Naming whole stacks is slow where the C library's debug information is installed.
    if (settings.stacks && cycle % 50 != 0) continue;
    const heap::Profile profile = attachment.finish();
    const heap::Totals totals = profile.totals();
    // Three threads hold at most 64 blocks of 500 bytes each, and for a moment one more.
    ASSERT_LE(totals.peak_bytes, 3 * 65 * 500) << "cycle " << cycle;
    ASSERT_LE(totals.live_blocks(), 3 * 65) << "cycle " << cycle;
    ASSERT_GE(totals.allocations, totals.frees) << "cycle " << cycle;
    allocations += totals.allocations;
  }
  EXPECT_GT(allocations, 1000);
  EXPECT_LT(mapping_count(busy), mappings_before + 30);
  expect_unharmed(busy);
}

TEST_F(MemAttach, ThimbleMayBeKilledAtAnyMoment) {
  std::mt19937 random(6);
  for (int round = 0; round < 4; ++round) {
    RunningProgram busy({subject("busy")});
    ASSERT_TRUE(says(busy, "ready"));
    for (int attempt = 0; attempt < 15; ++attempt) {
      RunningProgram thimble(attach_briefly(busy));
      usleep(random() % 40'000);
      kill(thimble.pid(), SIGKILL);
      thimble.wait();
    }
    const ProgramResult last = run_program(attach_briefly(busy));
    EXPECT_EQ(last.status, 0) << last;
    expect_unharmed(busy);
  }
}

TEST_F(MemAttach, TheTargetCleansUpAfterAKilledThimble) {
  RunningProgram busy({subject("busy")});
  ASSERT_TRUE(says(busy, "ready"));
  const auto has_record = [&] { return has(heap::read_proc_file(busy.pid(), "maps"), "thimble-attach-"); };
  const Attached attached(busy);
  ASSERT_TRUE(eventually(has_record));
  kill(attached.pid(), SIGKILL);
  EXPECT_TRUE(eventually([&] { return !has_record(); }));
  expect_unharmed(busy);
}

TEST_F(MemAttach, AStoppedProcessStaysStopped) {
  RunningProgram busy({subject("busy"), "without sleepers"});
  ASSERT_TRUE(says(busy, "ready"));
  kill(busy.pid(), SIGSTOP);
  ASSERT_EQ(waitpid(busy.pid(), nullptr, WUNTRACED), busy.pid());
  EXPECT_TRUE(run_program(attach_briefly(busy)).out.starts_with("Allocated: 0 bytes in 0 calls\n"));
  for (const pid_t thread : heap::threads_of(busy.pid())) EXPECT_EQ(heap::state_of(busy.pid(), thread), 'T');
  kill(busy.pid(), SIGCONT);
  expect_unharmed(busy);
}

TEST_F(MemAttach, ASecondThimbleIsRefusedAndTheFirstUndisturbed) {
  RunningProgram target({subject("known"), "mixed", "attach"});
  ASSERT_TRUE(says(target, "ready"));
  Attached first(target);
  const ProgramResult second = run_program(attach_briefly(target));
  EXPECT_EQ(second.status, 1);
  EXPECT_TRUE(has(second.err, "another thimble is attached")) << second;
  kill(target.pid(), SIGUSR1);
  ASSERT_TRUE(says(target, "done"));
  const ProgramResult result = first.interrupt().result;
  EXPECT_TRUE(
      result.out.starts_with("Allocated: 62323 bytes in 10 calls\nFreed: 61323 bytes in 9 calls\n"
                             "Peak marginal memory use: 62123 bytes\n"))
      << result;
  EXPECT_TRUE(has(result.out, "1 call on blocks from before the start")) << result;
  EXPECT_TRUE(has(result.out, "leak  known.c:")) << result;
}

TEST_F(MemAttach, LetsOperatorNewThrow) {
  RunningProgram target({subject("awkward"), "wait", "out-of-memory"});
  EXPECT_NE(mem_attach(target).site_of_size(4321), nullptr);
}

TEST_F(MemAttach, FollowsWholeStacks) {
  if (dlsym(RTLD_DEFAULT, "_dl_find_object") == nullptr) GTEST_SKIP() << "needs glibc 2.35";
  RunningProgram target({subject("awkward"), "wait", "stacks"});
  const Measured measured = mem_attach(target);
  EXPECT_EQ(functions_of(measured, 1001), "inlined_leaf leaf with_alloca stacks main");
  EXPECT_EQ(functions_of(measured, 1004), "inlined_leaf leaf compare stacks main");
  EXPECT_TRUE(functions_of(measured, 1003).starts_with("inlined_leaf leaf handler"));
  EXPECT_GT(measured.profile.totals().peak_rss_bytes, 0);

  RunningProgram other({subject("awkward"), "wait", "stacks"});
  const Measured shallow = mem_attach(other, {"--no-stacks"});
  EXPECT_TRUE(has(shallow.result.out, "inlined_leaf") && !has(shallow.result.out, "with_alloca")) << shallow.result;
  EXPECT_TRUE(has(shallow.result.out, "Callers beyond the first")) << shallow.result;
}

TEST_F(MemAttach, AWrongUnwindTableDoesNoHarm) {
  const RunningProgram target({subject("resident"), "mislead"});
  ASSERT_TRUE(says(target, "ready"));
  EXPECT_TRUE(eventually([&] {
    return has(run_program(attach_briefly(target)).out, "drip  resident.c:") ||
           heap::state_of(target.pid(), target.pid()) == 'Z';
  }));
  EXPECT_NE(heap::state_of(target.pid(), target.pid()), 'Z');
}

TEST_F(MemAttach, HooksLibrariesThatAreLoadedLaterAndSaysSo) {
  RunningProgram target({subject("awkward"), "wait", "late-plugin", subject("plugin_a.so")});
  const Measured measured = mem_attach(target);
  EXPECT_NE(measured.site_of_size(2001), nullptr);
  EXPECT_TRUE(has(measured.result.out, "plugin_a.so, which was hooked late")) << measured.result;
}

TEST_F(MemAttach, EndsWhenTheProcessCallsExec) {
  RunningProgram target({subject("awkward"), "wait", "exec", subject("known")});
  ASSERT_TRUE(says(target, "ready"));
  Attached attached(target);
  kill(target.pid(), SIGUSR1);
  EXPECT_TRUE(has(attached.wait().result.out, "ended or called exec"));
  EXPECT_EQ(target.wait().status, 0);
}

TEST_F(MemAttach, NamesTheCauseOfARefusal) {
  const RunningProgram static_binary({subject("known_static"), "mixed", "attach"});
  ASSERT_TRUE(says(static_binary, "ready"));
  EXPECT_TRUE(has(run_program(attach_briefly(static_binary)).err, "it is a static binary"));

  RunningProgram filtered({subject("awkward"), "filtered", "wait", "operators"});
  ASSERT_TRUE(says(filtered, "ready"));
  EXPECT_TRUE(has(run_program(attach_briefly(filtered)).err, "it has a seccomp filter"));
  EXPECT_EQ(mem_attach(filtered, {"--despite-seccomp"}).profile.totals().allocated_bytes, 3600);

  EXPECT_TRUE(has(run_program({THIMBLE_MEM, "attach", "2147483647"}).err, "there is no process 2147483647"));
}

}  // namespace
}  // namespace thimble::testing
