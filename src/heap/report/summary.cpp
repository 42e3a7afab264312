#include "heap/report/summary.h"

#include <algorithm>
#include <cstring>

#include "base/byte_size.h"
#include "base/format.h"
#include "heap/report/resident_rows.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

using report::Align;
using report::count_of;

std::string unknown_frees_line(const Profile& profile, const Totals& totals) {
  const char* const blocks = profile.route == "run" ? "inherited or unknown blocks" : "blocks from before the start";
  const std::string size =
      totals.unknown_freed_bytes > 0 ? format(", about {} bytes", totals.unknown_freed_bytes) : std::string();
  return format("Also freed, and counted apart: {} on {}{}", count_of(totals.unknown_frees, "call"), blocks, size);
}

std::string shortened(std::string_view text, std::size_t most_characters) {
  std::string result;
  for (std::size_t i = 0; i < most_characters && !text.empty(); ++i) result += report::take_character(text).bytes;
  return text.empty() ? result : result + "...";
}

std::string resident_line(const Profile& profile, const Totals& totals) {
  const Process* const process = resident_process(profile);
  const bool is_its_peak = process != nullptr && process->totals.peak_rss_bytes >= totals.peak_rss_bytes / 16 * 15;
  const std::uint64_t probe = is_its_peak ? probe_bytes(*process) : 0;
  return format("Peak resident set: {} bytes ({}{})", totals.peak_rss_bytes, format_byte_size(totals.peak_rss_bytes),
                probe > 0 ? format(", of which thimble's probe {}", format_byte_size(probe)) : "");
}

std::string combined_line(const CombinedPeaks& peaks) {
  std::string line = "Combined peak of all processes: heap " + format_byte_size(peaks.heap_bytes);
  if (peaks.total_bytes > peaks.heap_bytes) line += ", with mappings " + format_byte_size(peaks.total_bytes);
  if (peaks.resident_bytes > 0) line += ", resident " + format_byte_size(peaks.resident_bytes);
  return line;
}

std::string heading_for(const Profile& profile, const char* words, Measure measure) {
  return profile.processes.size() > 1 ? format("{} of process {}", words, process_of(profile, measure)->pid) : words;
}

std::string growth_heading(const Profile& profile, const char* what, Measure growth) {
  Usage sum;
  for (const Process& process : profile.processes) {
    for (const Site& site : growth.sites_of(process)) sum += site.usage;
  }
  return format("Growth of the {} from {} to {}: {}", what, format_duration(profile.growth->from_ns),
                format_duration(profile.growth->to_ns), format_change(growth.of(sum), true));
}

}  // namespace

std::string format_change(std::int64_t change, bool as_size) {
  if (change == 0) return "0";
  const std::uint64_t size = change > 0 ? change : -static_cast<std::uint64_t>(change);
  return (change > 0 ? "+" : "-") + (as_size ? format_byte_size(size) : report::grouped(size));
}

std::string format_duration(std::uint64_t nanoseconds) {
  const auto value = static_cast<double>(nanoseconds);
  if (value < 1e6) return format("{:.0f} µs", value / 1e3);
  return value < 1e9 ? format("{:.1f} ms", value / 1e6) : format("{:.2f} s", value / 1e9);
}

std::vector<std::string> further_facts(const Profile& profile) {
  const Totals totals = profile.totals();
  std::vector<std::string> facts;
  if (totals.peak_rss_bytes > 0) facts.push_back(resident_line(profile, totals));
  if (profile.processes.size() > 1 && profile.combined.heap_bytes > 0) facts.push_back(combined_line(profile.combined));
  if (totals.unknown_frees > 0) facts.push_back(unknown_frees_line(profile, totals));
  if (totals.failed_allocations > 0) facts.push_back("Failed: " + count_of(totals.failed_allocations, "allocation"));
  if (profile.lines_not_understood > 0)
    facts.push_back("Not understood: " + count_of(profile.lines_not_understood, "line"));
  if (profile.calls_set_aside > 0)
    facts.push_back("Set aside as impossible: " + count_of(profile.calls_set_aside, "call"));
  if (totals.maps > 0) {
    facts.push_back(format("Anonymous mmap, counted apart: {} bytes in {}, peak {} bytes", totals.mapped_bytes,
                           count_of(totals.maps, "call"), totals.mapped_peak_bytes));
  }
  if (profile.overhead_bytes > 0) {
    facts.push_back(format("Sizes include {} of overhead for each block", count_of(profile.overhead_bytes, "byte")));
  }
  if (profile.processes.size() > 1) {
    facts.push_back(format("Totals are over {} processes; a peak is the highest of any one, unless combined",
                           profile.processes.size()));
  }
  if (totals.table_bytes > 0) {
    facts.push_back(
        format("The table of live blocks took up to {} in the process", format_byte_size(totals.table_bytes)));
  }
  if (profile.signal) facts.push_back(format("Ended by signal {} ({})", *profile.signal, strsignal(*profile.signal)));
  if (profile.exit_status.value_or(0) != 0) facts.push_back(format("Ended with exit status {}", *profile.exit_status));
  return facts;
}

