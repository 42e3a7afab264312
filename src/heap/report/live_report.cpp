#include <algorithm>
#include <map>

#include "base/byte_size.h"
#include "base/format.h"
#include "heap/report/reports.h"
#include "heap/report/summary.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

using report::Align;

constexpr std::size_t kLiveBarColumns = 40;

struct Row {
  std::string label;
  std::uint64_t bytes;
  std::int64_t growth;
  std::string blocks;
};

std::string summary_lines(const Profile& profile) {
  const Process& largest = *largest_processes(profile, 1)[0];
  report::Table table({{""},
                       {"Now", Align::kRight},
                       {"Peak", Align::kRight},
                       {format("Over {}", format_duration(duration_of(largest)))}});
  const auto add = [&](const char* name, const Timeline& timeline, std::uint64_t peak_bytes) {
    if (timeline.last_bytes.empty()) return;
    table.add_row({name, format_byte_size(timeline.last_bytes.back()), format_byte_size(peak_bytes),
                   timeline_bars(largest, timeline, peak_bytes, kLiveBarColumns)});
  };
  add("Heap", largest.timeline, largest.totals.peak_bytes);
  add("Mapped", largest.mapped_timeline, largest.totals.mapped_peak_bytes);
  add("Resident", largest.resident_timeline, largest.totals.peak_rss_bytes);
  const std::string among = profile.processes.size() > 1 ? format(", the largest of {}", profile.processes.size()) : "";
  return format("Process {}{}: {}\n{}", largest.pid, among, report::printable(largest.command_line()), table.text());
}

std::vector<Row> rows_of(const Blame& blame) {
  std::vector<Row> rows;
  for (const Measure growth : {kHeapGrowth, kMappingGrowth}) {
    std::map<std::string, std::int64_t> grown;
    for (const CallSite& site : call_sites(blame, growth))
      grown[code_label(site.function, site.place)] = growth.of(site.usage);
    for (const CallSite& site : call_sites(blame, {&Usage::later_bytes, growth.pool})) {
      const std::string label = code_label(site.function, site.place);
      rows.push_back({label, site.usage.later_bytes, grown[label],
                      growth.pool == Pool::kHeap ? report::grouped(site.usage.later_blocks) : "mmap"});
    }
  }
  return rows;
}

std::string clipped(std::string_view text, Screen screen) {
  std::string result;
  for (std::size_t row = 0, column = 0; !text.empty() && row < screen.rows;) {
    const std::string_view character = report::take_character(text).bytes;
    row += character == "\n";
    column = character == "\n" ? 0 : column + report::display_width(character);
    if (column <= screen.columns) result += character;
  }
  return result;
}

}  // namespace

std::string live_report(const Profile& profile, const BlameRules& rules, Screen screen, bool by_growth) {
  std::vector<Row> rows = rows_of(Blame(profile, rules));
  std::ranges::stable_sort(rows, std::greater(),
                           [&](const Row& row) { return std::pair(by_growth ? row.growth : 0, row.bytes); });
  rows.resize(std::min(rows.size(), screen.rows));
  const Period period = profile.growth.value_or(Period{});
  report::Table table({{"Held", Align::kRight},
                       {"Blocks", Align::kRight},
                       {"In " + format_duration(period.to_ns - period.from_ns), Align::kRight},
                       {"Call site"}});
  for (const Row& row : rows)
    table.add_row({format_byte_size(row.bytes), row.blocks, format_change(row.growth, true), row.label});
  return clipped(summary_lines(profile) + "\n" + table.text(), screen);
}

}  // namespace thimble::heap
