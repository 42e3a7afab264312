#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "base/format.h"
#include "heap/report/reports.h"
#include "heap/report/resident_rows.h"
#include "heap/report/summary.h"
#include "report/json.h"
#include "report/table.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

using report::Align;

struct Figure {
  const char* key;
  const char* heading;
  Measure measure;
  bool is_bytes;
};

enum FigureIndex { kPeak, kLive, kAllocated, kCalls, kMapped, kFigureCount };

constexpr Figure kFigures[kFigureCount] = {
    {"peak_bytes", "Peak", &Usage::peak_bytes, true},
    {"live_bytes", "Not freed", &Usage::live_bytes, true},
    {"allocated_bytes", "Allocated", &Usage::allocated_bytes, true},
    {"allocations", "Calls", &Usage::allocations, false},
    {"mmap_peak_bytes", "Mapped", {&Usage::peak_bytes, Pool::kMappings}, true},
};

struct Pair {
  std::uint64_t before = 0;
  std::uint64_t after = 0;

  std::int64_t change() const { return static_cast<std::int64_t>(after - before); }
  std::uint64_t distance() const { return std::max(before, after) - std::min(before, after); }
};

struct Change {
  std::string function;
  std::array<Pair, kFigureCount> figures;

  // What is held comes before what only passed through.
  auto weight() const {
    const std::uint64_t held =
        std::max({figures[kPeak].distance(), figures[kLive].distance(), figures[kMapped].distance()});
    return std::tuple(held, figures[kAllocated].distance(), figures[kCalls].distance());
  }
  bool is_absent(std::uint64_t Pair::* side) const { return figures[kCalls].*side == 0 && figures[kMapped].*side == 0; }
};

using OwnerChange = std::pair<std::string, Pair>;

bool lacks_sites(const Profile& profile) {
  const Process& process = profile.largest_process();
  return process.sites.empty() && process.totals.allocations > 0;
}

bool lacks_mapping_sites(const Profile& profile) {
  const Process& process = profile.largest_process(&Totals::mapped_peak_bytes);
  return process.totals.maps > 0 &&
         std::ranges::all_of(process.mapping_sites, [](const Site& site) { return site.stack.empty(); });
}

class Comparison {
 public:
  Comparison(const Profile& before, const Profile& after, const BlameRules& rules)
      : before_(before, rules),
        after_(after, rules),
        has_sites_(!lacks_sites(before) && !lacks_sites(after)),
        has_mapping_sites_(!lacks_mapping_sites(before) && !lacks_mapping_sites(after)) {}

  bool has_sites() const { return has_sites_; }

  Change totals() const {
    const Totals a = before_.profile().totals();
    const Totals b = after_.profile().totals();
    return {"",
            {{{a.peak_bytes, b.peak_bytes},
              {a.live_bytes(), b.live_bytes()},
              {a.allocated_bytes, b.allocated_bytes},
              {a.allocations, b.allocations},
              {a.mapped_peak_bytes, b.mapped_peak_bytes}}}};
  }

  std::optional<Pair> resident() const {
    const Pair peaks = {before_.profile().totals().peak_rss_bytes, after_.profile().totals().peak_rss_bytes};
    return peaks.before > 0 && peaks.after > 0 ? std::optional(peaks) : std::nullopt;
  }

  // Largest first.
  std::vector<Change> sites() const {
    if (!has_sites_) return {};
    std::map<std::string, Change> by_function;
    for (const auto& [blame, side] : {std::pair(&before_, &Pair::before), std::pair(&after_, &Pair::after)}) {
      for (int i = 0; i < (has_mapping_sites_ ? kFigureCount : kMapped); ++i) {
        for (const CallSite& site : call_sites(*blame, kFigures[i].measure, Grouping::kByFunction)) {
          by_function[site.function].figures[i].*side = kFigures[i].measure.of(site.usage);
        }
      }
    }
    std::vector<Change> changes;
    for (auto& [function, change] : by_function) {
      change.function = function;
      if (change.weight() != Change().weight()) changes.push_back(change);
    }
    std::ranges::stable_sort(changes, std::greater(), &Change::weight);
    return changes;
  }

  std::vector<OwnerChange> owners() const {
    std::map<std::string, Pair> by_owner;
    for (const auto& [blame, side] : {std::pair(&before_, &Pair::before), std::pair(&after_, &Pair::after)}) {
      const Process* const process = resident_process(blame->profile());
      if (process == nullptr) return {};
      for (const ResidentRow& row : resident_rows(*blame, *process)) by_owner[row.owner].*side += row.bytes;
    }
    std::vector<OwnerChange> changes(by_owner.begin(), by_owner.end());
    std::erase_if(changes, [](const OwnerChange& owner) { return owner.second.distance() == 0; });
    std::ranges::stable_sort(changes, std::greater(), [](const OwnerChange& owner) { return owner.second.distance(); });
    return changes;
  }

  std::vector<std::string> caveats() const {
    const Profile& before = before_.profile();
    const Profile& after = after_.profile();
    std::vector<std::string> lines;
    if (!has_sites_) lines.emplace_back("Changes by call site: a record has no call stacks.");
    if (has_sites_ && !has_mapping_sites_)
      lines.emplace_back("Mappings by call site: a record has no stacks for them.");
    if (!resident()) lines.emplace_back("The resident set: a record has no figure for it.");
    if (before.overhead_bytes != after.overhead_bytes) {
      lines.push_back(format("Like against like: the records add {} and {} bytes of overhead to each block.",
                             before.overhead_bytes, after.overhead_bytes));
    }
    const auto has = [](const Profile& profile, const std::string& gap) {
      return std::find(profile.not_seen.begin(), profile.not_seen.end(), gap) != profile.not_seen.end();
    };
    for (const std::string& gap : before.not_seen) lines.push_back(has(after, gap) ? gap : "Before: " + gap);
    for (const std::string& gap : after.not_seen) {
      if (!has(before, gap)) lines.push_back("After: " + gap);
    }
    return lines;
  }

