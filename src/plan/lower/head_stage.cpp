#include "plan/lower/head_stage.h"

#include <cmath>
#include <limits>

#include "conv/panels.h"
#include "plan/lower/head_decoder.h"

namespace thimble::plan {
namespace {

using kernels::kPanel;

// A little below the logit of `threshold`, so that no rounding in the sigmoid can lose a box.
float least_logit(float threshold) {
  if (!(threshold > 0)) return -std::numeric_limits<float>::infinity();
  const float probability = std::min(threshold, 0.99F);
  return std::log(probability / (1 - probability)) - 0.01F;
}

class HeadStage final : public ops::Stage {
 public:
  HeadStage(const DenseHead& head, const HeadLevel& level, std::vector<HeadBranch> branches, HeadPlace place,
            const kernels::KernelSet& kernels);

  void run(conv::Rows rows, const ops::Context& context) const override {
    const int cells = rows.count() * grid().width;
    const int tile = kernels_.tile_pixels;
    const auto run_tiles = [&](int begin, int end, std::byte* memory) {
      conv::Carver carver(memory);
      const Workspace workspace = carve(carver);
      const conv::Cursor start = conv::cursor_at(grid(), rows.begin, begin * tile);
      const int count = std::min(end * tile, cells) - begin * tile;
      writes.empty() ? find_boxes(start, count, context, workspace) : write_tensor(start, count, context, workspace);
    };
    context.workers.share(divide_up(cells, tile), variants[0].cost.per_row * rows.count(), run_tiles,
                          kMostHeadCells / tile);
  }

  HeadFormula formula() const { return decoder_.formula(branches_); }

 private:
  struct Workspace {
    std::array<float*, 3> logits;
    const float** inputs;
    float* gate_weights;
  };

  const conv::View& grid() const { return branches_[0].input; }
  int channels_of(std::size_t branch) const { return branches_[branch].weights.filters.outputs; }
  Workspace carve(conv::Carver& carver) const;
  kernels::Panels panels_of(std::size_t branch, const ops::Context& context) const;
  kernels::Panels gate_panels(const ops::Context& context, const Workspace& workspace) const;
  void project(std::size_t branch, const kernels::Panels& panels, std::span<const conv::Cursor> at,
               const ops::Context& context, const Workspace& workspace) const;
  Cells project_all(std::span<const conv::Cursor> at, const ops::Context& context, const Workspace& workspace) const;
  conv::Cursor list_cells(conv::Cursor at, int count, conv::Cursor* cells) const;
  void find_boxes(conv::Cursor at, int count, const ops::Context& context, const Workspace& workspace) const;
  void write_tensor(conv::Cursor at, int count, const ops::Context& context, const Workspace& workspace) const;

