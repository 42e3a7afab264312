#include "program/narrow.h"

#include <algorithm>

#include "base/function_ref.h"
#include "base/overloaded.h"
#include "conv/multiplier.h"
#include "conv/sliding_window.h"
#include "program/grids.h"
#include "program/narrow_weights.h"

namespace thimble::program {
namespace {

using conv::Element;
using conv::Encoding;
using conv::kHalfElement;

// What a stage asks of a view that it reads.
struct Need {
  enum class Kind : std::uint8_t {
    floats,
    anything,
    window,  // Anything, and it is worth keeping in 16 bits for.
    words,   // Words of `element`, for a dot kernel.
  };

  Kind kind = Kind::floats;
  Element element;
};

using ViewVisitor = FunctionRef<void(conv::View& view, Need need)>;

// A pixel of an odd number of halves has one of padding, which must be finite. Only a picture's three are given that.
bool fits_halves(int channels) { return channels % 2 == 0 || channels == 3; }

class Narrowing {
 public:
  Narrowing(Program& program, bool in_half_precision, const kernels::KernelSet& kernels)
      : program_(program),
        grids_(program, kernels),
        half_(in_half_precision ? std::optional(half_encoding(kernels)) : std::nullopt),
        has_half_arithmetic_(in_half_precision && kernels.half_dot != nullptr),
        images_(program.buffers.size()) {}

  void run() {
    for (Stage& stage : program_.stages) choose_arithmetic(stage);
    for (Stage& stage : program_.stages) note_uses(stage);
    for (const Operand& output : program_.outputs) image_at(output.row).may_narrow = false;
    for (std::size_t index = 0; index < images_.size(); ++index) choose_element(static_cast<int>(index));

    for (std::size_t index = 0; index < program_.stages.size(); ++index) {
      std::vector<Stage> copies = retype(program_.stages[index]);
      program_.stages.insert(program_.stages.begin() + static_cast<std::ptrdiff_t>(index),
                             std::make_move_iterator(copies.begin()), std::make_move_iterator(copies.end()));
      index += copies.size();
    }
  }

 private:
  // Of one buffer.
  struct Image {
    int width = 0;
    int channels = 0;
    bool may_narrow = false;
    bool may_be_halves = false;
    bool wants_halves = false;
  };

  Image& image_at(int row) { return images_[program_.buffers.index_of(row)]; }

  // Nothing if the layer computes in float32.
  std::optional<Element> dot_element(const conv::View& input, const WeightSpec& weights) const {
    const conv::Filters& filters = weights.filters;
    std::optional<Element> element;
    if (conv::is_8_bit(weights.encoding) && filters.floats_each() <= conv::kMostIntegerWeights) {
      element = grids_.of(input);
    } else if (has_half_arithmetic_ && weights.encoding == conv::kHalfEncoding && fits_halves(input.channels)) {
      element = kHalfElement;
    }
    const bool has_whole_groups = element && (filters.groups == 1 || filters.inputs * element->bytes() % 4 == 0);
    return has_whole_groups ? element : std::nullopt;
  }

  template <class Layer>
  void choose_for(Layer& layer) {
    layer.weights.encoding = narrowest_encoding(program_.graph, layer.weights, half_);
    const std::optional<Element> element = dot_element(layer.input, layer.weights);
    if (!element || *element == kHalfElement) return;
    layer.scales.reserve(layer.bias.size());
    for (const float scale : weight_scales(program_.graph, layer.weights))
      layer.scales.push_back(scale * element->scale);
    layer.scales.resize(layer.bias.size());
  }

  void choose_arithmetic(Stage& stage) {
    if (auto* convolution = std::get_if<Conv>(&stage.operation)) {
      choose_for(*convolution);
      convolution->may_vary = !grids_.any() && !has_half_arithmetic_;
    } else if (auto* head = std::get_if<Head>(&stage.operation); head != nullptr && head->projects) {
      for (HeadBranch& branch : head->branches) choose_for(branch);
    }
  }

  void for_each_input(Stage& stage, ViewVisitor visit) const {
    using Kind = Need::Kind;
    const auto visit_dense = [&](auto& layer) {
      const std::optional<Element> element = dot_element(layer.input, layer.weights);
      visit(layer.input, element ? Need{Kind::words, *element} : Need{});
    };
    const auto visit_window = [&](conv::Problem& window) {
      visit(window.input, {conv::SlidingWindow::can_widen_rows(window) ? Kind::window : Kind::floats});
    };
    const auto visit_convolution = [&](Conv& layer) {
      if (layer.weights.layout != conv::Layout::depthwise) return visit_dense(layer);
      layer.filters.is_depthwise() ? visit_window(layer) : visit(layer.input, {});
    };
    std::visit(Overloaded{[&](Conv& layer) { visit_convolution(layer); }, [&](Pool& pool) { visit_window(pool); },
                          [&](Head& head) {
                            for (HeadBranch& branch : head.branches)
                              head.projects ? visit_dense(branch) : visit(branch.input, {Kind::anything});
                          },
                          [&](Copy& copy) { visit(copy.input, {Kind::anything}); },
                          [&](DepthToSpace& spread) { visit(spread.input, {Kind::anything}); },
                          [&](PickChannels& pick) { visit(pick.input, {Kind::anything}); },
                          [&](Pad& pad) { visit(pad.input, {Kind::anything}); },
                          [&]<class Other>(Other& other) {
                            if constexpr (requires { other.input; }) visit(other.input, {});
                          }},
               stage.operation);
    if (Epilogue* epilogue = stage.epilogue()) {
      for (Elementwise& step : *epilogue) {
        if (auto* with = std::get_if<WithImage>(&step)) visit(with->image, {Kind::anything});
      }
    }
  }

