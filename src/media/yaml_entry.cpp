#include "media/yaml_entry.h"

#include <yaml.h>

#include <utility>

#include "base/error.h"

namespace thimble::media {
namespace {

constexpr int kMaxYamlDepth = 64;

class Events {
 public:
  explicit Events(std::string_view text) {
    if (yaml_parser_initialize(&parser_) == 0) fail("cannot start libyaml");
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  }
  Events(const Events&) = delete;
  Events& operator=(const Events&) = delete;
  ~Events() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  YamlKind read_entry(std::string_view key, YamlItem take) {
    next();  // The stream's start, and then the document's.
    if (next() == YAML_DOCUMENT_START_EVENT && next() == YAML_MAPPING_START_EVENT) {
      while (next() == YAML_SCALAR_EVENT) {
        if (scalar() == key) return read_value(take);
        skip_value();
      }
    }
    return YamlKind::absent;
  }

 private:
  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) {
      fail("line {} is not valid YAML: {}", parser_.problem_mark.line + 1,
           parser_.problem != nullptr ? parser_.problem : "out of memory");
    }
    return event_.type;
  }

  std::string scalar() const {
    if (event_.type != YAML_SCALAR_EVENT) fail("line {} does not hold a plain name", event_.start_mark.line + 1);
    return {reinterpret_cast<const char*>(event_.data.scalar.value), event_.data.scalar.length};
  }

  void skip_value() {
    int depth = 0;
    do {
      const yaml_event_type_t type = next();
      if (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT) ++depth;
      if (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT) --depth;
      if (depth > kMaxYamlDepth) fail("the YAML is nested more than {} deep", kMaxYamlDepth);
    } while (depth > 0);
  }

  YamlKind read_value(YamlItem take) {
    if (next() == YAML_SEQUENCE_START_EVENT) {
      while (next() != YAML_SEQUENCE_END_EVENT) take(nullptr, scalar());
      return YamlKind::list;
    }
    if (event_.type == YAML_MAPPING_START_EVENT) {
      while (next() != YAML_MAPPING_END_EVENT) {
        const std::string key = scalar();
        next();
        take(&key, scalar());
      }
      return YamlKind::map;
    }
    std::string value = scalar();
    if (event_.data.scalar.plain_implicit != 0 && (value.empty() || value == "null" || value == "~"))
      return YamlKind::absent;
    take(nullptr, std::move(value));
    return YamlKind::scalar;
  }

  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

}  // namespace

YamlKind read_yaml_entry(std::string_view text, std::string_view key, YamlItem take) {
  return Events(text).read_entry(key, take);
}

}  // namespace thimble::media
