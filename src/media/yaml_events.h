// libyaml's parser, for the readers of this folder.
#pragma once

#include <yaml.h>

#include <string>
#include <string_view>

#include "base/error.h"

namespace thimble::media {

inline constexpr int kMaxYamlDepth = 64;

class YamlEvents {
 public:
  // It borrows `text`.
  explicit YamlEvents(std::string_view text) {
    if (yaml_parser_initialize(&parser_) == 0) fail("cannot start libyaml");
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  }
  YamlEvents(const YamlEvents&) = delete;
  YamlEvents& operator=(const YamlEvents&) = delete;
  ~YamlEvents() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) {
      fail("line {} is not valid YAML: {}", parser_.problem_mark.line + 1,
           parser_.problem != nullptr ? parser_.problem : "out of memory");
    }
    return event_.type;
  }

  yaml_event_type_t type() const { return event_.type; }
  std::size_t line() const { return event_.start_mark.line + 1; }

  std::string scalar() const {
    if (event_.type != YAML_SCALAR_EVENT) fail("line {} does not hold a plain name", line());
    return {reinterpret_cast<const char*>(event_.data.scalar.value), event_.data.scalar.length};
  }

  // Whether the scalar stands for no value.
  bool is_null() const {
    const std::string value = scalar();
    return event_.data.scalar.plain_implicit != 0 && (value.empty() || value == "null" || value == "~");
  }

 private:
  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

}  // namespace thimble::media
