// `thimble mem ledger`, `report` and `diff`.
#include <climits>

#include "base/error.h"
#include "base/file.h"
#include "base/paths.h"
#include "cli/mem/commands.h"
#include "heap/ledger/ledger.h"
#include "heap/profile/profile_json.h"

namespace thimble::cli {
namespace {

struct ReportOptions {
  std::string record;
  std::string format;
  std::string output;
  std::string html_path;
  bool json = false;
  bool folded = false;
  std::string measure = "peak";
  heap::TextOptions text;
};

heap::Measure measure_named(const std::string& name) {
  if (name == "peak") return &heap::Usage::peak_bytes;
  if (name == "live") return &heap::Usage::live_bytes;
  return name == "bytes" ? &heap::Usage::allocated_bytes : &heap::Usage::allocations;
}

// Settles `format` and `output` from the short forms and the output's name.
void choose_format(ReportOptions& options) {
  const bool html = !options.html_path.empty();
  if (!options.format.empty() + options.json + options.folded + html > 1 || (html && !options.output.empty())) {
    throw UsageError("choose one format and one output");
  }
  if (html) options.output = options.html_path;
  if (!options.format.empty()) return;
  const auto named = [&](const char* ending) { return options.output.ends_with(ending); };
  if (options.json || options.folded || html) {
    options.format = html ? "html" : options.json ? "json" : "folded";
  } else {
    options.format = named(".html") ? "html" : named(".json") ? "json" : named(".folded") ? "folded" : "text";
  }
}

std::string render(const heap::Profile& profile, const ReportOptions& options) {
  if (options.format == "json") return heap::profile_to_json(profile);
  if (options.format == "html") return heap::html_report(profile);
  if (options.format == "folded") return heap::folded_stacks(profile, measure_named(options.measure));
  return heap::text_report(profile, options.text);
}

}  // namespace

void add_text_options(Command& command, heap::TextOptions& options) {
  command.option("--top", "N", options.top, "Call sites in each list");
  command.option("--depth", "N", options.depth, "Callers under each call site");
}

void define_mem_ledger(Command& command) {
  struct Options {
    int pid = 0;
    bool json = false;
    std::size_t top = 25;
  };
  auto& options = command.keep<Options>();
  command.positional("PID", options.pid, "A running process").required().range(1, INT_MAX);
  command.flag("--json", options.json, "Print JSON, with every owner");
  command.option("--top", "N", options.top, "Owners to list");
  command.action([&] {
    const heap::Ledger ledger = heap::read_ledger(options.pid);
    print(options.json ? heap::ledger_json(ledger) : heap::ledger_text(ledger, options.top));
    return kSuccess;
  });
}

void define_mem_report(Command& command) {
  auto& options = command.keep<ReportOptions>();
  command.positional("RECORD", options.record, "A file from --json, or a folder from --records or one file of it")
      .required();
  command.choice("--format", options.format, {"text", "json", "folded", "html"},
                 "By default as the output is named, or text");
  command.option("-o,--output", "FILE", options.output, "Write there instead of to standard output");
  command.option("--html", "FILE", options.html_path, "Short for --format html --output FILE");
  command.flag("--json", options.json, "Short for --format json");
  command.flag("--folded", options.folded, "Short for --format folded");
  command.choice("--measure", options.measure, {"peak", "live", "bytes", "calls"}, "What folded stacks count");
  add_text_options(command, options.text);
  command.action([&] {
    choose_format(options);
    if (is_same_file(options.record, options.output)) fail("{} is the record itself", options.output);
    const std::string content = render(heap::load_profile(options.record), options);
    if (options.output.empty() || options.output == "-") {
      print(content);
    } else {
      write_file_atomically(options.output, content);
    }
    return kSuccess;
  });
}

void define_mem_diff(Command& command) {
  struct Options {
    std::string before;
    std::string after;
    bool json = false;
    std::size_t top = 20;
  };
  auto& options = command.keep<Options>();
  command.positional("BEFORE", options.before, "A record, as `mem report` takes").required();
  command.positional("AFTER", options.after, "Another").required();
  command.flag("--json", options.json, "Print JSON, with every call site that changed");
  command.option("--top", "N", options.top, "Call sites to list");
  command.action([&] {
    const heap::Profile before = heap::load_profile(options.before);
    const heap::Profile after = heap::load_profile(options.after);
    print(options.json ? heap::json_diff(before, after) : heap::text_diff(before, after, options.top));
    return kSuccess;
  });
}

}  // namespace thimble::cli
