#include <algorithm>
#include <map>

#include "base/error.h"
#include "heap/report/reports.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

// The format has no quoting.
std::string frame_text(const std::string& name) {
  std::string text = report::printable(name);
  std::replace(text.begin(), text.end(), ';', ',');
  return text;
}

}  // namespace

std::string folded_stacks(const Profile& profile, Measure measure) {
  std::vector<std::string> names;
  names.reserve(profile.locations.size());
  for (const Location& location : profile.locations) names.push_back(frame_text(function_label(location)));

  std::map<std::string, std::uint64_t> amounts;
  for (const Process& process : profile.processes) {
    if (process.sites.empty() && process.totals.allocations > 0) {
      fail("the record has no call stacks to fold; measure again without --no-stacks");
    }
    // Processes peak at different times, so each gets a root of its own.
    const std::string program = process.command.empty() ? "" : process.command[0];
    const std::string root =
        profile.processes.size() > 1 ? frame_text(format("{} [{}]", program, process.pid)) + ";" : "";
    for (const Site& site : measure.sites_of(process)) {
      if (measure.of(site.usage) <= 0) continue;
      const auto stack = shown_stack(profile, site);
      std::string line = stack.empty() ? root + "(other call sites)" : root;
      for (std::size_t i = stack.size(); i-- > 0;) line += names[stack[i]] + (i > 0 ? ";" : "");
      amounts[line] += measure.of(site.usage);
    }
  }
  std::string text;
  for (const auto& [line, amount] : amounts) text += format("{} {}\n", line, amount);
  return text;
}

}  // namespace thimble::heap
