#include "heap/report/gates.h"

#include <algorithm>

#include "base/byte_size.h"
#include "base/format.h"
#include "heap/report/call_sites.h"
#include "heap/report/resident_rows.h"

namespace thimble::heap {
namespace {

// Any program's code and stacks take a few MiB, which is not worth a warning.
constexpr std::uint64_t kNotableBytes = 8 * kMiB;

std::string holder_line(const Blame& blame, bool with_mappings) {
  std::vector<CallSite> sites = call_sites(blame, &Usage::peak_bytes);
  const char* verb = "held";
  if (with_mappings) {
    std::vector<CallSite> mapped = call_sites(blame, {&Usage::peak_bytes, Pool::kMappings});
    if (!mapped.empty() && (sites.empty() || mapped[0].usage.peak_bytes > sites[0].usage.peak_bytes)) {
      sites = std::move(mapped);
      verb = "mapped";
    }
  }
  if (sites.empty()) return {};
  return format("\n  {} of it is {} by {} {}", format_byte_size(sites[0].usage.peak_bytes), verb, sites[0].function,
                sites[0].place);
}

std::string owner_line(const Blame& blame) {
  const Process* const process = resident_process(blame.profile());
  if (process == nullptr) return {};
  const ResidentRow largest = resident_rows(blame, *process)[0];
  return format("\n  in process {}, {} is {}, and {} is thimble's probe", process->pid, format_byte_size(largest.bytes),
                code_label(largest.owner, largest.detail), format_byte_size(probe_bytes(*process)));
}

void add_over(Verdict& verdict, std::string_view what, std::uint64_t bytes, std::uint64_t limit,
              const std::string& who) {
  verdict.over += format("{}{} is {}, and {} is allowed ({} over){}", verdict.over.empty() ? "" : "\n", what,
                         format_byte_size(bytes), format_byte_size(limit), format_byte_size(bytes - limit), who);
  verdict.needed_bytes = std::max(verdict.needed_bytes, bytes);
}

// --max-peak keeps its meaning, and says what a wider limit would have caught.
void warn_of_the_rest(const Profile& profile, const Limits& limits, Verdict& verdict) {
  const Totals totals = profile.totals();
  const std::uint64_t limit = *limits.peak_bytes;
  if (!limits.total_bytes && totals.mapped_peak_bytes > limit - totals.peak_bytes) {
    verdict.warnings.push_back(
        format("--max-peak limits the heap alone; anonymous mappings took up to {} more, which --max-total includes",
               format_byte_size(totals.mapped_peak_bytes)));
  }
  if (!limits.total_bytes && profile.combined.heap_bytes > limit) {
    verdict.warnings.push_back(
        format("--max-peak limits each process alone; together their heaps reached {}, which --max-total limits",
               format_byte_size(profile.combined.heap_bytes)));
  }
  const std::uint64_t resident = profile.combined.resident_bytes;
  if (verdict.warnings.empty() && !limits.rss_bytes && resident / 2 > limit && resident - limit > kNotableBytes) {
    verdict.warnings.push_back(
        format("--max-peak limits the heap alone; the resident set reached {}, which --max-rss limits",
               format_byte_size(resident)));
  }
}

// The kernel counts resident pages whoever takes them, so that figure is blind only to what comes after it.
std::string why_unknown(const Profile& profile, const Limits& limits) {
  if (limits.rss_bytes && profile.combined.resident_bytes == 0)
    return "the limit cannot be checked: the resident set could not be read";
  const bool is_blind = (limits.peak_bytes || limits.total_bytes || (limits.rss_bytes && profile.is_cut_short)) &&
                        !profile.unmeasured.empty();
  if (!is_blind || limits.allow_unseen) return {};
  std::string text = "the limit cannot be checked, because this was not seen:";
  for (const std::string& gap : profile.unmeasured) text += "\n  " + gap;
  return text + "\nTo judge by the rest, add --allow-unseen";
}

}  // namespace

Verdict judge(const Profile& profile, const Limits& limits, const BlameRules& rules) {
  const Blame blame(profile, rules);
  const CombinedPeaks& combined = profile.combined;
  const std::string_view among = profile.processes.size() > 1 ? "the combined peak" : "the peak";
  Verdict verdict;
  if (const std::uint64_t peak = profile.totals().peak_bytes; peak > limits.peak_bytes.value_or(UINT64_MAX)) {
    add_over(verdict, "the heap's peak", peak, *limits.peak_bytes, holder_line(blame, false));
  } else if (limits.peak_bytes) {
    warn_of_the_rest(profile, limits, verdict);
  }
  if (combined.total_bytes > limits.total_bytes.value_or(UINT64_MAX)) {
    add_over(verdict, format("{} of heap and mappings", among), combined.total_bytes, *limits.total_bytes,
             holder_line(blame, true));
  }
  if (combined.resident_bytes > limits.rss_bytes.value_or(UINT64_MAX)) {
    add_over(verdict, format("{} resident set", among), combined.resident_bytes, *limits.rss_bytes, owner_line(blame));
  }
  if (verdict.over.empty()) verdict.unknown = why_unknown(profile, limits);
  return verdict;
}

}  // namespace thimble::heap
