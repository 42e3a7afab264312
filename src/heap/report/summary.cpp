#include "heap/report/summary.h"

#include <algorithm>
#include <cstring>

#include "base/byte_size.h"
#include "base/format.h"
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

}  // namespace

std::string format_duration(std::uint64_t nanoseconds) {
  const auto value = static_cast<double>(nanoseconds);
  if (value < 1e6) return format("{:.0f} µs", value / 1e3);
  return value < 1e9 ? format("{:.1f} ms", value / 1e6) : format("{:.2f} s", value / 1e9);
}

std::vector<std::string> further_facts(const Profile& profile) {
  const Totals totals = profile.totals();
  std::vector<std::string> facts;
  if (totals.unknown_frees > 0) facts.push_back(unknown_frees_line(profile, totals));
  if (totals.failed_allocations > 0) facts.push_back("Failed: " + count_of(totals.failed_allocations, "allocation"));
  if (profile.lines_not_understood > 0)
    facts.push_back("Not understood: " + count_of(profile.lines_not_understood, "line"));
  if (totals.maps > 0) {
    facts.push_back(format("Anonymous mmap, counted apart: {} bytes in {}, peak {} bytes", totals.mapped_bytes,
                           count_of(totals.maps, "call"), totals.mapped_peak_bytes));
  }
  if (profile.overhead_bytes > 0) {
    facts.push_back(format("Sizes include {} of overhead for each block", count_of(profile.overhead_bytes, "byte")));
  }
  if (profile.processes.size() > 1) {
    facts.push_back(
        format("Totals are over {} processes; the peak is the highest of any one", profile.processes.size()));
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
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const Process* a, const Process* b) { return a->totals.peak_bytes > b->totals.peak_bytes; });
  sorted.resize(std::min(most, sorted.size()));
  return sorted;
}

report::Table process_table(const Profile& profile, std::size_t most) {
  report::Table table({{"PID", Align::kRight},
                       {"Peak", Align::kRight},
                       {"Allocated", Align::kRight},
                       {"Calls", Align::kRight},
                       {"Command"}});
  for (const Process* process : largest_processes(profile, most)) {
    const Totals& totals = process->totals;
    table.add_row({std::to_string(process->pid), format_byte_size(totals.peak_bytes),
                   format_byte_size(totals.allocated_bytes), report::grouped(totals.allocations),
                   (process->forked ? "(fork) " : "") + shortened(process->command_line(), 70)});
  }
  if (profile.processes.size() > most)
    table.add_row({"", "", "", "", format("and {} more", profile.processes.size() - most)});
  return table;
}

const char* live_heading(const Profile& profile) { return profile.route == "run" ? "Never freed" : "Still held"; }

}  // namespace thimble::heap
