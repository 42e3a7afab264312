// The public classes: they check what the caller gives, and hand it to a method's plan.
#include <cstdint>
#include <optional>
#include <string>

#include "base/arithmetic.h"
#include "base/system_limits.h"
#include "convlib/method.h"
#include "thimble/conv.h"

namespace thimble {
namespace {

using convlib::Geometry;
using convlib::kWorkspaceAlignment;
using convlib::Plan;

int thread_count(int asked) {
  if (asked < 0 || asked > ThreadPool::kMaxThreads) {
    fail("the number of threads must be from 0 to {}, not {}", ThreadPool::kMaxThreads, asked);
  }
  return asked > 0 ? asked : std::min(default_thread_count(), ThreadPool::kMaxThreads);
}

std::string describe(const ConvShape& shape) {
  return format("a {} x {} kernel with strides of {} and {} on a {} x {} x {} input", shape.kernel_height,
                shape.kernel_width, shape.stride_y, shape.stride_x, shape.height, shape.width, shape.channels);
}

std::unique_ptr<Plan> make_plan(const convlib::Method& method, const ConvShape& shape, int threads) {
  std::unique_ptr<Plan> plan = method.plan(Geometry(shape), threads);
  if (!plan) fail("the algorithm {} does not support {}", method.name, describe(shape));
  return plan;
}

// The caller's workspace may start anywhere.
std::size_t workspace_with_slack(const Plan& plan) {
  const std::size_t bytes = plan.workspace_bytes();
  return bytes == 0 ? 0 : checked_add(bytes, kWorkspaceAlignment - 1);
}

void check_size(const char* what, std::size_t given, std::size_t wanted) {
  if (given != wanted) fail("the convolution needs {} floats of {}, but was given {}", wanted, what, given);
}

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  const auto start = [](std::span<const std::byte> bytes) { return reinterpret_cast<std::uintptr_t>(bytes.data()); };
  return !a.empty() && !b.empty() && start(a) < start(b) + b.size() && start(b) < start(a) + a.size();
}

}  // namespace

std::string_view ConvAlgorithm::name() const { return method_->name; }

bool ConvAlgorithm::supports(const ConvShape& shape) const { return method_->plan(Geometry(shape), 1) != nullptr; }

std::size_t ConvAlgorithm::workspace_bytes(const ConvShape& shape, int threads) const {
  return workspace_with_slack(*make_plan(*method_, shape, thread_count(threads)));
}

std::size_t ConvAlgorithm::weight_bytes(const ConvShape& shape) const {
  return make_plan(*method_, shape, 1)->weight_bytes();
}

ConvAlgorithm ConvAlgorithm::fastest(std::span<const ConvAlgorithm> among, const ConvShape& shape,
                                     std::size_t workspace_limit_bytes, int threads) {
  const Geometry geometry(shape);
  threads = thread_count(threads);
  std::optional<ConvAlgorithm> best;
  double best_ns = 0;
  std::optional<std::size_t> least_bytes;
  for (const ConvAlgorithm algorithm : among) {
    const std::unique_ptr<Plan> plan = algorithm.method_->plan(geometry, threads);
    if (!plan) continue;
    const std::size_t bytes = workspace_with_slack(*plan);
    least_bytes = std::min(bytes, least_bytes.value_or(bytes));
    if (bytes > workspace_limit_bytes || (best && plan->cost_ns() >= best_ns)) continue;
    best = algorithm;
    best_ns = plan->cost_ns();
  }
  if (best) return *best;
  if (!least_bytes) fail("none of the {} algorithms given supports {}", among.size(), describe(shape));
  throw BudgetError(format("none of the algorithms given fits a workspace of {} bytes: the least is {}",
                           workspace_limit_bytes, *least_bytes),
                    *least_bytes);
}

ConvAlgorithm ConvAlgorithm::named(std::span<const ConvAlgorithm> among, std::string_view name) {
  std::string names;
  for (const ConvAlgorithm algorithm : among) {
    if (algorithm.name() == name) return algorithm;
    names += format("{}{}", names.empty() ? "" : ", ", algorithm.name());
  }
  fail("there is no algorithm \"{}\" among: {}", name, names);
}

std::vector<ConvAlgorithm> conv_algorithms() {
  return {ConvAlgorithm(convlib::kDirect), ConvAlgorithm(convlib::kMec), ConvAlgorithm(convlib::kWinograd2),
          ConvAlgorithm(convlib::kWinograd4), ConvAlgorithm(convlib::kPlain)};
}

struct Convolution::State {
  State(const convlib::Method& method, const ConvShape& given, int threads)
      : shape(given), plan(make_plan(method, given, threads)), pool(threads) {}

  ConvShape shape;
  std::unique_ptr<Plan> plan;
  ThreadPool pool;
};

Convolution::Convolution(ConvAlgorithm algorithm, const ConvShape& shape, std::span<const float> weights,
                         std::span<const float> bias, int threads) {
  check_size("weights", weights.size(), shape.weight_floats());
  if (!bias.empty()) check_size("bias", bias.size(), shape.filters);
  state_ = std::make_unique<State>(*algorithm.method_, shape, thread_count(threads));
  state_->plan->prepare(weights.data(), bias);
}

Convolution::Convolution(Convolution&&) noexcept = default;
Convolution& Convolution::operator=(Convolution&&) noexcept = default;
Convolution::~Convolution() = default;

std::size_t Convolution::workspace_bytes() const { return workspace_with_slack(*state_->plan); }

void Convolution::run(std::span<const float> input, std::span<float> output, std::span<std::byte> workspace) {
  check_size("input", input.size(), state_->shape.input_floats());
  check_size("output", output.size(), state_->shape.output_floats());
  const std::size_t needed = workspace_bytes();
  if (workspace.size() < needed) {
    fail("the convolution needs a workspace of {} bytes, but was given {}", needed, workspace.size());
  }
  workspace = workspace.first(needed);
  if (overlap(as_bytes(input), as_bytes(output)) || overlap(as_bytes(input), workspace) ||
      overlap(as_bytes(output), workspace)) {
    fail("a convolution's input, output and workspace must not overlap");
  }
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(workspace.data()) % kWorkspaceAlignment;
  state_->plan->run({input.data(), output.data(), needed > 0 ? workspace.data() + skipped : nullptr, state_->pool});
}

}  // namespace thimble
