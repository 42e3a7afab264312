#include "watch/config/values.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "base/paths.h"
#include "graph/ranks.h"
#include "media/unicode.h"

namespace thimble::watch {
namespace {

constexpr std::size_t kMostSecretBytes = 8192;
constexpr std::size_t kMostNameBytes = 64;

}  // namespace

std::string Values::resolve(const std::string& path) const {
  return path.starts_with('/') || folder_ == "." ? path : join_path(folder_, path);
}

std::string Values::path(const Setting& setting) const {
  if (setting.text().empty()) setting.refuse("is empty");
  return resolve(setting.text());
}

std::string Values::readable_path(const Setting& setting) const {
  std::string file = path(setting);
  if (access(file.c_str(), R_OK) != 0)
    setting.refuse(format("names {}, which cannot be read: {}", file, std::strerror(errno)));
  return file;
}

std::string Values::secret(const Setting& setting) {
  if (setting.kind != media::YamlKind::map) return setting.text();
  setting.require_keys("file env");
  if (setting.items.size() != 1) setting.refuse("must be text, {file: PATH} or {env: NAME}");
  const Setting& place = setting.items[0];
  std::string value;
  if (place.key == "file") {
    blaming(setting, [&] { value = media::decode_text(read_text_file(path(place), kMostSecretBytes)); });
    value.erase(value.find_last_not_of("\r\n") + 1);
  } else if (const char* variable = std::getenv(place.text().c_str())) {
    value = variable;
  }
  if (value.empty()) setting.refuse(format("comes from {}, which is empty or not set", place.text()));
  if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos)
    setting.refuse(format("comes from {}, which has more than one line", place.text()));
  secrets_ += value + '\n';
  return value;
}

std::string quotable(const Setting& setting, const std::string& value) {
  return setting.kind == media::YamlKind::map ? format("the secret in {}", setting.items.at(0).text()) : value;
}

const std::string& name_of(const Setting& setting) {
  const std::string& name = setting.key;
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  if (name.empty() || name.size() > kMostNameBytes || name.find_first_not_of(kPlain) != std::string::npos)
    setting.refuse(format("cannot be a name; use up to {} of the letters a to z, digits, _ and -", kMostNameBytes));
  return name;
}

std::uint64_t byte_size_of(const Setting& setting) {
  const std::string& text = setting.text();
  std::uint64_t bytes = 0;
  blaming(setting, [&] { bytes = parse_byte_size(text); });
  if (bytes == 0) setting.refuse("cannot be 0");
  return bytes;
}

const Setting& required(const Setting& map, std::string_view key) {
  const Setting* found = map.find(key);
  if (found == nullptr) map.refuse(format("needs `{}`", key));
  return *found;
}

void blaming(const Setting& setting, FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with("line ")) throw;
    fail("line {}: `{}`: {}", setting.line, setting.key, error.what());
  }
}

std::string fingerprint_of(const Setting& setting, std::string_view left_out) {
  std::string text = format("{}:{}(", setting.scalar.size(), setting.scalar);
  for (const Setting& item : setting.items) {
    if (left_out.empty() || !graph::is_one_of(item.key, left_out))
      text += format("{}={}", item.key, fingerprint_of(item, left_out));
  }
  return text + ')';
}

}  // namespace thimble::watch
