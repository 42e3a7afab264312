#include "ops/registry.h"

#include <algorithm>

#include "ops/families/families.h"

namespace thimble::ops {
namespace {

constexpr std::uint16_t kMany = UINT16_MAX;

struct Signature {
  char name[26];
  std::uint16_t least_inputs;
  std::uint16_t most_inputs;
  std::uint16_t most_outputs;

  constexpr std::string_view view() const { return name; }
};

constexpr Signature kSignatures[] = {
#define THIMBLE_SIGNATURE(name, family, ...) {#name, __VA_ARGS__},
    THIMBLE_OPERATORS(THIMBLE_SIGNATURE)
#undef THIMBLE_SIGNATURE
};
static_assert(std::ranges::is_sorted(kSignatures, {}, &Signature::view));

}  // namespace

std::optional<Op> find_op(std::string_view name) {
  const Signature* found = std::ranges::lower_bound(kSignatures, name, {}, &Signature::view);
  if (found == std::end(kSignatures) || found->view() != name) return std::nullopt;
  return static_cast<Op>(found - kSignatures);
}

Op checked_op(const graph::Node& node) {
  const std::optional<Op> op = find_op(node.op);
  if (!op) fail("this operator is not implemented");
  const Signature& signature = kSignatures[static_cast<std::size_t>(*op)];
  for (std::size_t index = 0; index < signature.least_inputs; ++index) {
    if (node.input(index) == graph::kNone) fail("input {} is missing", index);
  }
  if (node.inputs.size() > signature.most_inputs) {
    fail("it has {} inputs, and can take {}", node.inputs.size(), signature.most_inputs);
  }
  if (node.outputs.empty() || node.outputs[0] == graph::kNone) fail("its first output is missing");
  for (std::size_t index = signature.most_outputs; index < node.outputs.size(); ++index) {
    if (node.outputs[index] != graph::kNone) fail("output {} is not implemented", index);
  }
  return *op;
}

Definition definition_of(Op op) {
#define THIMBLE_DEFINITION(name, family, ...) \
  if (op == Op::name) return define_##family(op);
  THIMBLE_OPERATORS(THIMBLE_DEFINITION)
#undef THIMBLE_DEFINITION
  return {};
}

void fail_at(const graph::Node& node, const Error& error) {
  if (node.name.empty()) fail("a {} node: {}", node.op, error.what());
  fail("node \"{}\" ({}): {}", node.name, node.op, error.what());
}

}  // namespace thimble::ops
