// Describes one of the CPU's plans.
#pragma once

#include "cpu/compiled_program.h"
#include "engine/plan_report.h"
#include "model/weight_store.h"
#include "plan/option.h"
#include "plan/plan.h"

namespace thimble::cpu {

// `plan` is the one that `option` prices.
engine::PlanReport report_plan(const CompiledProgram& compiled, const plan::Option& option, const plan::Plan& plan,
                               const model::WeightStore& store);

}  // namespace thimble::cpu
