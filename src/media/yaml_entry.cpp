#include "media/yaml_entry.h"

#include "base/error.h"
#include "media/yaml_events.h"

namespace thimble::media {
namespace {

void skip_value(YamlEvents& events) {
  int depth = 0;
  do {
    const yaml_event_type_t type = events.next();
    if (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT) ++depth;
    if (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT) --depth;
    if (depth > kMaxYamlDepth) fail("the YAML is nested more than {} deep", kMaxYamlDepth);
  } while (depth > 0);
}

YamlKind read_value(YamlEvents& events, YamlItem take) {
  if (events.next() == YAML_SEQUENCE_START_EVENT) {
    while (events.next() != YAML_SEQUENCE_END_EVENT) take(nullptr, events.scalar());
    return YamlKind::list;
  }
  if (events.type() == YAML_MAPPING_START_EVENT) {
    while (events.next() != YAML_MAPPING_END_EVENT) {
      const std::string key = events.scalar();
      events.next();
      take(&key, events.scalar());
    }
    return YamlKind::map;
  }
  if (events.is_null()) return YamlKind::absent;
  take(nullptr, events.scalar());
  return YamlKind::scalar;
}

}  // namespace

YamlKind read_yaml_entry(std::string_view text, std::string_view key, YamlItem take) {
  YamlEvents events(text);
  events.next();  // The stream's start, and then the document's.
  if (events.next() == YAML_DOCUMENT_START_EVENT && events.next() == YAML_MAPPING_START_EVENT) {
    while (events.next() == YAML_SCALAR_EVENT) {
      if (events.scalar() == key) return read_value(events, take);
      skip_value(events);
    }
  }
  return YamlKind::absent;
}

}  // namespace thimble::media
