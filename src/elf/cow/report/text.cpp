// `thimble cow` for a terminal.
#include <algorithm>
#include <map>

#include "base/byte_size.h"
#include "base/format.h"
#include "base/paths.h"
#include "elf/cow/advice.h"
#include "elf/cow/difference.h"
#include "elf/cow/process_usage.h"
#include "elf/cow/report/output.h"
#include "elf/symbols.h"
#include "report/table.h"
#include "report/text.h"

namespace thimble::elf {
namespace {

using report::count_of;
using report::grouped;
using report::Table;

constexpr auto kRight = report::Align::kRight;
constexpr std::size_t kUsualRows = 20;
constexpr std::size_t kUsualAdvice = 10;
constexpr std::size_t kNamesOnAPage = 3;

struct KindWording {
  char name[16];
  char meaning[64];
};

const KindWording& wording_of(DataKind kind) {
  static constexpr KindWording kWordings[kDataKinds.size()] = {
      {".data", "initialised; private once written"},
      {".bss", "zero; private once written"},
      {".data.rel", "writable, with pointers; private from the start"},
      {".data.rel.ro", "const, with pointers; private from the start"},
      {".tdata", "thread-local, initialised; a copy for each thread"},
      {".tbss", "thread-local, zero; a copy for each thread"},
      {"constructors", "lists of functions to run at start and exit"},
      {"linker tables", "the GOT and the dynamic table"},
  };
  return kWordings[static_cast<std::size_t>(kind)];
}

std::string blank_if_zero(std::uint64_t number) { return number == 0 ? "" : grouped(number); }

std::string signed_number(std::int64_t number) {
  const auto magnitude = static_cast<std::uint64_t>(number);
  return number == 0 ? "0" : number > 0 ? format("+{}", grouped(magnitude)) : format("-{}", grouped(0 - magnitude));
}

// Paragraphs with a blank line between them. Columns with nothing in them are left out.
class Page {
 public:
  void add(std::string_view paragraph) { text_.append(text_.empty() ? "" : "\n").append(paragraph); }

  void add(std::string_view heading, const Table& table) {
    if (!table.empty()) add(format("{}\n{}", report::printable(heading), table.without_blank_columns().text(2)));
  }

  void append_line(std::string_view line) { text_.append("  ").append(line).append("\n"); }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

class SurveyText {
 public:
  SurveyText(const Survey& survey, const CowView& view) : survey_(survey), view_(view), totals_(survey.totals()) {}

  std::string run() {
    if (view_.statistics) {
      add_statistics();
    } else {
      totals_.dirty_pages ? add_observed_variables() : add_variables();
      add_totals();
    }
    if (view_.page_map || (!view_.statistics && survey_.files.size() == 1)) add_page_maps();
    if (totals_.linked_files > 0) add_page_totals();
    if (!view_.statistics) add_advice();
    return page_.text();
  }

 private:
  bool several_files() const { return survey_.files.size() > 1; }

  // Enough to tell the files apart in a list of variables.
  std::string short_name(const FileUsage& file) const {
    if (!several_files()) return "";
    if (file.member.empty()) return file.pages ? std::string(file_name(file.path)) : file.path;
    const bool one_archive = survey_.files.front().path == survey_.files.back().path;
    return one_archive ? file.member : format("{}({})", file_name(file.path), file.member);
  }

  static std::string describe(const Entry& entry) {
    const Variable& variable = *entry.variable;
    std::string text = display_name(variable);
    if (!variable.aliases.empty()) text += format(" = {}", demangle(variable.aliases.front()));
    if (variable.aliases.size() > 1) text += format(" and {}", count_of(variable.aliases.size() - 1, "more name"));
    const bool usual_section = variable.name.empty() || variable.section.starts_with('.');
    return usual_section ? text : format("{} [{}]", text, variable.section);
  }

  void add_entries(std::string_view heading, const std::vector<Entry>& entries) {
    Table table({{"Bytes", kRight}, {"Relocations", kRight}, {"Private pages", kRight}, {"File"}, {"Variable"}});
    const std::size_t shown = std::min(entries.size(), view_.rows(kUsualRows));
    std::uint64_t rest_bytes = 0;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const Entry& entry = entries[i];
      if (i >= shown) {
        rest_bytes += entry.bytes;
        continue;
      }
      table.add_row({grouped(entry.bytes), blank_if_zero(entry.relocations), blank_if_zero(entry.dirty_pages),
                     short_name(*entry.file), describe(entry)});
    }
    if (shown < entries.size()) {
      table.add_row(
          {grouped(rest_bytes), "", "", "", format("({} more; --all lists them)", grouped(entries.size() - shown))});
    }
    page_.add(heading, table);
  }

  template <class Wanted>
  static std::vector<Entry> select(std::vector<Entry> entries, Wanted wanted) {
    std::erase_if(entries, [&](const Entry& entry) { return entry.variable->repeated || !wanted(entry); });
    return entries;
  }

