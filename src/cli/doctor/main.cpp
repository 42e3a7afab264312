// thimble doctor. The kernels for ARM and for GPUs may first meet hardware on a user's machine, so it runs them too.
#include <algorithm>

#include "base/format.h"
#include "cli/args/command_line.h"
#include "cli/doctor/findings.h"
#include "report/json.h"
#include "report/table.h"
#include "report/text.h"

namespace thimble::cli {
namespace {

struct Section {
  const char* name;
  Findings findings;
};

std::string as_text(std::span<const Section> sections, std::size_t problems) {
  std::string text;
  for (const Section& section : sections) {
    report::Table table({{}, {}});
    for (const Finding& each : section.findings)
      table.add_row({each.name, (each.is_problem ? "FAILED: " : "") + each.text});
    text += format("{}\n{}\n", section.name, table.text(2));
  }
  return text + (problems == 0 ? "No problems" : report::count_of(problems, "problem")) + '\n';
}

std::string as_json(std::span<const Section> sections, std::size_t problems) {
  std::string text;
  report::JsonWriter json(text);
  json.begin_object().field("problems", problems).key("findings").begin_array();
  for (const Section& section : sections) {
    for (const Finding& each : section.findings) {
      json.begin_object().field("section", section.name).field("name", each.name).field("text", each.text);
      json.field("problem", each.is_problem).end_object();
    }
  }
  json.end_array().end_object();
  return text + '\n';
}

int examine(bool prints_json) {
  const Section sections[] = {{"system", system_facts()},
                              {"limits", limit_facts()},
                              {"parts", installed_parts()},
                              {"kernels", kernel_checks()}};
  std::size_t problems = 0;
  for (const Section& section : sections) problems += std::ranges::count_if(section.findings, &Finding::is_problem);
  print(prints_json ? as_json(sections, problems) : as_text(sections, problems));
  return problems == 0 ? kSuccess : kFailure;
}

void define_doctor(Command& command) {
  auto& prints_json = command.keep<bool>();
  command.flag("--json", prints_json, "Print one line of JSON");
  command.action([&prints_json] { return examine(prints_json); });
}

}  // namespace
}  // namespace thimble::cli

int main(int argc, char** argv) {
  return thimble::cli::run_main(argc, argv, "thimble doctor", "Check this machine, and print what a bug report needs",
                                [](thimble::cli::Command& command) { thimble::cli::define_doctor(command); });
}
