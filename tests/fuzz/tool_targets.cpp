// The inputs of the memory tools, through to every form of their reports.
#include "base/error.h"
#include "base/file.h"
#include "elf/cow/report/output.h"
#include "elf/cow/survey.h"
#include "elf/library_cache.h"
#include "elf/zstd_sections.h"
#include "fuzz/targets.h"
#include "heap/export/exports.h"
#include "heap/ltrace/ltrace_import.h"
#include "heap/profile/combined_peaks.h"
#include "heap/profile/profile_json.h"
#include "heap/profile/record_reader.h"
#include "heap/report/reports.h"

namespace thimble::fuzz {
namespace {

void report(const heap::Profile& profile) {
  const std::string json = heap::profile_to_json(profile);
  require_json(json);
  require_plain_text(heap::text_report(profile, {}));
  require_plain_text(heap::text_diff(profile, profile, 5));
  require_plain_text(heap::live_report(profile, {}, {}, true));
  heap::html_report(profile);
  heap::perfetto_export(profile);
  require_plain_text(heap::folded_stacks(profile, &heap::Usage::peak_bytes));
  heap::pprof_export(profile);
}

// Without symbols, which would come from whatever files the record names.
heap::Profile profile_of_record(std::string_view input) {
  heap::Profile profile;
  const auto locate = [&](const heap::CodePlace& place) {
    const heap::Location native = {.module = place.module != nullptr ? place.module->path : "",
                                   .address = place.return_address};
    profile.locations.push_back(place.script_line != nullptr ? *place.script_line : native);
    return std::vector{static_cast<std::uint32_t>(profile.locations.size() - 1)};
  };
  profile.processes.push_back(heap::read_record("record", std::as_bytes(std::span(input)), locate).process);
  heap::combine_peaks(profile);
  return profile;
}

}  // namespace

void elf_file(std::string_view input) {
  const std::string path = as_file(input);
  elf::read_library_cache(path);
  const elf::Survey survey = elf::survey_files({path}, {.page_bytes = 4096});
  const elf::CowView view{.top = 20};
  require_plain_text(elf::cow_text(survey, view));
  require_json(elf::cow_json(survey, view));
  elf::cow_csv(survey, view);
  if (!survey.errors.empty()) fail("refused");
  elf::open_without_zstd(path);
}

void ltrace_log(std::string_view input) {
  report(heap::import_ltrace(InputFile(as_file(input)).descriptor(), "log", 0));
}

// As the probe writes it, or as JSON.
void heap_record(std::string_view input) {
  report(input.starts_with('{') ? heap::profile_from_json(input, "record") : profile_of_record(input));
}

}  // namespace thimble::fuzz
