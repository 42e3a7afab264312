// The thimble program: the list of its commands.
#include <span>
#include <string>
#include <vector>

#include "base/helper_program.h"
#include "cli/args/command_line.h"
#include "cli/bench/command.h"
#include "cli/classify/command.h"
#include "cli/detect/command.h"
#include "cli/plan/command.h"
#include "cli/run/command.h"
#include "cli/thimble/edition.h"

namespace thimble::cli {
namespace {

std::span<char* const> program_arguments;

void add_helper(Command& program, const std::string& name, const char* summary) {
  Command& command = program.subcommand(name, summary);
  auto& arguments = command.keep<std::vector<std::string>>();
  command.forward_all(arguments);
  command.action([name, &arguments]() -> int { become_helper(name, arguments); });
}

void add_if_present(Command& program, const std::string& name, const char* summary, void (*define)(Command&)) {
  Command& command = program.subcommand(name, summary);
  if (define != nullptr) return define(command);
  command.forward_all(command.keep<std::vector<std::string>>());
  command.action([]() -> int { become_full_program(); });
}

void define_thimble(Command& program) {
  program.version("thimble " THIMBLE_VERSION);
  define_detect(program.subcommand("detect", "Find the objects in pictures, videos and cameras"));
  add_helper(program, "plates", "Find licence plates and read them");
  define_classify(program.subcommand("classify", "Name the likeliest classes of pictures"));
  add_helper(program, "dense", "Give every pixel a class, a depth or a new colour");
  define_run(program.subcommand("run", "Run any supported graph on tensors in .npy files"));
  define_plan(program.subcommand("plan", "Show where a model's memory will go, before running it"));
  add_if_present(program, "pack", "Write a model as one file whose weights all processes share", kEdition.define_pack);
  define_bench(program.subcommand("bench", "Time a model, as a whole or layer by layer"));
  add_helper(program, "val", "Measure a detector's mAP on a data set, or its agreement with another");
  add_helper(program, "quantize", "Make an 8-bit model, calibrated on your pictures");
  add_helper(program, "serve", "Be the detector of Frigate or Home Assistant, over HTTP and ZeroMQ");
  add_helper(program, "watch", "Watch cameras as a service: zones, an allow-list, outputs and a record");
  add_helper(program, "mem", "Measure the heap and the resident set of any process");
  add_helper(program, "cow", "Count the copy-on-write bytes of objects, libraries and programs");
  add_helper(program, "doctor", "Check this machine, and print what a bug report needs");
}

}  // namespace

void restart_as(std::string_view edition) {
  become_helper(edition, std::vector<std::string>(program_arguments.begin(), program_arguments.end()));
}

}  // namespace thimble::cli

int main(int argc, char** argv) {
  if (argc > 0) thimble::cli::program_arguments = {argv + 1, argv + argc};
  return thimble::cli::run_main(argc, argv, "thimble", "Run vision networks inside a memory budget",
                                [](thimble::cli::Command& program) { thimble::cli::define_thimble(program); });
}
