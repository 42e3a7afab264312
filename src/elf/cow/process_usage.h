// What a running process has really made private of its program and libraries, and which variables it has changed.
#pragma once

#include "elf/cow/survey.h"

namespace thimble::elf {

// Uses this system's page size. Throws if the process cannot be inspected.
Survey survey_process(int pid, const SurveyOptions& options);

// Writable data that still equals the file's bytes.
bool is_const_candidate(const Variable& variable);

}  // namespace thimble::elf
