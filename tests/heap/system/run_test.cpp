// `thimble mem run`, and the commands that read what it saves.
#include <sys/stat.h>

#include "base/paths.h"
#include "subjects.h"

namespace thimble::testing {
namespace {

const Words kMixed = {subject("known"), "mixed", "run"};

TEST(MemRun, OpensItsReportWithTheThreeTotals) {
  const ProgramResult result = mem_run(kMixed).result;
  EXPECT_TRUE(
      result.err.starts_with("Allocated: 62323 bytes in 10 calls\nFreed: 61323 bytes in 9 calls\n"
                             "Peak marginal memory use: 62123 bytes\n"))
      << result;
  EXPECT_TRUE(has(result.err, "Failed: 2 allocations"));
  EXPECT_TRUE(has(result.err, "leak  known.c:")) << result;
  EXPECT_TRUE(has(result.err, "Not seen\n"));
}

TEST(MemRun, AddsOverheadToEachBlock) {
  const heap::Totals totals = mem_run(kMixed, {"--overhead", "16"}).profile.totals();
  EXPECT_EQ(totals.allocated_bytes, 62323 + 10 * 16);
  EXPECT_EQ(totals.peak_bytes, 62123 + 9 * 16);
}

TEST(MemRun, SitesAtThePeakAddUpToItUnderThreads) {
  const heap::Process process = mem_run({subject("known"), "threads", "run"}).profile.processes.at(0);
  heap::Usage sum;
  for (const heap::Site& site : process.sites) sum += site.usage;
  EXPECT_EQ(sum.peak_bytes, process.totals.peak_bytes);
  EXPECT_EQ(sum.live_bytes, process.totals.live_bytes());
  EXPECT_EQ(sum.allocations, process.totals.allocations);
}

TEST(MemRun, UnwindsEveryKindOfFrame) {
  const Measured measured = mem_run({subject("awkward"), "stacks"});
  EXPECT_EQ(functions_of(measured, 1001), "inlined_leaf leaf with_alloca stacks main");
  EXPECT_EQ(functions_of(measured, 1002), "inlined_leaf leaf realigned stacks main");
  EXPECT_EQ(functions_of(measured, 1003), "inlined_leaf leaf handler stacks main");
  EXPECT_EQ(functions_of(measured, 1004), "inlined_leaf leaf compare stacks main");
  EXPECT_TRUE(functions_of(measured, 1005).starts_with("inlined_leaf leaf recurse recurse"));
}

TEST(MemRun, TellsApartStacksThatDifferOnlyFarOut) {
  const Measured measured = mem_run({subject("awkward"), "twins"});
  for (const std::uint64_t bytes : {1006, 1007}) {
    ASSERT_EQ(functions_of(measured, bytes), "inlined_leaf leaf middle side<> twins main");
    EXPECT_EQ(measured.site_of_size(bytes)->usage.allocations, 3);
  }
}

TEST(MemRun, TellsApartLibrariesThatHadTheSameAddresses) {
  const Measured measured = mem_run({subject("awkward"), "plugins", "./plugin_a.so", subject("plugin_b.so")}, {},
                                    {.folder = SUBJECTS_FOLDER});
  EXPECT_EQ(functions_of(measured, 2001), "in_plugin_a plugin_entry plugins main");
  EXPECT_EQ(functions_of(measured, 2002), "in_plugin_b plugin_entry plugins main");
}

TEST(MemRun, LetsOperatorNewThrow) {
  const Measured measured = mem_run({subject("awkward"), "out-of-memory"});
  EXPECT_EQ(measured.result.status, 0) << measured.result;
  EXPECT_NE(measured.site_of_size(4321), nullptr);
}

TEST(MemRun, GivesAForkedChildItsOwnRecord) {
  const heap::Profile profile = mem_run({subject("known"), "fork", "run"}).profile;
  ASSERT_EQ(profile.processes.size(), 2);
  const heap::Process& child = profile.processes[1];
  EXPECT_TRUE(child.forked);
  EXPECT_EQ(child.parent_pid, profile.processes[0].pid);
  EXPECT_EQ(child.totals.peak_bytes, 7000);
  EXPECT_EQ(child.totals.unknown_frees, 1);
  EXPECT_EQ(profile.totals().allocated_bytes, 10000);
}

TEST(MemRun, FollowsProgramsThatAreGivenNoEnvironment) {
  for (const Words& command : {Words{subject("awkward"), "exec", subject("known")}, Words{"env", "-i"} + kMixed,
                               Words{subject("awkward"), "spawn"} + kMixed}) {
    const Measured measured = mem_run(command);
    ASSERT_EQ(measured.profile.processes.size(), 2) << measured.result;
    EXPECT_EQ(measured.profile.processes[1].totals.allocated_bytes, 62323);
    EXPECT_FALSE(has(measured.result.err, "not measured")) << measured.result;
  }
}

TEST(MemRun, NeverReportsAFalseZero) {
  const Words unseen = {subject("known_static"), "mixed", "run"};
  const Measured alone = mem_run(unseen);
  EXPECT_EQ(alone.result.status, 1);
  EXPECT_TRUE(has(alone.result.err, "it is linked statically")) << alone.result;
  EXPECT_TRUE(alone.profile.processes.empty());
  for (const Words& parent : {Words{"env"}, Words{subject("awkward"), "spawn"}}) {
    EXPECT_TRUE(has(mem_run(parent + unseen).result.err, "known_static, which was started but not measured"));
  }
  const ProgramResult own = mem_run({subject("own_malloc")}).result;
  EXPECT_EQ(own.status, 0);
  EXPECT_TRUE(has(own.err, "has its own malloc")) << own;
}

TEST(MemRun, PassesOnStreamsAndExitStatus) {
  const Measured measured = mem_run({"sh", "-c", "cat; echo to stderr >&2; exit 7"}, {"--quiet"}, {.input = "in"});
  EXPECT_EQ(measured.result.status, 7);
  EXPECT_EQ(measured.result.out, "in");
  EXPECT_EQ(measured.result.err, "to stderr\n");
  EXPECT_EQ(mem_run({"/no/such/program"}).result.status, 127);
}

TEST(MemRun, PassesOnSignalsAndStillReports) {
  RunningProgram thimble({THIMBLE_MEM, "run", subject("known"), "mixed", "attach"});
  ASSERT_TRUE(says(thimble, "ready"));
  kill(thimble.pid(), SIGUSR1);
  ASSERT_TRUE(says(thimble, "done"));
  kill(thimble.pid(), SIGTERM);
  const ProgramResult result = thimble.wait();
  EXPECT_EQ(result.status, 128 + SIGTERM);
  EXPECT_TRUE(result.err.starts_with("Allocated: 70100 bytes in 11 calls")) << result;
}

TEST(MemRun, MaxPeakIsExactAndNamesWhoIsResponsible) {
  EXPECT_EQ(mem_run(kMixed, {"--max-peak", "62123"}).result.status, 0);
  const ProgramResult over = mem_run(kMixed, {"--max-peak", "62122", "--quiet"}).result;
  EXPECT_EQ(over.status, 3);
  EXPECT_TRUE(has(over.err, "48.8 KiB of it is held by mixed known.c:")) << over;
}

TEST(MemRun, RefusesABadOutputBeforeRunning) {
  const ProgramResult result = run_program({THIMBLE_MEM, "run", "--json", "/no/such/folder/x", "echo", "ran"});
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "");
}

TEST(MemRun, KeepsTheTotalsUnderALimitOnFileSizes) {
  const Measured measured = mem_run(Words{"sh", "-c", "ulimit -f 1024; exec \"$@\"", "sh"} + kMixed);
  ASSERT_EQ(measured.result.status, 0) << measured.result;
  EXPECT_EQ(measured.profile.processes.back().totals.allocated_bytes, 62323);
}

TEST(MemRun, RecordsOutliveThimbleAndTheProgram) {
  const TemporaryFolder folder;
  RunningProgram thimble({THIMBLE_MEM, "run", "--records", folder.path("records"), subject("known"), "mixed", "attach"},
                         {.environment = {"TMPDIR=" + folder.path()}});
  ASSERT_TRUE(says(thimble, "ready"));
  kill(thimble.pid(), SIGUSR1);
  ASSERT_TRUE(says(thimble, "done"));
  const heap::Profile running = heap::load_profile(folder.path("records"));
  kill(thimble.pid(), SIGKILL);
  kill(static_cast<pid_t>(running.processes.at(0).pid), SIGKILL);
  const std::string record = folder.path("records/" + folder.list("records").at(0));
  EXPECT_TRUE(run_program({THIMBLE_MEM, "report", record}).out.starts_with("Allocated: 70100 bytes in 11 calls"));
}

TEST(MemRun, WorksFromAFolderWithASpaceAndLeavesNothingBehind) {
  const TemporaryFolder folder;
  const std::string helpers = folder.path("my tools/libexec/thimble");
  make_folders(helpers);
  run_program({"cp", THIMBLE_MEM, folder_of(THIMBLE_MEM) + "/libthimble_probe.so", helpers});
  const ProgramResult result =
      run_program(Words{helpers + "/thimble-mem", "run"} + kMixed, {.environment = {"TMPDIR=" + folder.path()}});
  EXPECT_TRUE(result.err.starts_with("Allocated: 62323 ")) << result;
  EXPECT_EQ(folder.list(), Words{"my tools"});
}

TEST(MemReport, ShowsASavedRecordInEveryFormat) {
  const TemporaryFolder folder;
  const std::string saved = folder.path("heap.json");
  const ProgramResult run = run_program(Words{THIMBLE_MEM, "run", "--json", saved} + kMixed);
  const Words report = {THIMBLE_MEM, "report", saved};
  EXPECT_EQ(run_program(report).out, run.err);
  EXPECT_EQ(run_program(report + Words{"--json"}).out, read_file(saved));
  EXPECT_TRUE(run_program(report + Words{"--folded", "--measure", "live"}).out.ends_with(";mixed;leak 1000\n"));
  EXPECT_EQ(run_program(report + Words{"-o", folder.path("page.html")}).status, 0);
  EXPECT_TRUE(read_file(folder.path("page.html")).starts_with("<!DOCTYPE html>"));
  EXPECT_TRUE(has(run_program(report + Words{"-o", saved}).err, "is the record itself"));
  EXPECT_TRUE(has(run_program({THIMBLE_MEM, "diff", saved, saved}).out, "No call site changed."));
}

}  // namespace
}  // namespace thimble::testing