  void add_variables() {
    const std::vector<Entry> entries = sorted_entries(survey_, view_);
    for (const DataKind kind : kDataKinds) {
      if (!is_copy_on_write(kind) && !is_thread_local(kind)) continue;
      add_entries(format("{} ({})", wording_of(kind).name, wording_of(kind).meaning),
                  select(entries, [&](const Entry& entry) { return entry.variable->kind == kind; }));
    }
  }

  void add_observed_variables() {
    const std::vector<Entry> entries = sorted_entries(survey_, view_);
    add_entries("Changed since the file was loaded",
                select(entries, [](const Entry& entry) { return entry.change == Change::kChanged; }));
    add_entries("Writable, but still equal to the file: candidates for const",
                select(entries, [](const Entry& entry) { return is_const_candidate(*entry.variable); }));
  }

  void add_totals() {
    Table table({{""}, {"", kRight}, {""}});
    for (const DataKind kind : kDataKinds) {
      if (!is_copy_on_write(kind)) continue;
      const bool has_common = kind == DataKind::kBss && totals_.common_bytes > 0;
      table.add_row({wording_of(kind).name, grouped(totals_.bytes(kind)),
                     has_common ? format("{} of them COMMON", grouped(totals_.common_bytes)) : ""});
    }
    if (totals_.repeated_bytes > 0) {
      table.add_row({"repeated", format("-{}", grouped(totals_.repeated_bytes)),
                     "COMDAT and COMMON copies that the linker drops"});
    }
    table.add_row(
        {"copy-on-write", grouped(totals_.cow_bytes()), format("in all ({})", format_byte_size(totals_.cow_bytes()))});
    for (const DataKind kind : kDataKinds) {
      if (is_copy_on_write(kind) || totals_.bytes(kind) == 0) continue;
      table.add_row(
          {wording_of(kind).name, grouped(totals_.bytes(kind)), format("besides: {}", wording_of(kind).meaning)});
    }
    if (totals_.ignored_bytes > 0)
      table.add_row({"ignored", grouped(totals_.ignored_bytes), "besides: hidden by a filter"});
    const std::string subject = several_files() ? count_of(survey_.files.size(), "file") : survey_.files.front().name();
    page_.add(format("Bytes in {}", subject), table);
  }

  void add_statistics() {
    Table table({{".data", kRight},
                 {".bss", kRight},
                 {".data.rel", kRight},
                 {".data.rel.ro", kRight},
                 {"Repeated", kRight},
                 {"Total", kRight},
                 {"Thread-local", kRight},
                 {"Relocations", kRight},
                 {"File"}});
    const auto add_row = [&](const Totals& sum, std::string name) {
      table.add_row({grouped(sum.bytes(DataKind::kData)), grouped(sum.bytes(DataKind::kBss)),
                     grouped(sum.bytes(DataKind::kDataRel)), grouped(sum.bytes(DataKind::kDataRelRo)),
                     blank_if_zero(sum.repeated_bytes), grouped(sum.cow_bytes()),
                     blank_if_zero(sum.bytes(DataKind::kTdata) + sum.bytes(DataKind::kTbss)), grouped(sum.relocations),
                     std::move(name)});
    };
    for (const FileTotals& row : sorted_files(survey_, view_)) {
      if (table.rows().size() < view_.rows()) add_row(row.totals, row.file->name());
    }
    table.add_rule();
    add_row(totals_, format("total of {}", count_of(survey_.files.size(), "file")));
    page_.add("Bytes", table);
  }

  // In a process, what has changed is what made a page private.
  static std::string names_on(const PageRun& run) {
    std::vector<const Variable*> variables = run.variables;
    const auto unchanged = [](const Variable* variable) { return variable->change != Change::kChanged; };
    if (run.state == PageState::kWritten && !std::ranges::all_of(variables, unchanged)) {
      std::erase_if(variables, unchanged);
    }
    std::vector<std::string> names;
    std::size_t taken = 0;
    for (; taken < variables.size() && names.size() < kNamesOnAPage; ++taken) {
      const Variable& variable = *variables[taken];
      std::string name = variable.name.empty() ? variable.section : display_name(variable);
      if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
    }
    std::string text;
    for (const std::string& name : names) text += format("{}{}", text.empty() ? "" : ", ", name);
    return taken < variables.size() ? format("{} and {} more", text, grouped(variables.size() - taken)) : text;
  }

  void add_page_maps() {
    static constexpr char kWhen[][24] = {"at load: relocated", "at load: set up", "written", "if written", "never"};
    for (const FileUsage& file : survey_.files) {
      if (!file.pages) continue;
      Table table({{"Address", kRight}, {"Pages", kRight}, {"Private"}, {"Holding"}});
      for (const PageRun& run : list_page_runs(file)) {
        table.add_row({format("{:#x}", run.addresses.begin), grouped(run.addresses.size() / survey_.page_bytes),
                       kWhen[static_cast<std::size_t>(run.state)], names_on(run)});
      }
      page_.add(format("Page map of {}", file.name()), table);
    }
  }

