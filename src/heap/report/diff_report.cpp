#include <algorithm>
#include <cstdlib>
#include <map>
#include <tuple>

#include "base/byte_size.h"
#include "base/format.h"
#include "heap/report/reports.h"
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

constexpr Figure kFigures[] = {
    {"peak_bytes", "Peak", &Usage::peak_bytes, true},
    {"live_bytes", "Not freed", &Usage::live_bytes, true},
    {"allocated_bytes", "Allocated", &Usage::allocated_bytes, true},
    {"allocations", "Calls", &Usage::allocations, false},
};

struct Change {
  std::string function;
  Usage before;
  Usage after;

  std::int64_t in(Measure measure) const { return static_cast<std::int64_t>(after.*measure - before.*measure); }
  auto weight() const {
    return std::tuple(std::abs(in(&Usage::peak_bytes)), std::abs(in(&Usage::live_bytes)),
                      std::abs(in(&Usage::allocated_bytes)), std::abs(in(&Usage::allocations)));
  }
};

Usage usage_of(const Profile& profile) {
  const Totals totals = profile.totals();
  return {.allocations = totals.allocations,
          .allocated_bytes = totals.allocated_bytes,
          .peak_bytes = totals.peak_bytes,
          .live_bytes = totals.live_bytes()};
}

bool lacks_sites(const Profile& profile) {
  const Process& process = profile.largest_process();
  return process.sites.empty() && process.totals.allocations > 0;
}

// Largest change of the peak first.
std::vector<Change> changed_sites(const Profile& before, const Profile& after) {
  if (lacks_sites(before) || lacks_sites(after)) return {};
  std::map<std::string, Change> by_function;
  const auto add = [&](const Profile& profile, Usage Change::* side) {
    for (const Figure& figure : kFigures) {
      for (const CallSite& site : call_sites(profile, figure.measure, Grouping::kByFunction)) {
        by_function[site.function].*side.*figure.measure = site.usage.*figure.measure;
      }
    }
  };
  add(before, &Change::before);
  add(after, &Change::after);
  std::vector<Change> changes;
  for (auto& [function, change] : by_function) {
    change.function = function;
    if (change.weight() != Change().weight()) changes.push_back(change);
  }
  std::stable_sort(changes.begin(), changes.end(),
                   [](const Change& a, const Change& b) { return a.weight() > b.weight(); });
  return changes;
}

std::vector<std::string> caveats(const Profile& before, const Profile& after) {
  std::vector<std::string> lines;
  if (lacks_sites(before) || lacks_sites(after))
    lines.emplace_back("Changes by call site: a record has no call stacks.");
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

std::string signed_text(std::int64_t change, bool as_size) {
  if (change == 0) return "0";
  const std::uint64_t size = std::abs(change);
  return (change > 0 ? "+" : "-") + (as_size ? format_byte_size(size) : report::grouped(size));
}

std::string totals_lines(const Change& total) {
  report::Table table(
      {{""}, {"Before", Align::kRight}, {"After", Align::kRight}, {"Change", Align::kRight}, {"", Align::kRight}});
  for (const Figure& figure : kFigures) {
    const std::uint64_t before = total.before.*figure.measure;
    const std::int64_t change = total.in(figure.measure);
    const double percent = 100 * static_cast<double>(change) / static_cast<double>(std::max<std::uint64_t>(before, 1));
    table.add_row({format("{}{}", figure.heading, figure.is_bytes ? ", bytes" : ""), report::grouped(before),
                   report::grouped(total.after.*figure.measure), signed_text(change, false),
                   before == 0 || change == 0 ? "" : format("{:+.1f}%", percent)});
  }
  return table.text();
}

std::string sites_lines(const std::vector<Change>& changes, std::size_t top) {
  std::vector<report::Column> columns;
  for (const Figure& figure : kFigures) columns.push_back({figure.heading, Align::kRight});
  columns.push_back({"Call site"});
  report::Table table(columns);
  const auto add_row = [&](const Change& change, const std::string& name) {
    report::Table::Row row;
    for (const Figure& figure : kFigures) row.push_back(signed_text(change.in(figure.measure), figure.is_bytes));
    row.push_back(name);
    table.add_row(row);
  };
  Change rest;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    const Change& change = changes[i];
    if (i < top) {
      const char* const note = change.before.allocations == 0  ? " (new)"
                               : change.after.allocations == 0 ? " (gone)"
                                                               : "";
      add_row(change, change.function + note);
    } else {
      rest.before += change.before;
      rest.after += change.after;
    }
  }
  if (changes.size() > top) add_row(rest, report::count_of(changes.size() - top, "more call site"));
  return table.text();
}

void write_change(report::JsonWriter& json, const Change& change) {
  for (const Figure& figure : kFigures) {
    json.key(figure.key).begin_object();
    json.field("before", change.before.*figure.measure).field("after", change.after.*figure.measure);
    json.field("change", change.in(figure.measure)).end_object();
  }
}

}  // namespace

std::string text_diff(const Profile& before, const Profile& after, std::size_t top) {
  std::string text = totals_lines({"", usage_of(before), usage_of(after)});
  const std::vector<Change> changes = changed_sites(before, after);
  if (!changes.empty()) {
    text += "\n" + sites_lines(changes, top);
  } else if (!lacks_sites(before) && !lacks_sites(after)) {
    text += "\nNo call site changed.\n";
  }
  text += "\nNot seen\n";
  for (const std::string& gap : caveats(before, after)) text += format("  - {}\n", report::printable(gap));
  return text;
}

std::string json_diff(const Profile& before, const Profile& after) {
  std::string text;
  report::JsonWriter json(text, 2);
  json.begin_object();
  write_change(json, {"", usage_of(before), usage_of(after)});
  json.key("call_sites").begin_array();
  for (const Change& change : changed_sites(before, after)) {
    json.begin_object().field("function", change.function);
    write_change(json, change);
    json.end_object();
  }
  json.end_array().key("not_seen").begin_array();
  for (const std::string& gap : caveats(before, after)) json.value(gap);
  json.end_array().end_object();
  return text + "\n";
}

}  // namespace thimble::heap
