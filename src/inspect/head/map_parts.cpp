#include "inspect/head/map_parts.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "inspect/head/graph_facts.h"
#include "inspect/output_layout.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::Shape;
using graph::TensorId;

constexpr int kMostMapFields = 8192;
constexpr int kMostLevels = 8;
constexpr std::int64_t kMostPerCell = 16;

struct Source {
  TensorId map = graph::kNone;  // kNone if the element comes from no map.
  int channel = 0;
  std::int64_t cell = 0;  // Counting on through the batch.
  Activation activation = Activation::none;
};

class PartFinder {
 public:
  PartFinder(ElementFinder& finder, std::size_t output)
      : finder_(finder), graph_(finder.graph()), output_(output), tensor_(graph_.outputs[output].tensor) {}

  std::optional<std::vector<MapPart>> find() {
    const graph::Tensor& tensor = graph_.tensor(tensor_);
    if (tensor.shape_is_bound || tensor.type != DataType::float32 || tensor.shape.element_count() == 0)
      return std::nullopt;
    const Source first = source_of(0);
    if (first.map == graph::kNone) return std::nullopt;
    table_ = find_table(first);
    const std::int64_t rows = table_.rows_in(tensor.shape) / shape_of(first)[0];
    for (std::int64_t row = 0, levels = 0; row < rows; ++levels) {
      const std::int64_t end = end_of_level(row, rows);
      if (table_.width > kMostMapFields || levels == kMostLevels || !add_level(row, end)) return std::nullopt;
      row = end;
    }
    return std::move(parts_);
  }

 private:
  const Shape& shape_of(const Source& source) const { return graph_.tensor(source.map).shape; }
  std::int64_t cells_of(const Source& source) const { return shape_of(source)[2] * shape_of(source)[3]; }
  Source source_at(std::int64_t row, int field) { return source_of(table_.index(row, field)); }

  Source source_of(std::int64_t index) {
    Element element{tensor_, index};
    Activation activation = Activation::none;
    const graph::Node* node = nullptr;
    while ((node = finder_.producer(element.tensor)) != nullptr) {
      const graph::Node* before = finder_.producer(node->input(0));
      if (node->op == "FakeQuantize" && before != nullptr && before->op == "Conv") break;
      if (const std::optional<Element> earlier = finder_.source(element)) {
        element = *earlier;
      } else if (activation == Activation::none && (node->op == "Sigmoid" || node->op == "Softmax")) {
        activation = node->op == "Sigmoid" ? Activation::sigmoid : Activation::softmax;
        element.tensor = node->input(0);
      } else {
        break;
      }
    }
    const graph::Tensor& map = graph_.tensor(element.tensor);
    if (node == nullptr || map.shape.rank() != 4 || map.shape_is_bound || map.type != DataType::float32) return {};
    const Position at = position_of(element.index, map.shape);
    return {element.tensor, checked_cast<int>(at[1]), (at[0] * map.shape[2] + at[2]) * map.shape[3] + at[3],
            activation};
  }

  // The fields are the last axis along which the cell stays the same.
  Fields find_table(const Source& first) {
    const Shape& shape = graph_.tensor(tensor_).shape;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      const Fields table = Fields::along(graph_, tensor_, axis);
      const Source last = source_of(table.index(0, table.width - 1));
      if (table.width > 1 && last.map != graph::kNone && last.cell == 0 && cells_of(last) == cells_of(first))
        return table;
    }
    return Fields::single(tensor_);
  }

  std::int64_t end_of_level(std::int64_t row, std::int64_t end) {
    const TensorId map = source_at(row, 0).map;
    while (row + 1 < end) {
      const std::int64_t middle = (row + end) / 2;
      (source_at(middle, 0).map == map ? row : end) = middle;
    }
    return end;
  }

  bool add_level(std::int64_t begin, std::int64_t end) {
    const Source start = source_at(begin, 0);
    if (start.map == graph::kNone) return false;
    const std::int64_t cells = cells_of(start);
    const std::int64_t per_cell = (end - begin) / cells;
    if (per_cell * cells != end - begin || per_cell > kMostPerCell) return false;
    const bool anchors_are_inner = per_cell > 1 && source_at(begin + 1, 0).cell == 0;
    const auto row_of = [&](std::int64_t cell, std::int64_t anchor) {
      return begin + (anchors_are_inner ? cell * per_cell + anchor : anchor * cells + cell);
    };
    for (int field = 0; field < table_.width; ++field) {
      const Source source = source_at(begin, field);
      if (source.map == graph::kNone || source.cell != 0 || cells_of(source) != cells) return false;
      MapPart* last = field > 0 ? &parts_.back() : nullptr;
      if (last != nullptr && last->range.map == source.map && last->activation == source.activation &&
          last->range.first_channel + last->count == source.channel) {
        ++last->count;
        continue;
      }
      const int step = per_cell > 1 ? source_at(row_of(0, 1), field).channel - source.channel : 0;
      for (const std::int64_t cell : {cells * 5 / 13, cells - 1}) {
        const Source sample = source_at(row_of(cell, per_cell - 1), field);
        if (sample.map != source.map || sample.cell != cell || sample.channel != source.channel + (per_cell - 1) * step)
          return false;
      }
      parts_.push_back({{source.map, source.channel, step},
                        1,
                        static_cast<int>(per_cell),
                        source.activation,
                        output_,
                        field,
                        table_.width});
    }
    return std::ranges::all_of(parts_, [&](const MapPart& part) {
      const LogitRange& range = part.range;
      return (part.per_cell == 1 || range.anchor_step >= part.count) &&
             range.first_channel + (part.per_cell - 1) * range.anchor_step + part.count <=
                 graph_.tensor(range.map).shape[1];
    });
  }

  ElementFinder& finder_;
  const Graph& graph_;
  const std::size_t output_;
  const TensorId tensor_;
  Fields table_;
  std::vector<MapPart> parts_;
};

}  // namespace

std::optional<std::vector<MapPart>> find_map_parts(ElementFinder& finder, std::size_t output) {
  return PartFinder(finder, output).find();
}

std::vector<LevelParts> by_level(const Graph& graph, const std::vector<MapPart>& parts) {
  std::vector<LevelParts> levels;
  for (const MapPart& part : parts) {
    const Shape& map = graph.tensor(part.range.map).shape;
    auto level = std::ranges::find_if(
        levels, [&](const LevelParts& each) { return each.height * each.width <= map[2] * map[3]; });
    if (level == levels.end() || level->height != map[2] || level->width != map[3])
      level = levels.insert(level, {map[2], map[3]});
    level->parts.push_back(part);
  }
  return levels;
}

int stride_of(const Graph& graph, const LevelParts& level) {
  constexpr int kMostStride = 256;
  const auto [width, height] = picture_size(graph);
  for (int stride = 2; stride <= kMostStride; stride *= 2) {
    const auto fits = [&](int pixels, std::int64_t cells) {
      return cells >= pixels / stride && cells <= divide_up(pixels, stride);
    };
    if (fits(width, level.width) && fits(height, level.height)) return stride;
  }
  return 0;
}

}  // namespace thimble::inspect
