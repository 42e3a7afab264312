// The engine's own algorithms on whole tensors: one band, and a row table that points into the caller's memory.
#include <vector>

#include "base/arithmetic.h"
#include "conv/algorithm.h"
#include "convlib/method.h"
#include "convlib/packed_filters.h"

namespace thimble::convlib {
namespace {

using conv::Layout;

conv::Problem problem_of(const Geometry& g) {
  return {.input = conv::View::whole(0, g.batch, g.height, g.width, g.channels),
          .output = conv::View::whole(g.batch * g.height, g.batch, g.out_height, g.out_width, g.filters),
          .filters = filters_of(g),
          .y = {.stride = g.stride_y, .pad = g.pad_top},
          .x = {.stride = g.stride_x, .pad = g.pad_left}};
}

class EnginePlan final : public Plan {
 public:
  EnginePlan(const Geometry& geometry, int threads, Layout layout)
      : geometry_(geometry),
        problem_(problem_of(geometry)),
        algorithm_(layout == Layout::panels ? conv::make_direct(problem_, kernels::default_set())
                                            : conv::make_winograd(problem_, layout, kernels::default_set())),
        thread_bytes_(round_up(algorithm_->workspace_bytes(), kWorkspaceAlignment)),
        scratch_bytes_(thread_bytes_ * threads) {}

  std::size_t workspace_bytes() const override { return keeps_scratch() ? 0 : scratch_bytes_; }
  std::size_t weight_bytes() const override { return packed_bytes(geometry_, algorithm_->layout()); }
  double cost_ns() const override {
    const conv::Cost cost = algorithm_->cost();
    return cost.per_row * problem_.output.rows() + cost.per_band;
  }

  void prepare(const float* weights, std::span<const float> bias) override {
    filters_ = PackedFilters(geometry_, algorithm_->layout(), weights, bias);
    table_.resize(static_cast<std::size_t>(problem_.input.rows()) + problem_.output.rows());
    if (keeps_scratch() && scratch_bytes_ > 0) scratch_ = Pages(scratch_bytes_);
  }

  void run(const Call& call) override {
    // A row table has one type of pointer. The input's rows are only read.
    point_at(problem_.input, const_cast<float*>(call.input));
    point_at(problem_.output, call.output);
    const auto leave = [](const conv::Patch&) {};
    algorithm_->run({0, problem_.output.rows()},
                    {table_.data(), filters_.weights.as<float>(), filters_.bias.data(), leave},
                    {call.pool, keeps_scratch() ? scratch_.data() : call.workspace, thread_bytes_});
  }

 private:
  // The direct algorithm's scratch is only a short table of pointers. Keeping it here means that any limit can be met.
  bool keeps_scratch() const { return algorithm_->layout() == Layout::panels; }

  void point_at(const conv::View& view, float* data) {
    const std::size_t row_floats = static_cast<std::size_t>(view.width) * view.channels;
    for (int row = 0; row < view.rows(); ++row) {
      table_[view.segments[0].first_row + row] = reinterpret_cast<std::byte*>(data + row * row_floats);
    }
  }

  const Geometry geometry_;
  const conv::Problem problem_;
  const std::unique_ptr<conv::Algorithm> algorithm_;
  const std::size_t thread_bytes_;
  const std::size_t scratch_bytes_;
  PackedFilters filters_;
  std::vector<std::byte*> table_;
  Pages scratch_;
};

std::unique_ptr<Plan> plan_direct(const Geometry& geometry, int threads) {
  return std::make_unique<EnginePlan>(geometry, threads, Layout::panels);
}

template <Layout kLayout>
std::unique_ptr<Plan> plan_winograd(const Geometry& g, int threads) {
  if (g.kernel_height != 3 || g.kernel_width != 3 || g.stride_y != 1 || g.stride_x != 1) return nullptr;
  return std::make_unique<EnginePlan>(g, threads, kLayout);
}

}  // namespace

constinit const Method kDirect{"direct", plan_direct};
constinit const Method kWinograd2{"winograd2", plan_winograd<Layout::winograd2>};
constinit const Method kWinograd4{"winograd4", plan_winograd<Layout::winograd4>};

}  // namespace thimble::convlib
