// The thimble program: the list of its commands.
#include <string>
#include <vector>

#include "cli/bench_command.h"
#include "cli/classify_command.h"
#include "cli/command_line.h"
#include "cli/detect_command.h"
#include "cli/helper_program.h"
#include "cli/pack_command.h"
#include "cli/plan_command.h"
#include "cli/run_command.h"

namespace thimble::cli {
namespace {

void add_helper(Command& program, const std::string& name, const char* summary) {
  Command& command = program.subcommand(name, summary);
  auto& arguments = command.keep<std::vector<std::string>>();
  command.forward_all(arguments);
  command.action([name, &arguments]() -> int { become_helper(name, arguments); });
}

void define_thimble(Command& program) {
  program.version("thimble " THIMBLE_VERSION);
  define_detect(program.subcommand("detect", "Find the objects in pictures"));
  define_classify(program.subcommand("classify", "Name the likeliest classes of pictures"));
  define_run(program.subcommand("run", "Run any supported graph on tensors in .npy files"));
  define_plan(program.subcommand("plan", "Show where a model's memory will go, before running it"));
  define_pack(program.subcommand("pack", "Write a model as one file whose weights all processes share"));
  define_bench(program.subcommand("bench", "Time a model, as a whole or layer by layer"));
  add_helper(program, "mem", "Measure the heap and the resident set of any process");
  add_helper(program, "cow", "Count the copy-on-write bytes of objects, libraries and programs");
}

}  // namespace
}  // namespace thimble::cli

int main(int argc, char** argv) {
  return thimble::cli::run_main(argc, argv, "thimble", "Run vision networks inside a memory budget",
                                [](thimble::cli::Command& program) { thimble::cli::define_thimble(program); });
}
