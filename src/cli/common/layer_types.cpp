#include "cli/common/layer_types.h"

#include <algorithm>
#include <vector>

#include "base/format.h"
#include "report/text.h"

namespace thimble::cli {
namespace {

struct TypesUse {
  std::string_view name;
  std::size_t layers = 0;
};

std::vector<TypesUse> count_types(const engine::PlanReport& plan) {
  std::vector<TypesUse> uses;
  for (const engine::LayerReport& layer : plan.layers) {
    auto use = std::ranges::find(uses, layer.types, &TypesUse::name);
    if (use == uses.end()) use = uses.insert(use, {layer.types});
    // Kept in order as it grows, because std::sort would add pages of code to every run.
    for (++use->layers; use != uses.begin() && use[-1].layers < use->layers; --use) std::swap(use[-1], *use);
  }
  return uses;
}

}  // namespace

std::string types_in_use(const engine::PlanReport& plan) {
  std::string text;
  for (const TypesUse& use : count_types(plan))
    text += format("{}{} in {}", text.empty() ? "" : "; ", use.name, report::count_of(use.layers, "layer"));
  const auto on_host = std::ranges::count_if(plan.layers, &engine::LayerReport::is_on_host);
  return on_host > 0 ? format("{}; {} on the CPU", text, report::count_of(on_host, "layer")) : text;
}

void write_types_in_use(report::JsonWriter& json, const engine::PlanReport& plan) {
  json.key("types").begin_array();
  for (const TypesUse& use : count_types(plan))
    json.begin_object().field("name", use.name).field("layers", use.layers).end_object();
  json.end_array();
}

}  // namespace thimble::cli