 private:
  Blame before_;
  Blame after_;
  bool has_sites_;
  bool has_mapping_sites_;
};

report::Table pair_table(const std::string& heading) {
  return report::Table(
      {{heading}, {"Before", Align::kRight}, {"After", Align::kRight}, {"Change", Align::kRight}, {"", Align::kRight}});
}

void add_pair(report::Table& table, const std::string& name, Pair pair) {
  const double percent =
      100 * static_cast<double>(pair.change()) / static_cast<double>(std::max<std::uint64_t>(pair.before, 1));
  table.add_row({name, report::grouped(pair.before), report::grouped(pair.after), format_change(pair.change(), false),
                 pair.before == 0 || pair.change() == 0 ? "" : format("{:+.1f}%", percent)});
}

std::string totals_lines(const Comparison& comparison) {
  report::Table table = pair_table("");
  const Change total = comparison.totals();
  for (int i = 0; i < kFigureCount; ++i) {
    if (i == kMapped && total.figures[i].before + total.figures[i].after == 0) continue;
    add_pair(table, format("{}{}", kFigures[i].heading, kFigures[i].is_bytes ? ", bytes" : ""), total.figures[i]);
  }
  if (const std::optional<Pair> resident = comparison.resident()) add_pair(table, "Resident, bytes", *resident);
  return table.text();
}

std::string sites_lines(const std::vector<Change>& changes, std::size_t top) {
  const bool has_mapped =
      std::ranges::any_of(changes, [](const Change& change) { return change.figures[kMapped].distance() > 0; });
  const int shown = has_mapped ? kFigureCount : kMapped;
  std::vector<report::Column> columns(shown + 1, {"Call site"});
  for (int i = 0; i < shown; ++i) columns[i] = {kFigures[i].heading, Align::kRight};
  report::Table table(columns);
  const auto add_row = [&](const Change& change, const std::string& name) {
    report::Table::Row row(shown + 1, name);
    for (int i = 0; i < shown; ++i) row[i] = format_change(change.figures[i].change(), kFigures[i].is_bytes);
    table.add_row(row);
  };
  Change rest;
  for (std::size_t index = 0; index < changes.size(); ++index) {
    const Change& change = changes[index];
    if (index < top) {
      add_row(change, change.function + (change.is_absent(&Pair::before)  ? " (new)"
                                         : change.is_absent(&Pair::after) ? " (gone)"
                                                                          : ""));
      continue;
    }
    for (int i = 0; i < shown; ++i) {
      rest.figures[i].before += change.figures[i].before;
      rest.figures[i].after += change.figures[i].after;
    }
  }
  if (changes.size() > top) add_row(rest, report::count_of(changes.size() - top, "more call site"));
  return table.text();
}

void write_pair(report::JsonWriter& json, std::string_view key, Pair pair) {
  json.key(key).begin_object().field("before", pair.before).field("after", pair.after).field("change", pair.change());
  json.end_object();
}

void write_change(report::JsonWriter& json, const Change& change) {
  for (int i = 0; i < kFigureCount; ++i) write_pair(json, kFigures[i].key, change.figures[i]);
}

}  // namespace

std::string text_diff(const Profile& before, const Profile& after, std::size_t top, const BlameRules& rules) {
  const Comparison comparison(before, after, rules);
  std::string text = totals_lines(comparison);
  if (const std::vector<Change> changes = comparison.sites(); !changes.empty()) {
    text += "\n" + sites_lines(changes, top);
  } else if (comparison.has_sites()) {
    text += "\nNo call site changed.\n";
  }
  report::Table owners = pair_table("Resident at the peak, bytes");
  for (const auto& [owner, pair] : comparison.owners()) {
    if (owners.rows().size() < top) add_pair(owners, owner, pair);
  }
  if (!owners.empty()) text += "\n" + owners.text();
  text += "\nNot seen\n";
  for (const std::string& gap : comparison.caveats()) text += format("  - {}\n", report::printable(gap));
  return text;
}

std::string json_diff(const Profile& before, const Profile& after, const BlameRules& rules) {
  const Comparison comparison(before, after, rules);
  std::string text;
  report::JsonWriter json(text, 2);
  json.begin_object();
  write_change(json, comparison.totals());
  if (const std::optional<Pair> resident = comparison.resident()) write_pair(json, "peak_rss_bytes", *resident);
  json.key("call_sites").begin_array();
  for (const Change& change : comparison.sites()) {
    json.begin_object().field("function", change.function);
    write_change(json, change);
    json.end_object();
  }
  json.end_array().key("resident_owners").begin_array();
  for (const auto& [owner, pair] : comparison.owners()) {
    json.begin_object().field("owner", owner);
    write_pair(json, "bytes", pair);
    json.end_object();
  }
  json.end_array().key("not_seen").begin_array();
  for (const std::string& gap : comparison.caveats()) json.value(gap);
  json.end_array().end_object();
  return text + "\n";
}

}  // namespace thimble::heap
