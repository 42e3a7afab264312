#include "plan/dataflow.h"

#include <variant>

namespace thimble::plan {
namespace {

// Has a describe() for each kind of operation, which adds what is particular to it.
class FootprintMaker {
 public:
  static Footprint of(const program::Stage& stage) {
    FootprintMaker maker;
    if (const conv::View* output = stage.output()) {
      maker.go_by_rows_of(*output);
      maker.write(output->segments[0].first_row);
    }
    std::visit([&](const auto& operation) { maker.describe(operation); }, stage.operation);
    if (const program::Epilogue* epilogue = stage.epilogue()) {
      for (const program::Elementwise& step : *epilogue) {
        if (const auto* with = std::get_if<program::WithImage>(&step)) maker.read(with->image);
      }
    }
    return std::move(maker.footprint_);
  }

 private:
  void describe(const conv::Problem& window) { read(window.input, window.y, window.filters.height); }

  void describe(const program::Copy& copy) { read(copy.input); }

  // A reflection reads backwards, but reads must not move back. So it is declared as a window that is tall enough to
  // hold the mirrored row wherever it is: 2 * top rows further down at the top, and likewise further up at the bottom.
  void describe(const program::Pad& pad) {
    const bool reflects = pad.border == program::Border::reflect;
    const int bottom = pad.output.height - pad.input.height - pad.top;
    const int above = reflects ? 2 * bottom : 0;
    const int below = reflects ? 2 * pad.top : 0;
    read(pad.input, {.pad = pad.top + above}, above + 1 + below);
  }

  void describe(const program::Resample& resample) { read_listed(resample.input, resample.rows); }

  void describe(const program::DepthToSpace& spread) { read_listed(spread.input, spread.rows); }

  void describe(const program::PickChannels& pick) { read(pick.input); }

  void describe(const program::FindRange& find) {
    go_by_rows_of(find.input);
    read(find.input);
    write(find.range_row);
  }

  void describe(const program::QuantizeToRange& quantize) {
    read(quantize.input);
    read_all_of(quantize.range_row);
  }

  void describe(const program::Softmax& softmax) { read(softmax.input); }

  void describe(const program::FindMoments& find) {
    go_by_rows_of(find.input);
    read(find.input);
    write(find.moments_row);
  }

  void describe(const program::NormaliseByMoments& normalise) {
    read(normalise.input);
    read_all_of(normalise.moments_row);
  }

  void describe(const program::FromPicture& /*picture*/) {}

  void describe(const program::FromWhole& from) { read_all_of(from.input_row); }

  void describe(const program::ToWhole& to) {
    go_by_rows_of(to.input);
    read(to.input);
    write(to.output_row);
  }

  void describe(const program::ToSink& to) {
    footprint_.height = to.input.height;
    read(to.input);
  }

  // Boxes are found only in the first image of a batch.
  void describe(const program::Head& head) {
    footprint_.height = head.cells().height;
    for (const program::HeadBranch& branch : head.branches) read(branch.input);
    if (!head.writes_tensor()) return;
    footprint_.batch = head.cells().batch;
    write(head.output_row);
  }

  void describe(const program::Node& node) {
    for (const program::Operand& input : node.inputs) {
      if (input.row >= 0) read_all_of(input.row);
    }
    for (const program::Condition& condition : node.conditions) read_all_of(condition.row);
    for (const program::Operand& output : node.outputs) {
      if (output.row >= 0) write(output.row);
    }
  }

  void describe(const program::Constant& constant) { write(constant.output_row); }

  void go_by_rows_of(const conv::View& view) {
    footprint_.batch = view.batch;
    footprint_.height = view.height;
  }

  void read(const conv::View& view, conv::Axis axis = {}, int taps = 1) {
    for (const conv::Segment& segment : view.segments) {
      // One image that is broadcast over a batch is read from its top again for each.
      const bool starts_over = view.batch > 1 && segment.image_rows == 0;
      footprint_.reads.push_back({.first_row = segment.first_row,
                                  .image_rows = segment.image_rows,
                                  .row_step = segment.row_step,
                                  .shift_y = segment.shift_y,
                                  .height = view.height,
                                  .stride = axis.stride,
                                  .pad = axis.pad,
                                  .reach = (taps - 1) * axis.dilation + 1,
                                  .needs_all = starts_over});
    }
  }

  void read_listed(const conv::View& view, const std::vector<kernels::Between>& rows) {
    THIMBLE_CHECK(std::ssize(rows) == footprint_.height);
    read(view);
    for (Read& each : footprint_.reads) each.sources = rows.data();
  }

  void read_all_of(int row) { footprint_.reads.push_back({.first_row = row, .needs_all = true}); }
  void write(int row) { footprint_.writes.push_back(row); }

  Footprint footprint_;
};

}  // namespace

Dataflow::Dataflow(const program::Program& program) : buffers(program.buffers) {
  stages.reserve(program.stages.size());
  for (const program::Stage& stage : program.stages) stages.push_back(FootprintMaker::of(stage));
}

void Dataflow::add_scratch(std::size_t stage, std::size_t bytes) {
  Footprint& footprint = stages[stage];
  THIMBLE_CHECK(footprint.scratch_row < 0);
  footprint.scratch_row = footprint.writes.emplace_back(buffers.add({.row_bytes = bytes}));
}

std::size_t Dataflow::traffic_per_row(std::size_t stage) const {
  std::size_t bytes = 0;
  for (const int row : stages[stage].writes) {
    const program::Buffer& buffer = buffers.holding(row);
    if (buffer.rows == stages[stage].rows()) bytes += buffer.row_bytes;
  }
  for (const Read& read : stages[stage].reads) {
    if (read.needs_all) continue;
    bytes += buffers.holding(read.first_row).row_bytes * read.stride * read.row_step >> read.shift_y;
  }
  return std::max<std::size_t>(bytes, 1);
}

}  // namespace thimble::plan
