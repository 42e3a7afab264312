// The types that a plan's layers compute in, summed up for `plan`, `bench` and --stats.
#pragma once

#include <string>

#include "engine/plan_report.h"
#include "report/json.h"

namespace thimble::cli {

// Such as "int8 in 57 layers; float32 in 3 layers", the commonest first, and then how many a GPU leaves to the
// CPU. Empty if the plan lists no layers.
std::string types_in_use(const engine::PlanReport& plan);
// The same as the key "types": an array of objects with "name" and "layers".
void write_types_in_use(report::JsonWriter& json, const engine::PlanReport& plan);

}  // namespace thimble::cli
