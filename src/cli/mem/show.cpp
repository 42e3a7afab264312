// `thimble mem ledger`, `report` and `diff`.
#include <unistd.h>

#include <climits>

#include "base/error.h"
#include "base/file.h"
#include "base/paths.h"
#include "cli/mem/commands.h"
#include "cli/mem/options.h"
#include "heap/export/exports.h"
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
  heap::SymbolSearch symbols;
};

heap::Measure measure_named(const std::string& name) {
  if (name == "peak") return &heap::Usage::peak_bytes;
  if (name == "live") return &heap::Usage::live_bytes;
  if (name == "mapped") return {&heap::Usage::peak_bytes, heap::Pool::kMappings};
  if (name == "resident") return {&heap::Usage::resident_bytes, heap::Pool::kMappings};
  if (name == "growth") return heap::kHeapGrowth;
  return name == "bytes" ? &heap::Usage::allocated_bytes : &heap::Usage::allocations;
}

std::string format_of_file(const std::string& path) {
  constexpr std::pair<const char*, const char*> kEndings[] = {
      {".html", "html"},   {".json", "json"},        {".folded", "folded"},          {".pb.gz", "pprof"},
      {".pprof", "pprof"}, {".pftrace", "perfetto"}, {".perfetto-trace", "perfetto"}};
  for (const auto& [ending, format] : kEndings) {
    if (path.ends_with(ending)) return format;
  }
  return "text";
}

// Settles `format` and `output` from the short forms and the output's name.
void choose_format(ReportOptions& options) {
  const bool html = !options.html_path.empty();
  if (!options.format.empty() + options.json + options.folded + html > 1 || (html && !options.output.empty())) {
    throw UsageError("choose one format and one output");
  }
  if (html) options.output = options.html_path;
  if (!options.format.empty()) return;
  options.format = html ? "html" : options.json ? "json" : options.folded ? "folded" : format_of_file(options.output);
}

std::string render(const heap::Profile& profile, const ReportOptions& options) {
  if (options.format == "json") return heap::profile_to_json(profile);
  if (options.format == "html") return heap::html_report(profile, options.text.blame);
  if (options.format == "pprof") return heap::pprof_export(profile);
  if (options.format == "perfetto") return heap::perfetto_export(profile);
  if (options.measure == "growth" && !profile.growth) fail("the record has no growth; measure again with --growth");
  if (options.format == "folded") return heap::folded_stacks(profile, measure_named(options.measure));
  return heap::text_report(profile, options.text);
}

}  // namespace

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
  command.choice("--format", options.format, {"text", "json", "folded", "html", "pprof", "perfetto"},
                 "By default as the output is named, or text");
  command.option("-o,--output", "FILE", options.output, "Write there instead of to standard output");
  command.option("--html", "FILE", options.html_path, "Short for --format html --output FILE");
  command.flag("--json", options.json, "Short for --format json");
  command.flag("--folded", options.folded, "Short for --format folded");
  command.choice("--measure", options.measure, {"peak", "live", "bytes", "calls", "mapped", "resident", "growth"},
                 "What folded stacks count");
  add_text_options(command, options.text);
  add_symbol_options(command, options.symbols);
  command.action([&] {
    choose_format(options);
    if (is_same_file(options.record, options.output)) fail("{} is the record itself", options.output);
    const bool prints = options.output.empty() || options.output == "-";
    if (prints && (options.format == "pprof" || options.format == "perfetto") && isatty(STDOUT_FILENO) != 0) {
      throw UsageError("this format is not text; name a file with --output");
    }
    const std::string content = render(heap::load_profile(options.record, options.symbols), options);
    if (prints) {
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
    heap::BlameRules blame;
    heap::SymbolSearch symbols;
  };
  auto& options = command.keep<Options>();
  command.positional("BEFORE", options.before, "A record, as `mem report` takes").required();
  command.positional("AFTER", options.after, "Another").required();
  command.flag("--json", options.json, "Print JSON, with every call site that changed");
  command.option("--top", "N", options.top, "Call sites to list");
  add_blame_options(command, options.blame);
  add_symbol_options(command, options.symbols);
  command.action([&] {
    const heap::Profile before = heap::load_profile(options.before, options.symbols);
    const heap::Profile after = heap::load_profile(options.after, options.symbols);
    print(options.json ? heap::json_diff(before, after, options.blame)
                       : heap::text_diff(before, after, options.top, options.blame));
    return kSuccess;
  });
}

}  // namespace thimble::cli
