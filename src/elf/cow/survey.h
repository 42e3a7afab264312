// Measures files, archives and folders. One that cannot be read is recorded with its cause, and the rest go on.
#pragma once

#include <string>
#include <vector>

#include "elf/cow/usage.h"

namespace thimble::elf {

struct SurveyOptions {
  std::uint64_t page_bytes = 0;
  std::vector<std::string> debug_folders;
  bool dependencies = false;  // Also the libraries that each program or library loads.
  std::string library_path;   // LD_LIBRARY_PATH, for those.
  bool ignore_cxx = false;
  bool ignore_profiling = false;
};

// A file counts once, however many of its names are reached.
Survey survey_files(const std::vector<std::string>& paths, const SurveyOptions& options);

void apply_filters(Survey& survey, const SurveyOptions& options);

}  // namespace thimble::elf
