// Which stages the GPU has kernels for. cuda/detect/stage_launches.cpp launches just these.
#include <algorithm>
#include <string>
#include <string_view>

#include "base/error.h"
#include "engine/cuda_plugin.h"
#include "plan/dataflow.h"

namespace thimble::engine {
namespace {

template <class... Kinds>
bool is_one_of(const program::Stage& stage) {
  return (std::holds_alternative<Kinds>(stage.operation) || ...);
}

bool has_kernels(const program::Stage& stage) {
  using namespace program;
  if (!is_one_of<FromPicture, Conv, Pool, Copy, Pad, Resample>(stage)) return is_one_of<Head>(stage);
  return std::ranges::none_of(*stage.epilogue(),
                              [](const Elementwise& step) { return std::holds_alternative<ApplyGeneral>(step); });
}

bool decodes(const vision::ExtraFields& fields) {
  return fields.count == 0 || fields.kind == vision::ExtraFields::Kind::key_points;
}

// Lowering adds these to serve another stage. They are none of the model's own nodes, so a refusal does not list them.
bool is_glue(const program::Stage& stage) {
  using namespace program;
  return is_one_of<ToWhole, FromWhole, Constant, FindRange, FindMoments>(stage);
}

}  // namespace

void require_cuda_support(const program::Program& program) {
  const plan::Dataflow flow(program);
  // A MatMul or an elementwise node can take a whole tensor as an image of one row, but the GPU stores none.
  std::vector<bool> is_whole(program.buffers.size());
  const auto reads_whole = [&](const plan::Read& read) { return is_whole[program.buffers.index_of(read.first_row)]; };

  std::vector<std::string_view> listed;
  std::string missing;
  const program::Stage* glue = nullptr;
  for (std::size_t index = 0; index < program.stages.size(); ++index) {
    const program::Stage& stage = program.stages[index];
    if (const auto* head = std::get_if<program::Head>(&stage.operation); head && !decodes(head->extras.fields))
      fail("the GPU does not decode masks or rotated boxes; use --device cpu");
    if (has_kernels(stage) && std::ranges::none_of(flow.stages[index].reads, reads_whole)) continue;
    if (const auto* to = std::get_if<program::ToWhole>(&stage.operation)) {
      is_whole[program.buffers.index_of(to->output_row)] = true;
    }
    if (is_glue(stage)) {
      if (glue == nullptr) glue = &stage;
    } else if (std::ranges::count(listed, stage.operators) == 0) {
      listed.push_back(stage.operators);
      missing += format("\n  {}, first at \"{}\"", stage.operators, stage.name);
    }
  }
  if (!missing.empty()) fail("the model has operators that do not run on the GPU; use --device cpu{}", missing);
  if (!program.outputs.empty()) fail("the GPU runs only heads that thimble recognises by itself; use --device cpu");
  // Glue that serves no other stage is there because an image is reshaped.
  if (glue != nullptr) fail("the Reshape of \"{}\" does not run on the GPU; use --device cpu", glue->name);
}

}  // namespace thimble::engine