  void note_uses(Stage& stage) {
    for_each_input(stage, [&](const conv::View& view, Need need) {
      for (const conv::Segment& segment : view.segments) {
        Image& image = image_at(segment.first_row);
        // A reshaped tensor can be read in pixels other than those that it was written in.
        const std::ptrdiff_t pixel_bytes = conv::pixel_bytes(image.channels, {});
        const bool keeps_pixels =
            image.may_narrow && segment.pixel_stride_bytes % pixel_bytes == 0 &&
            segment.offset_bytes % pixel_bytes + conv::pixel_bytes(segment.channels, {}) <= pixel_bytes;
        if (!keeps_pixels || need.kind == Need::Kind::floats) image.may_narrow = false;
        if (need.kind == Need::Kind::window || need.element == kHalfElement) image.wants_halves = true;
      }
    });
    if (const auto* from = std::get_if<FromWhole>(&stage.operation)) image_at(from->input_row).may_narrow = false;
    if (const auto* node = std::get_if<Node>(&stage.operation)) {
      for (const Operand& input : node->inputs) {
        if (input.row >= 0) image_at(input.row).may_narrow = false;
      }
    }
    if (const conv::View* output = stage.output()) {
      const bool pads = !std::holds_alternative<Conv>(stage.operation);
      image_at(output->segments[0].first_row) = {
          .width = output->width,
          .channels = output->channels,
          .may_narrow = true,
          .may_be_halves = fits_halves(output->channels) && (pads || output->channels != 3)};
    }
  }

  void choose_element(int index) {
    const Image& image = images_[index];
    std::optional<Element> element = grids_.of_buffer(index);
    if (!element && has_half_arithmetic_ && image.may_be_halves && image.wants_halves) element = kHalfElement;
    if (!element || !image.may_narrow) return;
    program_.buffers.retype(program_.buffers[index].first_row, *element,
                            conv::pixel_bytes(image.channels, *element) * image.width);
  }

  void retype(conv::View& view) {
    for (conv::Segment& segment : view.segments) {
      const Element element = program_.buffers.holding(segment.first_row).element;
      const int channels = image_at(segment.first_row).channels;
      if (channels == 0 || element.is<float>()) continue;
      const std::ptrdiff_t was = conv::pixel_bytes(channels, {});
      const std::ptrdiff_t is = conv::pixel_bytes(channels, element);
      segment.offset_bytes =
          segment.offset_bytes / was * is + segment.offset_bytes % was / Element().bytes() * element.bytes();
      segment.pixel_stride_bytes = segment.pixel_stride_bytes / was * is;
      segment.element = element;
    }
  }

  // Returns the copies that must come before the stage.
  std::vector<Stage> retype(Stage& stage) {
    std::visit(
        [&]<class T>(T& operation) {
          if constexpr (WritesImage<T>) retype(operation.output);
        },
        stage.operation);
    std::vector<Stage> copies;
    for_each_input(stage, [&](conv::View& view, Need need) {
      retype(view);
      if (need.kind != Need::Kind::words || (view.is_in_words() && view.segments[0].element == need.element)) return;
      const graph::TensorId tensor = program_.buffers.holding(view.segments[0].first_row).tensor;
      const auto row_bytes = static_cast<std::size_t>(conv::pixel_bytes(view.channels, need.element)) * view.width;
      const int first_row = program_.buffers.add(
          {.rows = view.rows(), .row_bytes = row_bytes, .element = need.element, .tensor = tensor});
      const conv::View copy =
          conv::View::whole(first_row, view.batch, view.height, view.width, view.channels, need.element);
      copies.push_back({Copy{std::exchange(view, copy), copy}, program_.graph.tensor(tensor).name, "Convert"});
    });
    return copies;
  }

  Program& program_;
  const Grids grids_;
  const std::optional<Encoding> half_;
  const bool has_half_arithmetic_;
  std::vector<Image> images_;
};

const char* name_of(Element element) {
  if (element.is<float>()) return "float32";
  return element.is<std::uint8_t>() ? "int8" : element.type == DataType::float16 ? "float16" : "bfloat16";
}

std::string describe_layer(const conv::View& input, Encoding encoding) {
  const Element element = input.segments[0].element;
  if (!element.is<float>() || encoding == Encoding::float32) return name_of(element);
  if (conv::is_8_bit(encoding)) return "float32, int8 weights";
  return encoding == Encoding::float16 ? "float32, float16 weights" : "float32, bfloat16 weights";
}

}  // namespace

Encoding half_encoding(const kernels::KernelSet& kernels) {
  return kernels.half_dot != nullptr ? conv::kHalfEncoding : Encoding::float16;
}

void narrow(Program& program, bool in_half_precision, const kernels::KernelSet& kernels) {
  Narrowing(program, in_half_precision, kernels).run();
}

std::string describe_types(const Stage& stage) {
  if (const auto* layer = std::get_if<Conv>(&stage.operation))
    return describe_layer(layer->input, layer->weights.encoding);
  if (const auto* head = std::get_if<Head>(&stage.operation); head != nullptr && head->projects) {
    return describe_layer(head->branches[0].input, head->branches[0].weights.encoding);
  }
  const conv::View* output = stage.output();
  return name_of(output != nullptr ? output->segments[0].element : Element());
}

}  // namespace thimble::program
