#include "model/narrow_constant.h"

#include <algorithm>
#include <cstring>

#include "base/float16.h"
#include "conv/element.h"
#include "conv/narrow_weights.h"

namespace thimble::model {
namespace {

using conv::Encoding;
using kernels::PanelNumbers;

// What a constant gives of a block.
enum class Part : std::uint8_t { floats, values, scales, zero_points };

class NarrowConstant final : public graph::Constant {
 public:
  NarrowConstant(std::shared_ptr<const InputFile> file, const StoredBlock& block, Part part)
      : file_(std::move(file)), block_(block), part_(part) {}

  std::size_t size_bytes() const override { return filters().outputs * count_each() * value_bytes(); }
  bool reads_in_parts() const override { return !block_.spec.transposed; }
  std::size_t read_scratch_bytes() const override { return panels().panel_bytes(); }

  std::optional<graph::StoredForm> stored_form() const override {
    if (part_ != Part::floats) return std::nullopt;
    const auto part = [&](Part which) { return std::make_shared<NarrowConstant>(file_, block_, which); };
    if (!conv::is_8_bit(encoding())) {
      return graph::StoredForm{encoding() == Encoding::float16 ? DataType::float16 : conv::kBfloat16,
                               part(Part::values)};
    }
    return graph::StoredForm{DataType::int8, part(Part::values), part(Part::scales),
                             encoding() == Encoding::offset_int8 ? part(Part::zero_points) : nullptr,
                             block_.spec.transposed ? 1 : static_cast<std::int64_t>(count_each())};
  }

  void read(std::size_t offset_bytes, std::span<std::byte> out) const override {
    THIMBLE_CHECK(offset_bytes <= size_bytes() && out.size() <= size_bytes() - offset_bytes);
    if (out.empty()) return;
    const conv::NarrowPanels layout = panels();
    const std::size_t first = offset_bytes / value_bytes();
    const std::size_t end = first + out.size() / value_bytes();
    const bool is_transposed = block_.spec.transposed;
    // Of each panel, only the numbers are read if only they are wanted.
    const std::size_t skipped = is_of_weights() ? 0 : layout.numbers_at();
    std::vector<std::byte> panel(is_of_weights() ? layout.panel_bytes() : sizeof(PanelNumbers));
    std::optional<std::size_t> held;

    const auto end_output = static_cast<int>(is_transposed ? filters().outputs : (end - 1) / count_each() + 1);
    for (auto output = static_cast<int>(is_transposed ? 0 : first / count_each()); output < end_output; ++output) {
      if (held != layout.panel_of(output))
        file_->read(block_.offset + held.emplace(layout.panel_of(output)) + skipped, panel);
      PanelNumbers numbers{};
      if (conv::is_8_bit(encoding())) std::memcpy(&numbers, &panel[layout.numbers_at() - skipped], sizeof numbers);
      const int lane = layout.lane_of(output);
      for (std::size_t i = 0; i < count_each(); ++i) {
        const std::size_t index = is_transposed ? i * filters().outputs + output : output * count_each() + i;
        if (index < first || index >= end) continue;
        const std::size_t at =
            layout.weight_at(lane, static_cast<int>(i / filters().taps()), static_cast<int>(i % filters().taps()));
        write_value(is_of_weights() ? &panel[at] : nullptr, numbers.scales[lane],
                    static_cast<std::int8_t>(numbers.zero_points[lane]), &out[(index - first) * value_bytes()]);
      }
    }
  }

 private:
  const conv::Filters& filters() const { return block_.spec.filters; }
  Encoding encoding() const { return block_.spec.encoding; }
  conv::NarrowPanels panels() const { return {filters(), encoding()}; }
  bool is_of_weights() const { return part_ == Part::floats || part_ == Part::values; }
  std::size_t count_each() const { return is_of_weights() ? filters().floats_each() : 1; }
  std::size_t value_bytes() const {
    return part_ == Part::floats || part_ == Part::scales ? sizeof(float) : conv::weight_bytes(encoding());
  }

  void write_value(const std::byte* weight, float scale, std::int8_t zero_point, std::byte* out) const {
    const float real = part_ == Part::floats ? real_value(weight, scale, zero_point) : scale;
    const void* from = part_ == Part::values ? static_cast<const void*>(weight) : &real;
    std::memcpy(out, part_ == Part::zero_points ? &zero_point : from, value_bytes());
  }

  float real_value(const std::byte* weight, float scale, int zero_point) const {
    if (conv::is_8_bit(encoding())) return static_cast<float>(static_cast<std::int8_t>(*weight) - zero_point) * scale;
    std::uint16_t bits = 0;
    std::memcpy(&bits, weight, sizeof bits);
    return encoding() == Encoding::float16 ? float16_to_float(bits) : bfloat16_to_float(bits);
  }

  std::shared_ptr<const InputFile> file_;
  StoredBlock block_;
  Part part_;
};

}  // namespace

graph::ConstantPtr make_narrow_constant(std::shared_ptr<const InputFile> file, const StoredBlock& block) {
  return std::make_shared<NarrowConstant>(std::move(file), block, Part::floats);
}

}  // namespace thimble::model
