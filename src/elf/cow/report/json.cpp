// `thimble cow --json`. Scripts depend on these keys: add to them, but never rename one.
#include "report/json.h"
#include "elf/cow/advice.h"
#include "elf/cow/difference.h"
#include "elf/cow/process_usage.h"
#include "elf/cow/report/output.h"
#include "elf/symbols.h"

namespace thimble::elf {
namespace {

using report::JsonWriter;

// `after` less `before`, which is all zero except in a comparison.
void write_totals(JsonWriter& json, std::string_view key, const Totals& after, const Totals& before = {}) {
  const auto field = [&](std::string_view name, std::uint64_t Totals::* member) {
    json.field(name, growth(before.*member, after.*member));
  };
  json.key(key).begin_object();
  for (const DataKind kind : kDataKinds) {
    json.field(key_of(kind), growth(before.bytes(kind), after.bytes(kind)));
  }
  json.field("cow_bytes", growth(before.cow_bytes(), after.cow_bytes()));
  field("common", &Totals::common_bytes);
  field("repeated", &Totals::repeated_bytes);
  field("ignored", &Totals::ignored_bytes);
  field("relocations", &Totals::relocations);
  if (after.linked_files > 0) {
    field("relocated_pages", &Totals::relocated_pages);
    field("load_pages", &Totals::load_pages);
    field("on_write_pages", &Totals::on_write_pages);
  }
  if (after.dirty_pages) json.field("dirty_pages", *after.dirty_pages);
  json.end_object();
}

void write_entry(JsonWriter& json, const Entry& entry) {
  const Variable& variable = *entry.variable;
  const bool named = !variable.name.empty();
  json.begin_object().field("name", display_name(variable));
  named ? json.field("symbol", variable.name) : json.key("symbol").null();
  json.field("kind", key_of(variable.kind)).field("bytes", entry.bytes).field("relocations", entry.relocations);
  if (named)
    json.field("section", variable.section).field(entry.file->pages ? "address" : "offset", variable.extent.begin);
  if (!variable.aliases.empty()) {
    json.key("aliases").begin_array();
    for (const std::string& alias : variable.aliases) json.value(demangle(alias));
    json.end_array();
  }
  if (variable.repeated) json.field("repeated", true);
  if (entry.file->pages) json.field("dirty_pages", entry.dirty_pages);
  if (entry.file->pages && entry.file->pages->dirty) {
    json.key("changed");
    entry.change == Change::kUnknown ? json.null() : json.value(entry.change == Change::kChanged);
    json.field("const_candidate", is_const_candidate(variable));
  }
  json.end_object();
}

void write_page_runs(JsonWriter& json, const FileUsage& file, std::uint64_t page_bytes) {
  json.key("pages").begin_array();
  for (const PageRun& run : list_page_runs(file)) {
    json.begin_object().field("address", run.addresses.begin).field("count", run.addresses.size() / page_bytes);
    json.field("state", key_of(run.state)).key("variables").begin_array();
    for (const Variable* variable : run.variables) {
      if (!variable->name.empty()) json.value(display_name(*variable));
    }
    json.end_array().end_object();
  }
  json.end_array();
}

void write_file(JsonWriter& json, const FileTotals& row, const CowView& view, std::uint64_t page_bytes) {
  static constexpr char kTypes[][8] = {"object", "program", "library"};
  const FileUsage& file = *row.file;
  json.begin_object().field("file", file.path);
  if (!file.member.empty()) json.field("member", file.member);
  json.field("type", kTypes[static_cast<std::size_t>(file.type)]).field("stripped", !file.has_symbols);
  if (!file.debug_file.empty()) json.field("debug_file", file.debug_file);
  if (file.pages && file.pages->dirty) json.field("load_bias", file.pages->load_bias);
  write_totals(json, "totals", row.totals);
  if (!view.statistics) {
    std::vector<Entry> entries = list_entries(file, page_bytes);
    sort_entries(entries, view);
    json.key("variables").begin_array();
    for (std::size_t i = 0; i < entries.size() && i < view.rows(); ++i) write_entry(json, entries[i]);
    json.end_array();
  }
  if (file.pages && (view.page_map || !view.statistics)) write_page_runs(json, file, page_bytes);
  json.end_object();
}

void write_advice(JsonWriter& json, const Advice& advice, std::uint64_t page_bytes) {
  json.begin_object().field("remedy", key_of(advice.remedy)).field("file", advice.file->name());
  if (advice.variable != nullptr) json.field("name", display_name(*advice.variable));
  json.field("saved_bytes", advice.saved_bytes);
  json.key("saved_pages").fixed(static_cast<double>(advice.saved_bytes) / static_cast<double>(page_bytes), 3);
  json.field("certain", advice.certain);
  if (advice.declaration) json.field("source", advice.declaration->file).field("line", advice.declaration->line);
  json.end_object();
}

void write_problems(JsonWriter& json, std::string_view key, const std::vector<Problem>& problems) {
  json.key(key).begin_array();
  for (const Problem& problem : problems) {
    json.begin_object().field("file", problem.file).field("cause", problem.cause).end_object();
  }
  json.end_array();
}

void write_cost(JsonWriter& json, const Totals& totals, std::uint64_t processes, std::uint64_t page_bytes) {
  const std::uint64_t scale = processes * page_bytes;
  json.key("cost").begin_object().field("processes", processes).field("load_bytes", totals.load_pages * scale);
  json.field("most_bytes", (totals.load_pages + totals.on_write_pages) * scale);
  if (totals.dirty_pages) json.field("dirty_bytes", *totals.dirty_pages * scale);
  json.end_object();
}

}  // namespace

std::string cow_json(const Survey& survey, const CowView& view) {
  const Totals totals = survey.totals();
  std::string out;
  JsonWriter json(out, 4);
  json.begin_object().field("page_bytes", survey.page_bytes);
  // Nothing measured is not the same as nothing found.
  if (survey.files.empty() && !survey.errors.empty()) {
    json.key("totals").null();
  } else {
    write_totals(json, "totals", totals);
    json.key("symbol_totals").begin_object();
    for (const DataKind kind : kDataKinds) json.field(key_of(kind), totals.named_bytes(kind));
    json.end_object();
  }
  if (totals.linked_files > 0) write_cost(json, totals, view.processes.value_or(1), survey.page_bytes);
  json.key("files").begin_array();
  for (const FileTotals& row : sorted_files(survey, view)) write_file(json, row, view, survey.page_bytes);
  json.end_array();
  if (!view.statistics) {
    json.key("advice").begin_array();
    for (const Advice& advice : advise(survey, view.rows())) write_advice(json, advice, survey.page_bytes);
    json.end_array();
  }
  write_problems(json, "errors", survey.errors);
  write_problems(json, "skipped", survey.skipped);
  json.end_object();
  return out += '\n';
}

std::string cow_difference_json(const Survey& before, const Survey& after) {
  std::string out;
  JsonWriter json(out, 2);
  json.begin_object().field("page_bytes", after.page_bytes);
  write_totals(json, "old", before.totals());
  write_totals(json, "new", after.totals());
  write_totals(json, "growth", after.totals(), before.totals());
  json.key("variables").begin_array();
  for (const VariableDifference& difference : compare_surveys(before, after)) {
    json.begin_object().field("name", difference.name).field("kind", key_of(difference.kind));
    json.field("old_bytes", difference.old_bytes).field("new_bytes", difference.new_bytes);
    json.field("old_relocations", difference.old_relocations).field("new_relocations", difference.new_relocations);
    json.end_object();
  }
  json.end_array();
  std::vector<Problem> errors = before.errors;
  errors.insert(errors.end(), after.errors.begin(), after.errors.end());
  write_problems(json, "errors", errors);
  json.end_object();
  return out += '\n';
}

}  // namespace thimble::elf
