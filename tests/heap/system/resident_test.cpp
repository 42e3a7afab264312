// What `thimble mem run` sees beyond one process's heap, and that its limits never pass on what it does not see.
#include <map>

#include "base/byte_size.h"
#include "heap/report/call_sites.h"
#include "heap/report/resident_rows.h"
#include "subjects.h"
#include "support/corpus.h"

namespace thimble::testing {
namespace {

Words resident(const std::string& action) { return {subject("resident"), action}; }

std::map<std::string, double> mib_by_owner(const heap::Profile& profile) {
  std::map<std::string, double> owners;
  if (const heap::Process* const process = heap::resident_process(profile)) {
    for (const heap::ResidentRow& row : heap::resident_rows(heap::Blame(profile, {}), *process))
      owners[row.owner] = mib(row.bytes);
  }
  return owners;
}

TEST(Resident, APeakThatHasPassedIsDividedAmongItsOwners) {
  SKIP_WITHOUT_PTRACE();
  const Measured measured = mem_run(resident("mappings"));
  std::map<std::string, double> owners = mib_by_owner(measured.profile);
  EXPECT_EQ(owners["mapped by touch_part"], 24) << measured.result;
  EXPECT_EQ(owners["frames"], 8);
  // The owners are those of a moment within a few percent of the peak, and the heap comes last.
  EXPECT_NEAR(owners["heap"], 4, 1.3);
  EXPECT_LT(owners["not attributed"], 1.9);
  EXPECT_NEAR(mib(measured.profile.totals().peak_rss_bytes), 38, 2);

  const heap::CallSite site =
      heap::call_sites(measured.profile, {&heap::Usage::peak_bytes, heap::Pool::kMappings}).at(0);
  EXPECT_EQ(site.function, "touch_part");
  EXPECT_EQ(site.usage.peak_bytes, 64 * kMiB);
  EXPECT_EQ(site.usage.resident_bytes, 24 * kMiB);
  EXPECT_EQ(site.usage.live_bytes, 0);
}

TEST(Resident, OfThimbleItselfIsAccountedFor) {
  SKIP_WITHOUT_PTRACE();
  const Measured measured =
      mem_run({THIMBLE, "detect", "-m", source_path("models/plate-detector.onnx"), source_path("examples/coffee.jpg")});
  ASSERT_EQ(measured.result.status, 0) << measured.result;
  std::map<std::string, double> owners = mib_by_owner(measured.profile);
  for (const char* owner : {"weights", "arena", "code", "heap"})
    EXPECT_GT(owners[owner], 0) << owner << measured.result;
  EXPECT_LT(owners["not attributed"] + owners["other anonymous"], 0.05 * mib(measured.profile.totals().peak_rss_bytes))
      << measured.result;
}

TEST(Limits, EachCoversWhatItNames) {
  const Words command = resident("mappings");
  const ProgramResult heap_alone = mem_run(command, {"--max-peak", "5M", "--quiet"}).result;
  EXPECT_EQ(heap_alone.status, 0);
  EXPECT_TRUE(has(heap_alone.err, "took up to 72.0 MiB more")) << heap_alone;
  EXPECT_EQ(mem_run(command, {"--max-total", "76M", "--max-rss", "48M"}).result.status, 0);
  const ProgramResult total = mem_run(command, {"--max-total", std::to_string(76 * kMiB - 1)}).result;
  EXPECT_EQ(total.status, 3);
  EXPECT_TRUE(has(total.err, "64.0 MiB of it is mapped by touch_part")) << total;
  EXPECT_EQ(mem_run(command, {"--max-rss", "32M", "--no-stacks"}).result.status, 3);
}

TEST(Limits, OnTheResidentSetSeeAProcessThatIsKilled) {
  const Measured measured = mem_run(resident("killed"), {"--max-rss", "40M"});
  EXPECT_EQ(measured.result.status, 3) << measured.result;
  EXPECT_EQ(measured.profile.totals().mapped_peak_bytes, 0);
}

TEST(Resident, IsMeasuredWithoutTrippingASandbox) {
  const Measured measured = mem_run(resident("sandbox"));
  EXPECT_EQ(measured.result.status, 0) << measured.result;
  EXPECT_GT(measured.profile.totals().peak_rss_bytes, 20 * kMiB);
}

TEST(CombinedPeak, AddsProcessesThatOverlapAndCountsSharedPagesOnce) {
  const Measured together = mem_run(resident("together"), {"--max-peak", "16M"});
  EXPECT_EQ(together.result.status, 0);
  EXPECT_TRUE(has(together.result.err, "together their heaps reached 48.0 MiB")) << together.result;
  EXPECT_NEAR(mib(together.profile.combined.resident_bytes), 49.5, 3);
  EXPECT_EQ(mem_run(resident("together"), {"--max-rss", "32M"}).result.status, 3);

  const Measured in_turn = mem_run(resident("in-turn"), {"--max-total", "19M"});
  EXPECT_EQ(in_turn.result.status, 0) << in_turn.result;
  EXPECT_EQ(in_turn.profile.combined.heap_bytes, 18 * kMiB);
}

TEST(Daemon, IsWaitedFor) {
  const Measured measured = mem_run(resident("daemon"), {"--max-peak", "1M"});
  EXPECT_EQ(measured.result.status, 3) << measured.result;
  EXPECT_EQ(measured.profile.totals().peak_bytes, 20 * kMiB);
  EXPECT_FALSE(measured.profile.is_cut_short);
}

TEST(Daemon, ThatStaysFailsALimitUnlessItIsFollowed) {
  const TemporaryFolder folder;
  const std::string stay = folder.write("stay", "");
  const Words command = Words{"--max-rss", "1G"} + resident("daemon") + Words{stay};
  RunningProgram following(Words{THIMBLE_MEM, "run", "--follow"} + command);
  const ProgramResult cut_short = run_program(Words{THIMBLE_MEM, "run"} + command);
  EXPECT_EQ(cut_short.status, 1);
  EXPECT_TRUE(has(cut_short.err, "the limit cannot be checked") && has(cut_short.err, "is still running")) << cut_short;
  ASSERT_TRUE(says(following, "ready"));
  unlink(stay.c_str());
  EXPECT_EQ(following.wait().status, 0);
}

TEST(Limits, DoNotPassOnWhatWasNotSeen) {
  for (const Words& command : {Words{"env", subject("known_static"), "mixed", "run"}, Words{subject("own_malloc")},
                               resident("namespace") + Words{"plugin_a.so"}}) {
    const ProgramResult result = mem_run(command, {"--max-peak", "1G", "--quiet"}).result;
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_TRUE(has(result.err, "the limit cannot be checked")) << result;
    EXPECT_EQ(mem_run(command, {"--max-peak", "1G", "--allow-unseen"}).result.status, 0);
    EXPECT_EQ(mem_run(command, {"--max-rss", "1G"}).result.status, 0);
  }
}

// The plug-in is found by the program's own search path, which a frame of the probe's under dlopen would hide.
TEST(DeepBinding, IsCountedOrElseSaidNotToBe) {
  const Words command = resident("deep") + Words{"plugin_a.so"};
  const Measured measured = mem_run(command, {"--max-peak", "1M"});
  EXPECT_EQ(measured.result.status, 0) << measured.result;
  EXPECT_TRUE(functions_of(measured, 2001).starts_with("in_plugin_a plugin_entry")) << measured.result;

  const RunOptions other_allocator = {.environment = {"LD_PRELOAD=libjemalloc.so.2"}};
  if (!run_program({"true"}, other_allocator).err.empty()) GTEST_SKIP() << "needs jemalloc";
  EXPECT_TRUE(has(mem_run(command, {}, other_allocator).result.err, "loaded with RTLD_DEEPBIND"));
}

TEST(Sanitizer, RunsOrIsNamed) {
  if (access(subject("awkward_asan").c_str(), X_OK) != 0) GTEST_SKIP() << "needs AddressSanitizer";
  const Measured measured =
      mem_run({subject("awkward_asan"), "operators"}, {}, {.environment = {"ASAN_OPTIONS=detect_leaks=0"}});
  EXPECT_EQ(measured.result.status, 0) << measured.result;
  EXPECT_TRUE(has(measured.result.err, "sanitizer")) << measured.result;
  // Where the runtime is linked into the program, so is its malloc.
  EXPECT_TRUE(measured.site_of_size(300) != nullptr || !measured.profile.unmeasured.empty());
}

TEST(Growth, NamesTheLeakUnderALargerSteadyHeap) {
  const TemporaryFolder folder;
  RunningProgram thimble(Words{THIMBLE_MEM, "run", "--growth", "0.3", "--records", folder.path("records"), "--json",
                               folder.path("saved")} +
                         resident("leak"));
  ASSERT_TRUE(says(thimble, "ready"));
  const std::string pid = std::to_string(heap::load_profile(folder.path("records")).processes.at(0).pid);
  for (const std::string& watched : {folder.path("records"), pid}) {
    const std::string screens = run_program({THIMBLE_MEM, "top", watched, "--count", "2", "--interval", "0.3"}).out;
    const std::string last = screens.substr(screens.rfind("Process "));
    EXPECT_TRUE(has(last, "4.0 MiB") && last.find("drip  resident.c:") < last.find("hold  resident.c:")) << screens;
  }
  kill(thimble.pid(), SIGTERM);
  const Measured measured = with_profile(thimble.wait(), folder.path("saved"));
  EXPECT_TRUE(has(measured.result.err, "Growth of the heap from")) << measured.result;
  const std::vector<heap::CallSite> grown = heap::call_sites(measured.profile, heap::kHeapGrowth);
  ASSERT_FALSE(grown.empty());
  EXPECT_EQ(grown.back().function, "drip");
  EXPECT_LT(heap::kHeapGrowth.of(grown.back().usage), measured.site_of_size(1000)->usage.live_bytes + 1);
}

TEST(Growth, IsWatchedInAProcessThatRunsAlready) {
  SKIP_WITHOUT_PTRACE();
  const RunningProgram target(resident("leak"));
  ASSERT_TRUE(says(target, "ready"));
  const std::string pid = std::to_string(target.pid());
  EXPECT_TRUE(
      has(run_program({THIMBLE_MEM, "top", pid, "--count", "2", "--interval", "0.2"}).out, "drip  resident.c:"));
  const ProgramResult attached = run_program({THIMBLE_MEM, "attach", pid, "--duration", "0.3", "--growth", "0"});
  EXPECT_TRUE(has(attached.out, "Growth of the heap from") && has(attached.out, "  +")) << attached;
  EXPECT_EQ(run_program({THIMBLE_MEM, "attach", pid, "--growth", "2,1"}).status, 2);
}

}  // namespace
}  // namespace thimble::testing