std::vector<const Process*> largest_processes(const Profile& profile, std::size_t most) {
  std::vector<const Process*> sorted;
  sorted.reserve(profile.processes.size());
  for (const Process& process : profile.processes) sorted.push_back(&process);
  std::ranges::stable_sort(sorted, std::greater(), [](const Process* process) {
    return std::max(process->totals.peak_bytes, process->totals.total_peak_bytes);
  });
  sorted.resize(std::min(most, sorted.size()));
  return sorted;
}

report::Table process_table(const Profile& profile, std::size_t most) {
  report::Table table({{"PID", Align::kRight},
                       {"Peak", Align::kRight},
                       {"Mapped", Align::kRight},
                       {"Resident", Align::kRight},
                       {"Allocated", Align::kRight},
                       {"Calls", Align::kRight},
                       {"Command"}});
  for (const Process* process : largest_processes(profile, most)) {
    const Totals& totals = process->totals;
    table.add_row({std::to_string(process->pid), format_byte_size(totals.peak_bytes),
                   totals.mapped_peak_bytes > 0 ? format_byte_size(totals.mapped_peak_bytes) : "",
                   totals.peak_rss_bytes > 0 ? format_byte_size(totals.peak_rss_bytes) : "",
                   format_byte_size(totals.allocated_bytes), report::grouped(totals.allocations),
                   (process->forked ? "(fork) " : "") + shortened(process->command_line(), 70)});
  }
  if (profile.processes.size() > most)
    table.add_row({"", "", "", "", "", "", format("and {} more", profile.processes.size() - most)});
  return table.without_blank_columns();
}

std::uint64_t duration_of(const Process& process) {
  return std::max(process.duration_ns, process.timeline.covered_ns());
}

std::string timeline_bars(const Process& process, const Timeline& timeline, std::uint64_t peak_bytes,
                          std::size_t columns) {
  constexpr const char* kBars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::uint64_t step_ns = duration_of(process) / columns + 1;
  std::string bars;
  for (std::size_t column = 0; column < columns; ++column) {
    const std::uint64_t bytes = timeline.highest_between(column * step_ns, (column + 1) * step_ns);
    const double share = static_cast<double>(bytes) / static_cast<double>(std::max<std::uint64_t>(peak_bytes, 1));
    bars += kBars[static_cast<int>(std::min(share * 8, 7.0))];
  }
  return bars;
}

std::string SiteList::bytes_text(const Usage& usage) const {
  return bytes.less != nullptr ? format_change(bytes.of(usage), true) : format_byte_size(usage.*bytes.figure);
}

std::string SiteList::count_text(const Usage& usage) const {
  if (noun == nullptr) {
    return count.less == nullptr && usage.resident_bytes > 0 ? format_byte_size(usage.resident_bytes) + " resident"
                                                             : "";
  }
  if (count.less == nullptr) return count_of(usage.*count.figure, noun);
  const std::int64_t change = count.of(usage);
  return format("{} {}{}", format_change(change, false), noun, change == 1 || change == -1 ? "" : "s");
}

std::vector<SiteList> site_lists(const Profile& profile) {
  const Measure peak = &Usage::peak_bytes;
  const Measure mapped = {&Usage::peak_bytes, Pool::kMappings};
  std::vector<SiteList> lists;
  if (profile.growth) {
    const Measure blocks = {&Usage::later_blocks, Pool::kHeap, &Usage::earlier_blocks};
    lists.push_back({growth_heading(profile, "heap", kHeapGrowth), kHeapGrowth, kHeapGrowth, blocks, "block"});
    lists.push_back(
        {growth_heading(profile, "mappings", kMappingGrowth), kMappingGrowth, kMappingGrowth, blocks, nullptr});
  }
  lists.push_back({heading_for(profile, "Held at the peak", peak), peak, peak, &Usage::peak_blocks, "block"});
  lists.push_back({heading_for(profile, "Reserved by mmap at its peak", mapped), mapped, mapped, mapped, nullptr});
  lists.push_back({live_heading(profile), &Usage::live_bytes, &Usage::live_bytes, &Usage::live_blocks, "block"});
  lists.push_back({"Most calls", &Usage::allocations, &Usage::allocated_bytes, &Usage::allocations, "call"});
  return lists;
}

const char* live_heading(const Profile& profile) { return profile.route == "run" ? "Never freed" : "Still held"; }

}  // namespace thimble::heap