  const std::vector<HeadBranch> branches_;
  const HeadDecoder decoder_;
  const kernels::KernelSet& kernels_;
  std::vector<std::vector<int>> run_lengths_;  // For each branch.
  // The last branch bounds the score. If only some of its channels do, these are they.
  std::vector<int> gate_channels_;
  std::vector<float> gate_bias_;
};

HeadStage::HeadStage(const DenseHead& head, const HeadLevel& level, std::vector<HeadBranch> branches, HeadPlace place,
                     const kernels::KernelSet& kernels)
    : branches_(std::move(branches)), decoder_(head, level, branches_[0].input, place, kernels), kernels_(kernels) {
  const bool as_tensor = place.output_row >= 0;
  batch = as_tensor ? grid().batch : 1;
  height = grid().height;
  if (as_tensor) writes = {place.output_row};
  if (!as_tensor && level.anchors.size() <= kPanel) {
    for (std::size_t anchor = 0; anchor < level.anchors.size(); ++anchor) {
      gate_channels_.push_back(static_cast<int>(anchor) * (5 + head.classes) + 4);
      gate_bias_.push_back(branches_[0].bias[gate_channels_.back()]);
    }
    gate_bias_.resize(kPanel);
  }

  ops::Variant variant{.algorithm = as_tensor ? "head" : "gated head"};
  for (const HeadBranch& branch : branches_) {
    read(branch.input);
    variant.weights.push_back(branch.weights);
    std::vector<int>& lengths = run_lengths_.emplace_back();
    for (const conv::Segment& segment : branch.input.segments) lengths.push_back(segment.channels);
    if (!as_tensor && &branch != &branches_.back()) continue;
    const int channels =
        gate_channels_.empty() ? branch.weights.filters.outputs : static_cast<int>(gate_channels_.size());
    const double row_products = 1.0 * grid().width * branch.input.channels;
    multiply_adds += row_products * channels * rows();
    variant.cost.per_row += conv::multiply_ns(kernels, row_products * round_up(channels, kPanel)) +
                            conv::vector_ns(kernels, 1.0 * grid().width * round_up(channels, kPanel), 50);
  }
  conv::Carver carver;
  carve(carver);
  variant.workspace_bytes = carver.bytes();
  variants = {std::move(variant)};
}

HeadStage::Workspace HeadStage::carve(conv::Carver& carver) const {
  Workspace workspace{};
  std::size_t most_runs = 0;
  for (std::size_t branch = 0; branch < branches_.size(); ++branch) {
    workspace.logits[branch] = carver.take<float>(std::size_t{kMostHeadCells} * channels_of(branch));
    most_runs = std::max(most_runs, run_lengths_[branch].size());
  }
  workspace.inputs = carver.take<const float*>(most_runs * kMostHeadCells);
  workspace.gate_weights = carver.take<float>(gate_channels_.empty() ? 0 : std::size_t{kPanel} * grid().channels);
  return workspace;
}

kernels::Panels HeadStage::panels_of(std::size_t branch, const ops::Context& context) const {
  return {context.floats(static_cast<int>(branch)), std::ptrdiff_t{kPanel} * branches_[branch].input.channels,
          branches_[branch].bias.data(), channels_of(branch)};
}

kernels::Panels HeadStage::gate_panels(const ops::Context& context, const Workspace& workspace) const {
  const kernels::Panels all = panels_of(branches_.size() - 1, context);
  if (gate_channels_.empty()) return all;
  std::fill_n(workspace.gate_weights, all.stride, 0.0F);
  for (std::size_t lane = 0; lane < gate_channels_.size(); ++lane) {
    const float* from = all.weights + gate_channels_[lane] / kPanel * all.stride + gate_channels_[lane] % kPanel;
    for (std::ptrdiff_t at = 0; at < all.stride; at += kPanel) workspace.gate_weights[at + lane] = from[at];
  }
  return {workspace.gate_weights, all.stride, gate_bias_.data(), static_cast<int>(gate_channels_.size())};
}

// Writes [cell][panels.channels] to the branch's logits.
void HeadStage::project(std::size_t branch, const kernels::Panels& panels, std::span<const conv::Cursor> at,
                        const ops::Context& context, const Workspace& workspace) const {
  const auto count = static_cast<int>(at.size());
  const std::vector<int>& lengths = run_lengths_[branch];
  float* logits = workspace.logits[branch];
  kernels::Tile tiles[kMostHeadCells];
  float* outputs[kMostHeadCells];
  for (int cell = 0; cell < count; ++cell) outputs[cell] = logits + cell * panels.channels;
  int tile_count = 0;
  const float** inputs = workspace.inputs;
  for (int first = 0; first < count; first += kernels_.tile_pixels) {
    const int pixels = std::min(kernels_.tile_pixels, count - first);
    tiles[tile_count++] = {inputs, lengths.data(), static_cast<int>(lengths.size()), pixels, outputs + first};
    for (const conv::Segment& segment : branches_[branch].input.segments) {
      for (int i = 0; i < kernels_.tile_pixels; ++i)
        *inputs++ = segment.pixel(context.table, at[first + std::min(i, pixels - 1)]);
    }
  }
  conv::convolve_channels(kernels_, tiles, tile_count, panels, 0, panels.channels);
  if (const auto& quantize = branches_[branch].quantize) {
    kernels_.unary(*quantize, {count, panels.channels}, {logits, panels.channels}, {logits, panels.channels});
  }
}

Cells HeadStage::project_all(std::span<const conv::Cursor> at, const ops::Context& context,
                             const Workspace& workspace) const {
  for (std::size_t branch = 0; branch < branches_.size(); ++branch)
    project(branch, panels_of(branch, context), at, context, workspace);
  return {at, workspace.logits};
}

// Returns the cell after the last.
conv::Cursor HeadStage::list_cells(conv::Cursor at, int count, conv::Cursor* cells) const {
  return conv::for_each_row_piece(grid(), at, count, [&](conv::Cursor piece, int length, int slot) {
    for (int i = 0; i < length; ++i) cells[slot + i] = {piece.image, piece.y, piece.x + i};
  });
}

void HeadStage::find_boxes(conv::Cursor at, int count, const ops::Context& context, const Workspace& workspace) const {
  const std::size_t gate_branch = branches_.size() - 1;
  const kernels::Panels gate = gate_panels(context, workspace);
  const float least = least_logit(context.streams.boxes->threshold);
  conv::Cursor passed[kMostHeadCells];
  std::size_t passed_count = 0;
  const auto flush = [&] {
    decoder_.send_boxes(project_all({passed, std::exchange(passed_count, 0)}, context, workspace),
                        *context.streams.boxes);
  };
  for (; count > 0; count -= kMostHeadCells) {
    const int length = std::min(count, kMostHeadCells);
    conv::Cursor cells[kMostHeadCells];
    float bounds[kMostHeadCells];
    at = list_cells(at, length, cells);
    project(gate_branch, gate, std::span(cells).first(length), context, workspace);
    kernels_.largest({length, gate.channels}, {workspace.logits[gate_branch], gate.channels}, bounds);
    for (int i = 0; i < length; ++i) {
      if (bounds[i] > least) passed[passed_count++] = cells[i];
      if (passed_count == kMostHeadCells) flush();
    }
  }
  if (passed_count > 0) flush();
}

void HeadStage::write_tensor(conv::Cursor at, int count, const ops::Context& context,
                             const Workspace& workspace) const {
  while (count > 0) {
    const int length = std::min({count, kMostHeadCells, (height - at.y) * grid().width - at.x});
    conv::Cursor cells[kMostHeadCells];
    at = list_cells(at, length, cells);
    decoder_.write_tensor(project_all(std::span(cells).first(length), context, workspace), context.table[writes[0]]);
    count -= length;
  }
}

}  // namespace

std::unique_ptr<ops::Stage> make_head_stage(const DenseHead& head, const HeadLevel& level,
                                            std::vector<HeadBranch> branches, HeadPlace place,
                                            const kernels::KernelSet& kernels) {
  return std::make_unique<HeadStage>(head, level, std::move(branches), place, kernels);
}

std::optional<HeadFormula> head_formula_of(const ops::Stage& stage) {
  const auto* head = dynamic_cast<const HeadStage*>(&stage);
  return head != nullptr ? std::optional(head->formula()) : std::nullopt;
}

}  // namespace thimble::plan
