#include "program/epilogue.h"

#include <utility>

namespace thimble::program {

std::vector<float> tabulate(const LookUp& look_up, const kernels::KernelSet& kernels) {
  const auto lowest = static_cast<int>(look_up.levels.a);
  const int count = static_cast<int>(look_up.levels.b) - lowest + 1;
  THIMBLE_CHECK(count > 0);
  std::vector<std::vector<float>> values(1, std::vector<float>(count));
  for (int i = 0; i < count; ++i) values[0][i] = static_cast<float>(lowest + i) * look_up.levels.scale;

  const auto values_of = [&](const LookUp::Operand& operand) {
    THIMBLE_CHECK(operand.value < std::ssize(values));
    return operand.value >= 0 ? values[operand.value] : std::vector<float>(count, operand.constant);
  };
  for (const LookUp::Step& step : look_up.formula) {
    std::vector<float> result = values_of(step.left);
    if (step.binary) {
      kernels.binary(*step.binary, {1, count}, {result.data()}, {values_of(step.right).data()}, {result.data()});
    } else {
      kernels.unary(step.unary, {1, count}, {result.data()}, {result.data()});
    }
    values.push_back(std::move(result));
  }
  return std::move(values.back());
}

}  // namespace thimble::program
