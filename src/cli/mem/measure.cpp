// `thimble mem run`, `attach` and `ltrace`: three ways to the same report.
#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <optional>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "base/installation.h"
#include "base/paths.h"
#include "cli/mem/commands.h"
#include "cli/mem/options.h"
#include "heap/attach/attachment.h"
#include "heap/ltrace/ltrace_import.h"
#include "heap/profile/growth.h"
#include "heap/profile/profile_json.h"
#include "heap/report/gates.h"
#include "heap/run/run_measured.h"
#include "report/text.h"

namespace thimble::cli {
namespace {

struct MeasureOptions {
  std::string json_path;
  std::string html_path;
  std::uint64_t overhead_bytes = 0;
  heap::Limits limits;
  bool quiet = false;
  heap::TextOptions text;
};

MeasureOptions& add_measure_options(Command& command, bool is_live = true) {
  auto& options = command.keep<MeasureOptions>();
  command.option("-o,--json", "FILE", options.json_path,
                 "Save the record, for `mem report` and `mem diff`; - prints it");
  command.option("--html", "FILE", options.html_path, "Save a page with the timeline and a flame graph");
  command.size("--max-peak", options.limits.peak_bytes, "Exit with status 3 if the heap of a process peaks above this");
  if (is_live) {
    command.size("--max-total", options.limits.total_bytes, "The same for the heaps and mappings of all processes");
    command.size("--max-rss", options.limits.rss_bytes, "The same for the resident pages of all processes");
  }
  command.flag("--allow-unseen", options.limits.allow_unseen, "Let a limit pass although some memory was not seen");
  command
      .option("--overhead", "BYTES", options.overhead_bytes,
              "Add this to each block for the allocator; 16 is customary")
      .range(0, kMiB);
  command.flag("-q,--quiet", options.quiet, "Print the report only if a limit is not passed");
  add_text_options(command, options.text);
  return options;
}

// Opens the files first: a path that is wrong must not cost a measurement.
class Outputs {
 public:
  using Print = void (*)(std::string_view);

  Outputs(const MeasureOptions& options, Print print_text) : options_(options), print_text_(print_text) {
    if (options.json_path == "-") {
      print_text_ = print_note;
    } else if (!options.json_path.empty()) {
      json_.emplace(options.json_path);
    }
    if (!options.html_path.empty()) html_.emplace(options.html_path);
  }

  // Throws BudgetError if a limit is exceeded, and Error if it cannot be checked.
  void write(const heap::Profile& profile) {
    if (options_.json_path == "-") print(heap::profile_to_json(profile));
    try {
      if (json_) save(*json_, heap::profile_to_json(profile));
      if (html_) save(*html_, heap::html_report(profile, options_.text.blame));
    } catch (const Error&) {
      print_text_(heap::text_report(profile, options_.text));
      throw;
    }
    const heap::Verdict verdict = heap::judge(profile, options_.limits, options_.text.blame);
    if (!options_.quiet || !verdict.passes()) print_text_(heap::text_report(profile, options_.text));
    for (const std::string& warning : verdict.warnings) print_warning(warning);
    if (!verdict.over.empty()) throw BudgetError(verdict.over, verdict.needed_bytes);
    if (!verdict.unknown.empty()) throw Error(verdict.unknown);
  }

 private:
  static void save(AtomicFile& file, const std::string& content) {
    file.write(content);
    file.commit();
  }

