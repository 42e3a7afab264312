#include "heap/report/resident_rows.h"

#include <algorithm>
#include <map>

#include "base/byte_size.h"
#include "base/format.h"
#include "base/paths.h"
#include "heap/report/labels.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

constexpr std::size_t kMostParts = 3;

// In the order of OwnerKind.
constexpr const char* kOwnerLabels[kOwnerKindCount] = {"mappings",       "heap",         "stacks",  "code",
                                                       "static data",    "mapped files", "devices", "other anonymous",
                                                       "thimble's probe"};

using Parts = std::map<std::string, std::uint64_t>;

std::string detail_of(const Parts& parts) {
  if (parts.size() == 1) return parts.begin()->first;
  std::vector<std::pair<std::string, std::uint64_t>> sorted(parts.begin(), parts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& part) { return part.second; });
  std::string text;
  for (std::size_t i = 0; i < std::min(sorted.size(), kMostParts); ++i) {
    text += format("{}{} {}", i > 0 ? ", " : "", sorted[i].first, format_byte_size(sorted[i].second));
  }
  return sorted.size() > kMostParts ? format("{}, and {} more", text, sorted.size() - kMostParts) : text;
}

// The row's label, and the part's.
std::pair<std::string, std::string> labels_of(const Blame& blame, const Owner& owner) {
  const std::string label = kOwnerLabels[static_cast<int>(owner.kind)];
  if (owner.kind == OwnerKind::kCode || owner.kind == OwnerKind::kData || owner.kind == OwnerKind::kFile ||
      owner.kind == OwnerKind::kDevice) {
    return {label, std::string(file_name(owner.name))};
  }
  if (owner.kind != OwnerKind::kMapping) return {label, ""};
  if (!owner.name.empty() || owner.stack.empty()) return {owner.name.empty() ? label : owner.name, ""};
  const Site site = {owner.stack};
  const auto stack = shown_stack(blame.profile(), site);
  const Location& location = blame.profile().locations[stack[blame.blamed_frame(stack)]];
  return {"mapped by " + function_label(location), place_label(location)};
}

}  // namespace

const Process* resident_process(const Profile& profile) {
  const Process* highest = nullptr;
  for (const Process& process : profile.processes) {
    if (process.owners.empty()) continue;
    if (highest == nullptr || process.totals.peak_rss_bytes > highest->totals.peak_rss_bytes) highest = &process;
  }
  return highest;
}

std::vector<ResidentRow> resident_rows(const Blame& blame, const Process& process) {
  std::map<std::string, Parts> owners;
  std::uint64_t sum = 0;
  for (const Owner& owner : process.owners) {
    const auto [label, part] = labels_of(blame, owner);
    owners[label][part] += owner.bytes;
    sum += owner.bytes;
  }
  std::vector<ResidentRow> rows;
  for (const auto& [label, parts] : owners) {
    ResidentRow& row = rows.emplace_back(ResidentRow{label, detail_of(parts)});
    for (const auto& [part, bytes] : parts) row.bytes += bytes;
  }
  std::ranges::stable_sort(rows, std::greater(), &ResidentRow::bytes);
  if (sum < process.totals.peak_rss_bytes) rows.push_back({"not attributed", "", process.totals.peak_rss_bytes - sum});
  return rows;
}

report::Table resident_table(const Blame& blame, const Process& process, std::size_t most_rows) {
  using report::Align;
  report::Table table({{"Size", Align::kRight}, {"Share", Align::kRight}, {"Owner"}, {""}});
  std::vector<ResidentRow> rows = resident_rows(blame, process);
  if (rows.size() > most_rows + 1) {
    ResidentRow rest = {report::count_of(rows.size() - most_rows, "more owner")};
    for (std::size_t i = most_rows; i < rows.size(); ++i) rest.bytes += rows[i].bytes;
    rows.resize(most_rows);
    rows.push_back(rest);
  }
  const auto peak = static_cast<double>(std::max<std::uint64_t>(process.totals.peak_rss_bytes, 1));
  for (const ResidentRow& row : rows) {
    table.add_row({format_byte_size(row.bytes), format("{:.1f}%", 100 * static_cast<double>(row.bytes) / peak),
                   row.owner, row.detail});
  }
  return table;
}

std::uint64_t probe_bytes(const Process& process) {
  std::uint64_t bytes = 0;
  for (const Owner& owner : process.owners) bytes += owner.kind == OwnerKind::kProbe ? owner.bytes : 0;
  return bytes;
}

}  // namespace thimble::heap
