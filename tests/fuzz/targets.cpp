#include "fuzz/targets.h"

#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "report/text.h"
#include "support/temporary_folder.h"

namespace thimble::fuzz {

Target find_target(std::string_view name) {
  const std::pair<std::string_view, Target> targets[] = {
      {"onnx", onnx_model},        {"packed", packed_model},  {"metadata", model_metadata},
      {"npy", npy_file},           {"picture", picture},      {"labels", label_file},
      {"elf", elf_file},           {"ltrace", ltrace_log},    {"heap", heap_record},
      {"request", server_request}, {"dataset", dataset},      {"pipe", piped_pictures},
      {"head", head_description},  {"watch", watch_settings}, {"allowed", allow_list},
  };
  for (const auto& [known, target] : targets) {
    if (known == name) return target;
  }
  return nullptr;
}

bool exercise(Target target, std::string_view input) {
  try {
    target(input);
    return true;
  } catch (const Error& error) {
    THIMBLE_CHECK(*error.what() != '\0');
    return false;
  }
}

std::string as_file(std::string_view content, std::string_view name) {
  static const testing::TemporaryFolder folder;
  std::string path = folder.path(name);
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const ssize_t written = write(file.get(), content.data(), content.size());
  THIMBLE_CHECK(written == std::ssize(content) && ftruncate(file.get(), written) == 0);
  return path;
}

void require_json(std::string_view text) { THIMBLE_CHECK(nlohmann::json::accept(text)); }

void require_plain_text(std::string_view text) {
  while (!text.empty()) {
    const report::Character character = report::take_character(text);
    THIMBLE_CHECK(character.valid && (character.code == '\n' || !report::is_control(character.code)));
  }
}

}  // namespace thimble::fuzz
