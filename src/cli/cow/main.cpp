// `thimble cow`: memory that every process pays for, but could share.
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/byte_size.h"
#include "base/format.h"
#include "base/pages.h"
#include "cli/args/command_line.h"
#include "cli/cow/inputs.h"
#include "elf/cow/process_usage.h"
#include "elf/cow/report/output.h"
#include "elf/cow/survey.h"
#include "elf/debug_file.h"
#include "report/text.h"

namespace thimble::cli {
namespace {

struct CowOptions {
  std::vector<std::string> inputs;
  std::optional<int> pid;
  bool difference = false;
  bool json = false;
  bool csv = false;
  std::optional<std::uint64_t> page_size;
  std::optional<std::uint64_t> max_bytes;
  std::optional<std::uint64_t> max_pages;
  elf::SurveyOptions survey;
  elf::CowView view;
};

void check_and_complete(CowOptions& options) {
  if (options.json && options.csv) throw UsageError("give --json or --csv, not both");
  if (options.pid &&
      (!options.inputs.empty() || options.difference || options.survey.dependencies || options.page_size)) {
    throw UsageError(
        "--pid takes its files and page size from the process: leave out FILE, --diff, --deps and --page-size");
  }
  if (options.difference && options.inputs.size() != 2) throw UsageError("--diff needs two files: OLD and NEW");
  if (options.page_size && !std::has_single_bit(*options.page_size))
    throw UsageError("--page-size must be a power of two");
  if (!options.pid && options.inputs.empty())
    throw UsageError("FILE is missing; \"-\" reads paths from standard input");

  options.survey.page_bytes = options.page_size.value_or(page_bytes());
  options.survey.debug_folders.emplace_back(elf::kSystemDebugFolder);
  if (const char* path = std::getenv("LD_LIBRARY_PATH")) options.survey.library_path = path;
}

void print_problems(const elf::Survey& survey) {
  for (const std::string& warning : survey.warnings) print_warning(warning);
  const auto stripped = [](const elf::FileUsage& file) { return !file.has_symbols; };
  if (const auto count = std::ranges::count_if(survey.files, stripped); count > 0) {
    const std::string first = report::printable(std::ranges::find_if(survey.files, stripped)->name());
    print_warning(
        format("symbols are missing from {}{}, so only exported variables have names; the totals are complete", first,
               count == 1 ? " (stripped)" : format(" and {} more stripped files", count - 1)));
  }
  if (survey.other_files > 0) {
    print_note(format("skipped {} with no ELF content", report::count_of(survey.other_files, "file")));
  }
  for (const auto& [file, cause] : survey.skipped) print_note(report::printable(format("skipped {}: {}", file, cause)));
  for (const auto& [file, cause] : survey.errors) {
    const bool names_file = cause.starts_with("cannot ") && cause.find(file) != std::string::npos;
    print_error(report::printable(names_file ? cause : format("{}: {}", file, cause)));
  }
}

// With --diff the limits are on growth. Otherwise `before` is empty.
int exit_status(const CowOptions& options, const elf::Survey& before, const elf::Survey& after) {
  bool over = false;
  const auto check = [&](std::optional<std::uint64_t> limit, std::uint64_t old_value, std::uint64_t new_value,
                         std::string_view option, std::string_view unit) {
    if (!limit || new_value <= old_value || new_value - old_value <= *limit) return;
    over = true;
    const std::uint64_t value = new_value - old_value;
    print_error(format("{}{} is {} over the limit of {} ({})", options.difference ? "the growth of " : "",
                       report::count_of(value, unit), report::grouped(value - *limit), report::grouped(*limit),
                       option));
  };
  check(options.max_bytes, before.totals().cow_bytes(), after.totals().cow_bytes(), "--max-bytes",
        "copy-on-write byte");
  check(options.max_pages, before.private_pages(), after.private_pages(), "--max-pages", "private page");
  if (over) return kOverBudget;
  return before.errors.empty() && after.errors.empty() ? kSuccess : kFailure;
}

int run_difference(const CowOptions& options) {
  const elf::Survey before = elf::survey_files(expand_path_lists({options.inputs[0]}), options.survey);
  const elf::Survey after = elf::survey_files(expand_path_lists({options.inputs[1]}), options.survey);
  // A side that could not be read at all would make the other look like pure growth.
  const bool comparable = std::ranges::none_of(std::array{&before, &after}, [](const elf::Survey* survey) {
    return survey->files.empty() && !survey->errors.empty();
  });
  if (comparable) {
    print(options.json  ? elf::cow_difference_json(before, after)
          : options.csv ? elf::cow_difference_csv(before, after)
                        : elf::cow_difference_text(before, after, options.view));
  }
  print_problems(before);
  print_problems(after);
  return comparable ? exit_status(options, before, after) : kFailure;
}

int run(CowOptions& options) {
  check_and_complete(options);
  if (options.difference) return run_difference(options);
  const elf::Survey survey = options.pid ? elf::survey_process(*options.pid, options.survey)
                                         : elf::survey_files(expand_path_lists(options.inputs), options.survey);
  print(options.json  ? elf::cow_json(survey, options.view)
        : options.csv ? elf::cow_csv(survey, options.view)
                      : elf::cow_text(survey, options.view));
  print_problems(survey);
  const bool only_objects = !survey.files.empty() && survey.totals().linked_files == 0;
  if (only_objects && (options.view.processes || options.survey.dependencies)) {
    print_warning("--deps and --processes apply only to programs and shared libraries");
  }
  return exit_status(options, {.page_bytes = survey.page_bytes}, survey);
}

void define_cow(Command& command) {
  auto& options = command.keep<CowOptions>();
  command.positional("FILE", options.inputs,
                     "Objects, archives, libraries, programs or folders. @LIST reads paths from a file, and - from "
                     "standard input");
  command.flag("--deps", options.survey.dependencies, "Add every library that FILE loads, without running it");
  command.option("-p,--pid", "PID", options.pid, "Show what a running process has really made private")
      .range(1, 1 << 30);
  command.flag("--diff", options.difference, "Show what grew between two FILEs, OLD and NEW");
  command.flag("-s,--statistics", options.view.statistics, "Show a row for each file and the totals, but no variables");
  command.flag("--pages", options.view.page_map, "Show the page map of every linked file, not only of a single one");
  command.option("-n,--processes", "N", options.view.processes, "Show the cost of N processes").range(1, 1e7);
  command.choice("--sort", options.view.sort, elf::cow_sort_keys(), "The order of variables and files");
  command.option("--top", "N", options.view.top, "Rows in each list")
      .range(1, 1e9)
      .shown_default("20 in text, else all");
  command.flag("-a,--all", options.view.all, "List every row");
  command.flag("-x,--ignore-cxx", options.survey.ignore_cxx, "Leave out virtual tables, type information and guards");
  command.flag("--ignore-profiling", options.survey.ignore_profiling, "Leave out coverage and profile counters");
  command.size("--page-size", options.page_size, "The page size of the target")
      .range(kKiB, kGiB)
      .shown_default("this system's");
  command.option("--debug-dir", "DIR", options.survey.debug_folders, "Look for separate debug files here too");
  command.size("--max-bytes", options.max_bytes, "Exit with status 3 above this many copy-on-write bytes");
  command.option("--max-pages", "N", options.max_pages, "Exit with status 3 above this many private pages");
  command.flag("--json", options.json, "Print JSON");
  command.flag("--csv", options.csv, "Print CSV");
  command.footer(R"(With --diff, --max-bytes and --max-pages limit the growth.

Examples:
  thimble cow libfoo.a
  thimble cow --deps --statistics --processes 40 ./server
  thimble cow --pid 1234
  thimble cow --diff old/libfoo.so new/libfoo.so --max-pages 0)");
  command.action([&options] { return run(options); });
}

}  // namespace
}  // namespace thimble::cli

int main(int argc, char** argv) {
  return thimble::cli::run_main(argc, argv, "thimble cow",
                                "Find the memory that every process pays for but could share.",
                                [](thimble::cli::Command& command) { thimble::cli::define_cow(command); });
}
