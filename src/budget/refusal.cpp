#include "budget/refusal.h"

#include <algorithm>

#include "base/byte_size.h"
#include "base/error.h"

namespace thimble::budget {
namespace {

std::string name_of(const Limit& limit) {
  if (limit.kind == Limit::Kind::cgroup) return "the cgroup's memory limit";
  if (limit.kind == Limit::Kind::device) return format("the memory of the {}", limit.device);
  return limit.device.empty() ? "the memory budget" : format("the memory budget on the {}", limit.device);
}

const char* state_of(const Limit& limit) {
  if (limit.kind == Limit::Kind::cgroup) return "left";
  return limit.kind == Limit::Kind::device ? "free" : "allowed";
}

}  // namespace

void Refusal::add_part(std::string_view name, std::size_t bytes) {
  if (bytes == 0) return;
  auto part = std::ranges::find(parts, name, &Part::name);
  if (part == parts.end()) part = parts.insert(part, {name});
  part->bytes += bytes;
}

void refuse(const Refusal& refusal) {
  const Limit& limit = refusal.limit;
  std::string message = format("{} does not fit {}: it needs {}{}, and {} is {}", refusal.subject, name_of(limit),
                               refusal.is_enough ? "" : "at least ", format_byte_size(refusal.needed_bytes),
                               format_byte_size(limit.bytes), state_of(limit));
  for (const Refusal::Part& part : refusal.parts)
    message +=
        format("{}{} {}", &part == refusal.parts.data() ? "\n  " : ", ", part.name, format_byte_size(part.bytes));
  for (const std::string& note : refusal.notes) message += "\n  " + note;
  if (limit.kind == Limit::Kind::budget && refusal.is_enough)
    message += "\n  the smallest budget that works is " + as_flag_value(refusal.needed_bytes);
  throw BudgetError(message, refusal.needed_bytes);
}

std::string as_flag_value(std::size_t bytes) { return format("{}M", static_cast<double>(bytes) / kMiB); }

}  // namespace thimble::budget
