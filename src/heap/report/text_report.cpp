#include <algorithm>

#include "base/byte_size.h"
#include "base/format.h"
#include "heap/report/reports.h"
#include "heap/report/summary.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

using report::Align;
using report::count_of;

// The highest figure of each stretch of time, as a line of bars.
std::string timeline_lines(const Process& process) {
  constexpr std::size_t kColumns = 64;
  constexpr const char* kBars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::vector<std::uint64_t>& highest = process.timeline.highest_bytes;
  if (highest.size() < 2 || process.totals.peak_bytes == 0) return {};
  const std::size_t columns = std::min(kColumns, highest.size());
  std::string bars;
  for (std::size_t column = 0; column < columns; ++column) {
    const std::uint64_t bytes = *std::max_element(highest.begin() + column * highest.size() / columns,
                                                  highest.begin() + (column + 1) * highest.size() / columns);
    const double share = static_cast<double>(bytes) / static_cast<double>(process.totals.peak_bytes);
    bars += kBars[static_cast<int>(std::min(share * 8, 7.0))];
  }
  return format("\nHeap over {}, with a peak of {} at {}\n  {}\n",
                format_duration(highest.size() * process.timeline.interval_ns),
                format_byte_size(process.totals.peak_bytes), format_duration(process.timeline.peak_ns), bars);
}

std::string code_text(const std::string& function, const std::string& place) {
  return place.empty() ? function : format("{}  {}", function, place);
}

struct List {
  std::string heading;
  Measure order;
  Measure bytes;
  Measure count;
  const char* noun;
};

void add_callers(report::Table& table, const Profile& profile, const CallSite& site, std::size_t depth) {
  const std::size_t shown = std::min(depth, site.callers.size());
  for (const std::uint32_t index : site.callers.first(shown)) {
    const Location& caller = profile.locations[index];
    table.add_row({"", "", "  from " + code_text(function_label(caller), place_label(caller))});
  }
  if (shown > 0 && site.stack_count > 1) {
    table.add_row({"", "", format("  and by {}", count_of(site.stack_count - 1, "other path"))});
  }
}

std::string list_lines(const Profile& profile, const List& list, const TextOptions& options) {
  const std::vector<CallSite> sites = call_sites(profile, list.order);
  if (sites.empty() || options.top == 0) return {};
  report::Table table({{"", Align::kRight}, {"", Align::kRight}, {""}});
  const auto add_row = [&](const Usage& usage, const std::string& text) {
    table.add_row({format_byte_size(usage.*list.bytes), count_of(usage.*list.count, list.noun), text});
  };
  Usage rest;
  for (std::size_t i = 0; i < sites.size(); ++i) {
    if (i < options.top) {
      add_row(sites[i].usage, code_text(sites[i].function, sites[i].place));
      add_callers(table, profile, sites[i], options.depth);
    } else {
      rest += sites[i].usage;
    }
  }
  if (sites.size() > options.top) add_row(rest, "from " + count_of(sites.size() - options.top, "more call site"));
  return format("\n{}\n{}", list.heading, table.text(2));
}

}  // namespace

std::string text_report(const Profile& profile, const TextOptions& options) {
  const Totals totals = profile.totals();
  std::string text = format("Allocated: {} bytes in {} calls\n", totals.allocated_bytes, totals.allocations);
  text += format("Freed: {} bytes in {} calls\n", totals.freed_bytes, totals.frees);
  text += format("Peak marginal memory use: {} bytes\n", totals.peak_bytes);
  text += format("{}: {} bytes in {}\n", live_heading(profile), totals.live_bytes(),
                 count_of(totals.live_blocks(), "block"));
  for (const std::string& fact : further_facts(profile)) text += fact + "\n";

  const Process& largest = profile.largest_process();
  std::string peak_heading = "Held at the peak";
  if (profile.processes.size() > 1) {
    text += "\nProcesses\n" + process_table(profile, std::max<std::size_t>(options.top, 10)).text(2);
    peak_heading += format(" of process {}", largest.pid);
  }
  text += timeline_lines(largest);
  const List lists[] = {
      {peak_heading, &Usage::peak_bytes, &Usage::peak_bytes, &Usage::peak_blocks, "block"},
      {live_heading(profile), &Usage::live_bytes, &Usage::live_bytes, &Usage::live_blocks, "block"},
      {"Most calls", &Usage::allocations, &Usage::allocated_bytes, &Usage::allocations, "call"},
  };
  for (const List& list : lists) text += list_lines(profile, list, options);

  text += "\nNot seen\n";
  for (const std::string& gap : profile.not_seen) text += format("  - {}\n", report::printable(gap));
  return text;
}

}  // namespace thimble::heap
