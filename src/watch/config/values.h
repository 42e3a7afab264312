// The kinds of value that all parts of the configuration share.
#pragma once

#include <cstdint>
#include <string>

#include "base/function_ref.h"
#include "media/yaml_settings.h"
#include "watch/config/config.h"

namespace thimble::watch {

using media::Setting;

class Values {
 public:
  // `folder` holds the configuration.
  explicit Values(std::string folder) : folder_(std::move(folder)) {}

  std::string path(const Setting& setting) const;
  std::string resolve(const std::string& path) const;
  std::string readable_path(const Setting& setting) const;
  // Text, `{file: PATH}` or `{env: NAME}`.
  std::string secret(const Setting& setting);
  // All that were read, so that a changed one is a changed configuration.
  const std::string& secrets() const { return secrets_; }

 private:
  const std::string folder_;
  std::string secrets_;
};

// For a message: `value`, which Values::secret() made of `setting`, or only where it came from if it was kept apart.
std::string quotable(const Setting& setting, const std::string& value);
// A key that the user chooses. It goes into topics, metrics and addresses, so it is plain.
const std::string& name_of(const Setting& setting);
// As in 56M.
std::uint64_t byte_size_of(const Setting& setting);
const Setting& required(const Setting& map, std::string_view key);
// Gives an Error of `work` the setting's line.
void blaming(const Setting& setting, FunctionRef<void()> work);
// Equal for equal values, however they are written. Keys among `left_out` are skipped at any depth.
std::string fingerprint_of(const Setting& setting, std::string_view left_out = {});

CameraConfig parse_camera(const Setting& camera, Values& values);
OutputConfig parse_output(const Setting& output, Values& values);

}  // namespace thimble::watch