  const MeasureOptions& options_;
  Print print_text_;
  std::optional<AtomicFile> json_;
  std::optional<AtomicFile> html_;
};

int run(const MeasureOptions& options, const heap::RunSettings& settings) {
  // Standard output is the command's.
  Outputs outputs(options, print_note);
  heap::Profile profile;
  try {
    profile = heap::run_measured(settings, [](const std::string& news) { print_note(news); });
  } catch (const heap::LaunchError& error) {
    print_error(error.what());
    return error.status();
  }
  const int status = profile.signal ? 128 + *profile.signal : *profile.exit_status;
  if (profile.processes.empty()) {
    std::string message = "nothing was measured. Not seen:";
    for (const std::string& gap : profile.not_seen) message += "\n  " + gap;
    print_error(message);
    return status != kSuccess ? status : kFailure;
  }
  outputs.write(profile);
  return status;
}

heap::Profile measure_attached(const heap::AttachSettings& settings, std::optional<double> seconds) {
  const Interruption interruption;
  heap::Attachment attachment(settings);
  print_note(format("Attached to {}. {}", report::printable(attachment.subject()),
                    seconds ? format("Measuring for {} s.", *seconds) : "Perform the operation, then press Ctrl-C."));
  for (const std::uint64_t start_ns = heap::monotonic_ns(); attachment.keep_up();) {
    const double left = seconds ? *seconds - static_cast<double>(heap::monotonic_ns() - start_ns) / 1e9 : 1;
    if (left <= 0 || interruption.wait(left)) break;
  }
  return attachment.finish();
}

}  // namespace

void define_mem_run(Command& command) {
  auto& options = add_measure_options(command);
  auto& settings = command.keep<heap::RunSettings>();
  auto& no_stacks = command.keep<bool>();
  command.flag("--no-stacks", no_stacks, "Only count, which is faster");
  command.flag("--follow", settings.follow, "Wait for processes that outlive the command, such as a daemon");
  add_growth_option(command, settings.growth);
  add_debug_folder_option(command, settings.symbols.debug_folders);
  command.option("--records", "FOLDER", settings.record_folder,
                 "Keep each process's live record there, to be read while it runs or if thimble is killed too");
  command.trailing_command("COMMAND", settings.command, "The program and its arguments").required();
  command.footer(
      "The report goes to standard error, and the exit status is the command's.\n\n"
      "  thimble mem run --html heap.html -- ./server --once\n"
      "  thimble mem run --quiet --max-rss 24M -- ./convert in.jpg out.png");
  command.action([&] {
    settings.stacks = !no_stacks;
    settings.overhead_bytes = options.overhead_bytes;
    settings.probe_path = installed_file(kHelperFolder, "libthimble_probe.so");
    return run(options, settings);
  });
}

void define_mem_attach(Command& command) {
  auto& settings = command.keep<heap::AttachSettings>();
  auto& seconds = command.keep<std::optional<double>>();
  command.positional("PID", settings.pid, "A process that you may trace").required().range(1, INT_MAX);
  command.option("-d,--duration", "SECONDS", seconds, "Detach after this long, instead of at Ctrl-C").range(0, 1e9);
  auto& options = add_measure_options(command);
  auto& no_stacks = command.keep<bool>();
  command.flag("--no-stacks", no_stacks, "Keep only the direct caller of each call, which is faster");
  add_growth_option(command, settings.growth);
  add_debug_folder_option(command, settings.debug_folders);
  command.flag("--despite-seccomp", settings.despite_seccomp, "Attach although the process filters system calls");
  command.action([&] {
    settings.overhead_bytes = options.overhead_bytes;
    settings.stacks = !no_stacks;
    settings.agent_path = installed_file(kHelperFolder, "thimble-agent.bin");
    Outputs outputs(options, print);
    outputs.write(measure_attached(settings, seconds));
    return kSuccess;
  });
}

void define_mem_ltrace(Command& command) {
  auto& path = command.keep<std::string>();
  command.positional("FILE", path, "The log; standard input if it is left out or -");
  auto& options = add_measure_options(command, /*is_live=*/false);
  command.footer(format("To make a log:\n\n  {}", heap::kLtraceRecipe));
  command.action([&] {
    const bool piped = path.empty() || path == "-";
    if (path.empty() && isatty(STDIN_FILENO) != 0) throw UsageError("name an ltrace log, or pipe one in");
    const FileDescriptor log(piped ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const std::string name = piped ? "standard input" : path;
    if (log.get() < 0) fail_with_errno("open", name);
    for (const std::string& output : {options.json_path, options.html_path}) {
      if (is_same_file(piped ? "/dev/stdin" : path, output)) fail("{} is the log itself", output);
    }
    Outputs outputs(options, print);
    outputs.write(heap::import_ltrace(log.get(), name, options.overhead_bytes));
    return kSuccess;
  });
}

}  // namespace thimble::cli
