// `thimble mem`, a program of its own so that `thimble detect` does not load what reads symbols.
#include "cli/mem/commands.h"

int main(int argc, char** argv) {
  using namespace thimble::cli;
  return run_main(argc, argv, "thimble mem", "Show where any program's memory goes", [](Command& mem) {
    define_mem_run(mem.subcommand("run", "Measure the heap, mappings and resident set of a command"));
    define_mem_attach(mem.subcommand("attach", "Measure one operation of a running process"));
    define_mem_ltrace(mem.subcommand("ltrace", "Work out the same figures from an ltrace log"));
    define_mem_top(mem.subcommand("top", "Watch who holds and gains memory in a running process"));
    define_mem_ledger(mem.subcommand("ledger", "Show what makes up a process's resident set"));
    define_mem_report(mem.subcommand("report", "Show a saved record as text or a page, or export it"));
    define_mem_diff(mem.subcommand("diff", "Compare two saved records by call site"));
  });
}
