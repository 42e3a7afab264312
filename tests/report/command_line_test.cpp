// The parser needs only the report library, so it is tested here, where the sanitizers run too.
#include "cli/args/command_line.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "support/errors.h"

namespace thimble::cli {
namespace {

using Words = std::vector<std::string>;

class CommandLine : public ::testing::Test {
 protected:
  CommandLine() {
    Command& detect = program.subcommand("detect", "Find objects");
    detect.option("-m,--model", "FILE", model, "The model");
    detect.option("--threads", "N", threads, "Threads").range(1, 256);
    detect.option("--conf", "SCORE", confidence, "The lowest score").range(0, 1);
    detect.option("--label", "NAME", labels, "Labels");
    detect.size("--budget", budget, "The budget");
    detect.choice("--format", output, {"table", "jsonl"}, "The format");
    detect.flag("-v,--verbose", verbose, "Say more");
    detect.positional("SOURCE", rest, "Pictures").required();
    detect.action([] { return 7; });

    Command& trace = program.subcommand("trace", "Run a program");
    trace.flag("-v,--verbose", verbose, "Say more");
    trace.trailing_command("COMMAND", rest, "The program");
    trace.action([] { return 0; });

    Command& helper = program.subcommand("helper", "Hand over");
    helper.forward_all(rest);
    helper.action([] { return 0; });
  }

  int run(const Words& words) { return program.run(words); }

  Command program{"tool", "A tool"};
  std::string model;
  std::string output = "table";
  int threads = 0;
  float confidence = 0.25F;
  std::optional<std::uint64_t> budget;
  bool verbose = false;
  Words labels;
  Words rest;
};

TEST_F(CommandLine, ReadsOptionsAnywhereInEveryForm) {
  EXPECT_EQ(run({"detect", "a.jpg", "-vmx.onnx", "--threads=2", "-", "--conf", ".5", "--budget", "16M", "--label", "-x",
                 "--label=", "--format", "jsonl", "--", "--odd.jpg"}),
            7);
  EXPECT_EQ(rest, (Words{"a.jpg", "-", "--odd.jpg"}));
  EXPECT_EQ(labels, (Words{"-x", ""}));
  EXPECT_EQ(model, "x.onnx");
  EXPECT_EQ(output, "jsonl");
  EXPECT_EQ(threads, 2);
  EXPECT_EQ(confidence, 0.5F);
  EXPECT_EQ(budget, 16U << 20);
  EXPECT_TRUE(verbose);
}

TEST_F(CommandLine, LeavesAnotherProgramsWordsAlone) {
  run({"trace", "ls", "-v", "--", "--help"});
  EXPECT_EQ(rest, (Words{"ls", "-v", "--", "--help"}));
  EXPECT_FALSE(verbose);
  run({"helper", "--help", "--", "x"});
  EXPECT_EQ(rest, (Words{"--help", "--", "x"}));
}

TEST_F(CommandLine, NamesEachMistake) {
  EXPECT_ERROR(run({"detect"}),
               "SOURCE is missing\nUsage: tool detect [OPTION...] SOURCE...\nRun \"tool detect --help\"");
  EXPECT_ERROR(run({}), "a command is missing");
  EXPECT_ERROR(run({"detcet"}), "unknown command \"detcet\"; did you mean detect?");
  EXPECT_ERROR(run({"detect", "--budgte=1"}), "unknown option --budgte; did you mean --budget?");
  EXPECT_ERROR(run({"detect", "--thr", "2"}), "unknown option --thr; did you mean --threads?");
  EXPECT_ERROR(run({"detect", "-z"}), "unknown option -z");
  EXPECT_ERROR(run({"detect", "--verbose=1"}), "--verbose takes no value");
  EXPECT_ERROR(run({"detect", "a", "--model"}), "--model needs a value");
  EXPECT_ERROR(run({"detect", "--threads", "2x"}), "--threads: \"2x\" is not a whole number");
  EXPECT_ERROR(run({"detect", "--threads", "4294967297"}), "out of range");
  EXPECT_ERROR(run({"detect", "--threads", "0"}), "0 is too small: the least is 1");
  EXPECT_ERROR(run({"detect", "--conf", "nan"}), "is not a number");
  EXPECT_ERROR(run({"detect", "--conf", "25"}), "25 is too large: the most is 1");
  EXPECT_ERROR(run({"detect", "--budget", "lots"}), "--budget: \"lots\" is not a size");
  EXPECT_ERROR(run({"detect", "--format", "xml"}), "\"xml\" is not one of table|jsonl");
}

TEST_F(CommandLine, HelpShowsDefaults) {
  for (const Words& words : {Words{"detect", "--help"}, Words{"help", "detect"}}) {
    ::testing::internal::CaptureStdout();
    EXPECT_EQ(run(words), kSuccess);
    const std::string help = ::testing::internal::GetCapturedStdout();
    EXPECT_NE(help.find("      --conf SCORE          The lowest score (default: 0.25)\n"), std::string::npos) << help;
  }
}

[[noreturn]] void exit_after(int (*action)()) {
  std::string name = "tool";
  char* argv[] = {name.data(), nullptr};
  std::_Exit(run_main(1, argv, name, "", [&](Command& command) { command.action(action); }));
}

int print_to(int descriptor) {
  dup2(descriptor, STDOUT_FILENO);
  print("a result\n");
  return kSuccess;
}

int print_to_closed_pipe() {
  int ends[2] = {};
  if (pipe(ends) != 0) return kFailure;
  close(ends[0]);
  std::signal(SIGPIPE, SIG_IGN);
  return print_to(ends[1]);
}

TEST(MainDeathTest, TurnsErrorsIntoExitStatuses) {
  using ::testing::ExitedWithCode;
  EXPECT_EXIT(exit_after([]() -> int { throw Error("bad \x1b file"); }), ExitedWithCode(1), "error: bad .x1b file");
  EXPECT_EXIT(exit_after([]() -> int { throw UsageError("bad flag"); }), ExitedWithCode(2), "bad flag\nUsage: tool");
  EXPECT_EXIT(exit_after([]() -> int { throw BudgetError("too big", 1); }), ExitedWithCode(3), "error: too big");
  EXPECT_EXIT(exit_after([] { return print_to(open("/dev/full", O_WRONLY)); }), ExitedWithCode(1), "No space left");
  EXPECT_EXIT(exit_after(print_to_closed_pipe), ExitedWithCode(128 + SIGPIPE), "^$");
}

}  // namespace
}  // namespace thimble::cli
