#include "cli/thimble/static_twin.h"

#include <link.h>

#include <cstdlib>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/installation.h"
#include "base/pages.h"
#include "base/system_limits.h"
#include "cli/thimble/edition.h"

namespace thimble::cli {
namespace {

// It holds "SAVED_BYTES LAUNCH_BYTES".
constexpr char kTwinVariable[] = "THIMBLE_STATIC_TWIN";
// What the command still takes between measuring itself and the exec.
constexpr std::size_t kExecBytes = 32 * kKiB;

std::size_t mapped_bytes(std::span<const ElfW(Phdr)> segments) {
  std::size_t bytes = 0;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_LOAD) bytes += round_to_pages(segment.p_vaddr % page_bytes() + segment.p_memsz);
  }
  return bytes;
}

std::size_t mapped_bytes_of_program(const std::string& path) {
  const InputFile file(path);
  ElfW(Ehdr) header{};
  file.read(0, std::as_writable_bytes(std::span(&header, 1)));
  std::vector<ElfW(Phdr)> segments(header.e_phnum);
  file.read(header.e_phoff, std::as_writable_bytes(std::span(segments)));
  return mapped_bytes(segments);
}

std::size_t own_mapped_bytes() {
  std::size_t bytes = 0;
  const auto add = [](dl_phdr_info* module, std::size_t /*size*/, void* total) {
    *static_cast<std::size_t*>(total) += mapped_bytes({module->dlpi_phdr, module->dlpi_phnum});
    return 0;
  };
  dl_iterate_phdr(add, &bytes);
  return bytes;
}

budget::StaticTwin find_twin() {
  // What is preloaded, such as the probe of `thimble mem run`, would be left behind.
  const char* preloaded = std::getenv("LD_PRELOAD");
  if (kEdition.kind != Edition::Kind::lean || (preloaded != nullptr && *preloaded != '\0')) return {};
  std::size_t twin_bytes = 0;
  try {
    twin_bytes = mapped_bytes_of_program(installed_file(kHelperFolder, "thimble-static"));
  } catch (const Error&) {
    return {};  // It is built only where there is a static C library.
  }
  const std::size_t own_bytes = own_mapped_bytes();
  if (twin_bytes >= own_bytes) return {};
  const ResidentSet resident = resident_set();
  return {own_bytes - twin_bytes,
          std::max<std::size_t>(own_bytes + resident.anonymous_bytes, resident.peak_bytes) + kExecBytes};
}

budget::StaticTwin inherited_twin() {
  char* text = std::getenv(kTwinVariable);
  if (text == nullptr) return {};
  const std::size_t saved_bytes = std::strtoull(text, &text, 10);
  return {saved_bytes, std::strtoull(text, nullptr, 10), true};
}

bool is_tight(const tasks::Settings& settings) {
  const std::size_t bytes = tasks::host_budget_bytes(settings);
  return bytes > 0 && bytes < budget::kTightBudgetBytes;
}

}  // namespace

void restart_if_budget_is_tight(tasks::Settings& settings) {
  if (!is_tight(settings)) return;
  settings.twin = kEdition.kind == Edition::Kind::static_twin ? inherited_twin() : find_twin();
  if (settings.twin.is_running || settings.twin.saved_bytes == 0) return;
  setenv(kTwinVariable, format("{} {}", settings.twin.saved_bytes, settings.twin.launch_bytes).c_str(), 1);
  restart_as("static");
}

void restart_or_learn_of_twin(tasks::Settings& settings) {
  restart_if_budget_is_tight(settings);
  if (!is_tight(settings)) settings.twin = find_twin();
}

}  // namespace thimble::cli
