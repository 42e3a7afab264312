#include <algorithm>

#include "base/byte_size.h"
#include "base/format.h"
#include "heap/report/reports.h"
#include "heap/report/resident_rows.h"
#include "heap/report/summary.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

using report::Align;
using report::count_of;

constexpr std::size_t kBarColumns = 64;
constexpr std::size_t kLeastOwnerRows = 12;
// A caller is shown if it has this share of its call site, and is one of the largest few.
constexpr std::int64_t kCallerShares = 10;
constexpr std::size_t kMostCallers = 3;

// Each line is drawn to its own peak.
std::string timeline_lines(const Profile& profile) {
  const Process& process = *largest_processes(profile, 1)[0];
  report::Table table({{""}, {""}, {"", Align::kRight}, {""}});
  const auto add = [&](const char* name, const Timeline& timeline, std::uint64_t peak_bytes) {
    if (timeline.highest_bytes.empty() || peak_bytes == 0) return;
    table.add_row({name, timeline_bars(process, timeline, peak_bytes, kBarColumns), format_byte_size(peak_bytes),
                   "at " + format_duration(timeline.peak_ns)});
  };
  add("Heap", process.timeline, process.totals.peak_bytes);
  add("Mapped", process.mapped_timeline, process.totals.mapped_peak_bytes);
  add("Resident", process.resident_timeline, process.totals.peak_rss_bytes);
  if (table.empty()) return {};
  return format("\nOver {}{}, with each peak\n{}", format_duration(duration_of(process)),
                profile.processes.size() > 1 ? format(" in process {}", process.pid) : "", table.text(2));
}

std::string resident_lines(const Blame& blame, const TextOptions& options) {
  const Process* const process = resident_process(blame.profile());
  if (process == nullptr || options.top == 0) return {};
  return format("\nResident at the peak{}\n{}",
                blame.profile().processes.size() > 1 ? format(" of process {}", process->pid) : "",
                resident_table(blame, *process, std::max(options.top, kLeastOwnerRows)).text(2));
}

// A caller without figures is on every path of the row above it. Where the paths part, each has its own.
class ListWriter {
 public:
  ListWriter(const Blame& blame, const SiteList& list, const TextOptions& options)
      : blame_(blame), list_(list), options_(options) {}

  std::string lines() {
    const std::vector<CallSite> sites = call_sites(blame_, list_.order);
    if (options_.top == 0) return {};
    const bool is_heap_growth = list_.order.less != nullptr && list_.order.pool == Pool::kHeap;
    if (sites.empty()) return is_heap_growth ? format("\n{}\n", list_.heading) : "";
    Usage rest;
    for (std::size_t i = 0; i < sites.size(); ++i) {
      const CallSite& site = sites[i];
      if (i < options_.top) {
        add_row(site.usage, code_label(site.function, site.place) + (site.callee.empty() ? "" : "  in " + site.callee));
        least_ = list_.order.of(site.usage) / kCallerShares;
        add_callers(site.paths, options_.depth, "  ");
      } else {
        rest += site.usage;
      }
    }
    if (sites.size() > options_.top) add_row(rest, "from " + count_of(sites.size() - options_.top, "more call site"));
    return format("\n{}\n{}", list_.heading, table_.without_blank_columns().text(2));
  }

 private:
  void add_row(const Usage& usage, const std::string& text) {
    table_.add_row({list_.bytes_text(usage), list_.count_text(usage), text});
  }

  void add_callers(const std::vector<CallPath>& paths, std::size_t depth, const std::string& indent) {
    if (depth == 0) return;
    const std::vector<Branch> branches = branches_of(blame_.profile(), paths, list_.order);
    if (branches.empty()) return;
    const auto text_of = [&](const Branch& branch) {
      return indent + "from " + code_label(function_label(*branch.caller), place_label(*branch.caller));
    };
    if (branches[0].paths.size() == paths.size()) {
      table_.add_row({"", "", text_of(branches[0])});
      return add_callers(branches[0].paths, depth - 1, indent);
    }
    Usage rest;
    std::size_t rest_count = 0;
    for (std::size_t i = 0; i < branches.size(); ++i) {
      const bool is_only_one_left = rest_count == 0 && i + 1 == branches.size();
      if (i == 0 || is_only_one_left || (i < kMostCallers && list_.order.of(branches[i].usage) >= least_)) {
        add_row(branches[i].usage, text_of(branches[i]));
        if (list_.order.of(branches[i].usage) >= least_) add_callers(branches[i].paths, depth - 1, indent + "  ");
      } else {
        rest += branches[i].usage;
        rest_count += 1;
      }
    }
    if (rest_count > 0) add_row(rest, indent + "from " + count_of(rest_count, "other caller"));
  }

  const Blame& blame_;
  const SiteList& list_;
  const TextOptions& options_;
  report::Table table_{{{"", Align::kRight}, {"", Align::kRight}, {""}}};
  std::int64_t least_ = 0;
};

}  // namespace

std::string text_report(const Profile& profile, const TextOptions& options) {
  const Totals totals = profile.totals();
  std::string text = format("Allocated: {} bytes in {} calls\n", totals.allocated_bytes, totals.allocations);
  text += format("Freed: {} bytes in {} calls\n", totals.freed_bytes, totals.frees);
  text += format("Peak marginal memory use: {} bytes\n", totals.peak_bytes);
  text += format("{}: {} bytes in {}\n", live_heading(profile), totals.live_bytes(),
                 count_of(totals.live_blocks(), "block"));
  for (const std::string& fact : further_facts(profile)) text += fact + "\n";

  if (profile.processes.size() > 1) {
    text += "\nProcesses\n" + process_table(profile, std::max<std::size_t>(options.top, 10)).text(2);
  }
  const Blame blame(profile, options.blame);
  text += timeline_lines(profile) + resident_lines(blame, options);
  for (const SiteList& list : site_lists(profile)) text += ListWriter(blame, list, options).lines();

  text += "\nNot seen\n";
  for (const std::string& gap : profile.not_seen) text += format("  - {}\n", report::printable(gap));
  return text;
}

}  // namespace thimble::heap
