// `thimble cow --csv`: one table, with no row of totals to be summed by mistake.
#include "report/csv.h"
#include "elf/cow/difference.h"
#include "elf/cow/report/output.h"

namespace thimble::elf {
namespace {

void cell_if(report::CsvWriter& csv, bool applies, std::uint64_t number) { applies ? csv.cell(number) : csv.cell(""); }

void write_files(report::CsvWriter& csv, const Survey& survey, const CowView& view) {
  csv.cell("file").cell("member");
  for (const DataKind kind : kDataKinds) csv.cell(key_of(kind));
  csv.row("repeated", "cow_bytes", "relocations", "relocated_pages", "load_pages", "on_write_pages", "dirty_pages");
  const std::vector<FileTotals> files = sorted_files(survey, view);
  for (std::size_t i = 0; i < files.size() && i < view.rows(); ++i) {
    const auto& [file, totals] = files[i];
    csv.cell(file->path).cell(file->member);
    for (const DataKind kind : kDataKinds) csv.cell(totals.bytes(kind));
    csv.cell(totals.repeated_bytes).cell(totals.cow_bytes()).cell(totals.relocations);
    for (const std::uint64_t pages : {totals.relocated_pages, totals.load_pages, totals.on_write_pages}) {
      cell_if(csv, file->pages.has_value(), pages);
    }
    cell_if(csv, totals.dirty_pages.has_value(), totals.dirty_pages.value_or(0));
    csv.end_row();
  }
}

void write_variables(report::CsvWriter& csv, const Survey& survey, const CowView& view) {
  csv.row("file", "member", "kind", "name", "bytes", "relocations", "repeated", "dirty_pages", "changed");
  const std::vector<Entry> entries = sorted_entries(survey, view);
  for (std::size_t i = 0; i < entries.size() && i < view.rows(); ++i) {
    const Entry& entry = entries[i];
    csv.cell(entry.file->path).cell(entry.file->member).cell(key_of(entry.variable->kind));
    csv.cell(display_name(*entry.variable)).cell(entry.bytes).cell(entry.relocations);
    csv.cell(entry.variable->repeated ? 1 : 0);
    cell_if(csv, entry.file->pages.has_value(), entry.dirty_pages);
    cell_if(csv, entry.change != Change::kUnknown, entry.change == Change::kChanged ? 1 : 0);
    csv.end_row();
  }
}

}  // namespace

std::string cow_csv(const Survey& survey, const CowView& view) {
  std::string out;
  report::CsvWriter csv(out);
  view.statistics ? write_files(csv, survey, view) : write_variables(csv, survey, view);
  return out;
}

std::string cow_difference_csv(const Survey& before, const Survey& after) {
  std::string out;
  report::CsvWriter csv(out);
  csv.row("kind", "name", "old_bytes", "new_bytes", "old_relocations", "new_relocations");
  for (const VariableDifference& difference : compare_surveys(before, after)) {
    csv.row(key_of(difference.kind), difference.name, difference.old_bytes, difference.new_bytes,
            difference.old_relocations, difference.new_relocations);
  }
  return out;
}

}  // namespace thimble::elf