  void add_page_totals() {
    Table table({{"Private now", kRight},
                 {"Relocated", kRight},
                 {"Private at load", kRight},
                 {"Only if written", kRight},
                 {"File"}});
    const auto add_row = [&](const Totals& sum, std::string name) {
      table.add_row({sum.dirty_pages ? grouped(*sum.dirty_pages) : "", grouped(sum.relocated_pages),
                     grouped(sum.load_pages), grouped(sum.on_write_pages), std::move(name)});
    };
    CowView by_pages = view_;
    if (by_pages.sort == "size") by_pages.sort = "pages";
    for (const FileTotals& row : sorted_files(survey_, by_pages)) {
      if (row.file->pages && table.rows().size() < view_.rows()) add_row(row.totals, row.file->name());
    }
    if (totals_.linked_files > 1) {
      table.add_rule();
      add_row(totals_, format("total of {}", count_of(totals_.linked_files, "file")));
    }
    page_.add(format("Pages of {}", format_byte_size(survey_.page_bytes)), table);
    add_cost(1);
    if (view_.processes.value_or(1) > 1) add_cost(*view_.processes);
  }

  void add_cost(std::uint64_t processes) {
    const auto size = [&](std::uint64_t pages) { return format_byte_size(pages * survey_.page_bytes * processes); };
    const std::string subject = processes == 1 ? "One process" : format("{} processes", grouped(processes));
    page_.append_line(totals_.dirty_pages
                          ? format("{} like this: {} of private memory.", subject, size(*totals_.dirty_pages))
                          : format("{}: {} of private memory at load, and {} if all is written.", subject,
                                   size(totals_.load_pages), size(totals_.load_pages + totals_.on_write_pages)));
  }

  void add_advice() {
    Table table({{"Pages saved", kRight}, {"Remedy"}, {"Where"}, {"Variable"}});
    std::map<Remedy, std::string_view> remedies;
    for (const Advice& advice : advise(survey_, view_.rows(kUsualAdvice))) {
      const double pages = static_cast<double>(advice.saved_bytes) / static_cast<double>(survey_.page_bytes);
      const std::string saved = pages > 0 && pages < 0.05 ? "<0.1" : format("{:.1f}", pages);
      table.add_row({advice.certain ? saved : format("up to {}", saved), std::string(title_of(advice.remedy)),
                     advice.declaration ? format("{}:{}", advice.declaration->file, advice.declaration->line)
                                        : short_name(*advice.file),
                     advice.variable != nullptr ? display_name(*advice.variable) : "(code)"});
      remedies[advice.remedy] = explanation_of(advice.remedy);
    }
    page_.add("Advice, for each process", table);
    for (const auto& [remedy, explanation] : remedies) {
      page_.append_line(format("{}: {}.", title_of(remedy), explanation));
    }
  }

  const Survey& survey_;
  const CowView& view_;
  const Totals totals_;
  Page page_;
};

}  // namespace

std::string cow_text(const Survey& survey, const CowView& view) {
  return survey.files.empty() ? "" : SurveyText(survey, view).run();
}

std::string cow_difference_text(const Survey& before, const Survey& after, const CowView& view) {
  Page page;
  const std::vector<VariableDifference> differences = compare_surveys(before, after);
  Table variables(
      {{"Growth", kRight}, {"Old", kRight}, {"New", kRight}, {"Relocations", kRight}, {"Kind"}, {"Variable"}});
  for (const VariableDifference& difference : differences) {
    if (variables.rows().size() == view.rows()) break;
    const std::int64_t relocations = growth(difference.old_relocations, difference.new_relocations);
    variables.add_row({signed_number(growth(difference.old_bytes, difference.new_bytes)), grouped(difference.old_bytes),
                       grouped(difference.new_bytes), relocations == 0 ? "" : signed_number(relocations),
                       wording_of(difference.kind).name, difference.name});
  }
  if (differences.empty()) page.add("No variable has changed in size.\n");
  page.add("Variables, in bytes", variables);

  const Totals old_totals = before.totals();
  const Totals new_totals = after.totals();
  Table totals({{"Growth", kRight}, {"Old", kRight}, {"New", kRight}, {""}});
  const auto add_row = [&](std::uint64_t old_value, std::uint64_t new_value, std::string name) {
    if (old_value == 0 && new_value == 0) return;
    totals.add_row(
        {signed_number(growth(old_value, new_value)), grouped(old_value), grouped(new_value), std::move(name)});
  };
  for (const DataKind kind : kDataKinds) {
    add_row(old_totals.bytes(kind), new_totals.bytes(kind), format("bytes of {}", wording_of(kind).name));
  }
  add_row(old_totals.cow_bytes(), new_totals.cow_bytes(), "copy-on-write bytes");
  add_row(old_totals.relocations, new_totals.relocations, "relocations");
  add_row(old_totals.load_pages, new_totals.load_pages, "pages private at load");
  add_row(old_totals.on_write_pages, new_totals.on_write_pages, "pages private if written");
  page.add("Totals", totals);
  return page.text();
}

}  // namespace thimble::elf
