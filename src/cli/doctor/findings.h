// What `thimble doctor` finds out, section by section.
#pragma once

#include <string>
#include <vector>

#include "base/function_ref.h"

namespace thimble::cli {

struct Finding {
  std::string name;
  std::string text;
  bool is_problem = false;  // What is merely not installed is none.
};

using Findings = std::vector<Finding>;

Findings system_facts();
Findings limit_facts();
// The programs and plug-ins beside the command, and the libraries that they lack.
Findings installed_parts();
// Each set of kernels that the CPU can run, and the GPU.
Findings kernel_checks();

// In a child process, so that an illegal instruction, a crash or a hang is one more finding.
Finding found_apart(std::string name, FunctionRef<std::string()> find);

}  // namespace thimble::cli
