// `thimble mem ledger`.
#include "heap/ledger/ledger.h"

#include "base/byte_size.h"
#include "heap/proc/proc_files.h"
#include "subjects.h"

namespace thimble::testing {
namespace {

heap::Ledger ledger_of(const std::string& action) {
  const RunningProgram target({subject("resident"), action});
  EXPECT_TRUE(says(target, "ready"));
  return heap::read_ledger(target.pid());
}

TEST(MemLedger, AddsUpToTheKernelsFigureAndTellsKindsApart) {
  SKIP_WITHOUT_PTRACE();
  RunningProgram target({subject("awkward"), "wait", "fill"});
  ASSERT_TRUE(says(target, "ready"));
  kill(target.pid(), SIGUSR1);
  ASSERT_TRUE(says(target, "done"));
  for (const pid_t thread : heap::threads_of(target.pid())) {
    ASSERT_TRUE(eventually([&] { return heap::state_of(target.pid(), thread) == 'S'; }));
  }

  heap::Ledger ledger = heap::read_ledger(target.pid());
  const std::uint64_t rss = kKiB * heap::number_field_of(heap::read_proc_file(target.pid(), "smaps_rollup"), "Rss");
  EXPECT_EQ(ledger.rss_bytes, rss);
  EXPECT_EQ(ledger.sum().total().bytes(), rss);
  const auto mib_of = [&](const std::string& owner, heap::PageKind kind) {
    for (heap::LedgerRow& row : ledger.rows) {
      if (row.owner == owner) return static_cast<double>(row[kind].private_bytes) / kMiB;
    }
    return -1.0;
  };
  EXPECT_NEAR(mib_of("[heap: large blocks]", heap::PageKind::kHeap), 8, 0.3);
  EXPECT_NEAR(mib_of("[heap]", heap::PageKind::kHeap), 2, 0.3);
  EXPECT_NEAR(mib_of("[heap: thread arenas]", heap::PageKind::kHeap), 3, 0.3);
  EXPECT_NEAR(mib_of("[anonymous]", heap::PageKind::kAnonymous), 5, 0.3);
  EXPECT_NEAR(mib_of(subject("awkward"), heap::PageKind::kAnonymous), 4, 0.3);
  EXPECT_NEAR(mib_of("[thread stacks]", heap::PageKind::kStack), 1, 0.3);
  EXPECT_GT(mib_of(subject("awkward"), heap::PageKind::kDirtyFile), 0);

  const ProgramResult printed = run_program({THIMBLE_MEM, "ledger", std::to_string(target.pid()), "--json"});
  EXPECT_TRUE(has(printed.out, "\"rss_bytes\": " + std::to_string(rss) + ",")) << printed;
  EXPECT_TRUE(has(run_program({THIMBLE_MEM, "ledger", "2147483647"}).err, "there is no process 2147483647"));
}

TEST(MemLedger, TellsFreeSpaceFromLiveBlocks) {
  SKIP_WITHOUT_PTRACE();
  const heap::Ledger ledger = ledger_of("fragment");
  EXPECT_NEAR(mib(ledger.sum()[heap::PageKind::kHeap].bytes()), 24, 0.3);
  EXPECT_NEAR(mib(ledger.heap_free_bytes), 22.5, 0.3);
  EXPECT_TRUE(has(heap::ledger_text(ledger, 5), "\n  in use ")) << heap::ledger_text(ledger, 5);
  EXPECT_NEAR(mib(ledger_of("small-fragments").heap_free_bytes), 1.875, 0.1);
}

TEST(MemLedger, KnowsLargeBlocksThatAreShortOfWholePages) {
  SKIP_WITHOUT_PTRACE();
  EXPECT_NEAR(mib(ledger_of("short-chunk").sum()[heap::PageKind::kHeap].bytes()), 6, 0.2);
}

TEST(MemLedger, SetsTheProbeApart) {
  SKIP_WITHOUT_PTRACE();
  EXPECT_EQ(ledger_of("short-chunk").probe_bytes, 0);
  RunningProgram thimble({THIMBLE_MEM, "run", subject("resident"), "fragment"});
  ASSERT_TRUE(says(thimble, "ready"));
  const heap::Ledger ledger = heap::read_ledger(heap::children_of(thimble.pid()).at(0));
  kill(thimble.pid(), SIGTERM);
  thimble.wait();
  // Its table is a quarter of the pages that have held small blocks.
  EXPECT_NEAR(mib(ledger.probe_bytes), 6.3, 0.5);
}

}  // namespace
}  // namespace thimble::testing
