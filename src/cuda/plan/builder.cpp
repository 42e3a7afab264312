#include "cuda/plan/builder.h"

#include "base/arithmetic.h"
#include "cuda/device.h"
#include "cuda/plan/forms.h"

namespace thimble::cuda {
namespace {

std::size_t aligned(std::size_t bytes) { return round_up(bytes, Device::kAlignment); }

Step function_step(const kernels::Unary& unary) {
  return {.function = unary.function, .a = unary.a, .b = unary.b, .scale = unary.scale};
}

}  // namespace

std::size_t Builder::take(std::size_t bytes) {
  live_bytes_ += aligned(bytes);
  const std::size_t offset = placement_.allocate(aligned(bytes));
  require_addressable(placement_.extent());
  return offset;
}

void Builder::give_back(std::size_t offset, std::size_t bytes) {
  live_bytes_ -= aligned(bytes);
  placement_.release(offset, aligned(bytes));
}

void Builder::place(int block) { offsets_[block] = take(storage_.buffers[block].block_bytes); }

void Builder::drop(int block) { give_back(offsets_[block], storage_.buffers[block].block_bytes); }

std::size_t Builder::take_scratch(std::size_t bytes) { return scratch_.emplace_back(take(bytes), bytes).first; }

void Builder::drop_scratch() {
  for (const auto& [offset, bytes] : scratch_) give_back(offset, bytes);
  scratch_.clear();
}

Address Builder::operand(const program::Operand& operand) {
  if (!operand.is_constant()) return {whole(operand.row)};
  return {weights.add({.sources = {{graph().tensor(operand.tensor).constant}}}), Address::Region::weights};
}

Output Builder::output_of(const conv::View& image) const {
  const Stored& each = stored(image.segments[0].first_row);
  return each.output(offsets_[each.block]);
}

std::vector<Part> Builder::parts_of(const conv::View& view) const {
  std::vector<Part> parts;
  conv::for_each_segment(view, 0, view.channels, [&](const conv::Segment& segment, int first_channel) {
    const Stored& each = stored(segment.first_row);
    const int row = segment.first_row - program_.buffers.holding(segment.first_row).first_row;
    parts.push_back(each.part(segment, row, offsets_[each.block]));
    parts.back().first_channel = first_channel;
  });
  return parts;
}

View Builder::view_of(std::span<const Part> parts, const conv::View& extents) {
  return {parts[0], tables.add(parts.subspan(1)), static_cast<int>(parts.size()), extents.height, extents.width};
}

Step Builder::step_of(const program::Elementwise& step) {
  using Kind = Step::Kind;
  if (const auto* apply = std::get_if<program::Apply>(&step)) return function_step(apply->function);
  if (const auto* apply = std::get_if<program::ApplyGeneral>(&step)) return step_for(apply->function).value();
  if (const auto* look_up = std::get_if<program::LookUp>(&step)) {
    Step result = function_step(look_up->levels);
    result.table = tables.add<float>(program::tabulate(*look_up, host_.kernels()));
    return result;
  }
  if (const auto* with = std::get_if<program::WithConstants>(&step)) {
    const bool is_one = with->constants.size() == 1;
    return {.kind = is_one ? Kind::with_constant : Kind::with_constants,
            .operation = with->operation,
            .is_reversed = with->is_reversed,
            .a = with->constants[0],
            .table = is_one ? 0 : tables.add_octets(with->constants)};
  }
  const auto& with = std::get<program::WithImage>(step);
  return {.kind = with.image.channels == 1 ? Kind::with_plane : Kind::with_image,
          .operation = with.operation,
          .is_reversed = with.is_reversed,
          .image = view_of(with.image)};
}

Target Builder::target(const Output& output, const conv::View& extents, std::span<const program::Elementwise> steps) {
  std::vector<Step> table;
  for (const program::Elementwise& step : steps) table.push_back(step_of(step));
  return {output,
          extents.batch,
          extents.height,
          extents.width,
          divide_up(output.channels, kOctet),
          tables.add<Step>(table),
          static_cast<int>(table.size())};
}

}  // namespace thimble::cuda
