#include "pipeline/picture_runner.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>

#include "base/arithmetic.h"
#include "pipeline/accelerator.h"

namespace thimble::pipeline {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kUsualStride = 32;
constexpr int kMostInputSide = 32768;

double nanoseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

class TimedRows final : public RowSource {
 public:
  explicit TimedRows(RowSource& rows) : rows_(rows) {}

  int width() const override { return rows_.width(); }
  int height() const override { return rows_.height(); }
  const std::uint8_t* row(int y) override {
    const Clock::time_point start = Clock::now();
    const std::uint8_t* pixels = rows_.row(y);
    total_ns += nanoseconds_since(start);
    return pixels;
  }

  double total_ns = 0;

 private:
  RowSource& rows_;
};

// The sizes in a value such as "32" or "[640, 480]".
std::vector<int> metadata_sizes(const graph::Graph& graph, std::string_view key) {
  std::vector<int> sizes;
  const std::string* text = graph.find_metadata(key);
  if (text == nullptr) return sizes;
  for (const char *at = text->data(), *end = at + text->size(); at < end; ++at) {
    int size = 0;
    at = std::from_chars(at, end, size).ptr;
    if (size > 0 && size <= kMostInputSide) sizes.push_back(size);
  }
  return sizes;
}

int height_axis_of(const graph::Shape& shape) {
  const auto is_channels = [](std::int64_t extent) { return extent == 1 || extent == 3; };
  return !is_channels(shape[1]) && is_channels(shape[3]) ? 1 : 2;
}

}  // namespace

PictureRunner::PictureRunner(NetworkPtr network, const Settings& settings, const PictureOptions& options,
                             int usual_side, Inspect inspect)
    : options_(options),
      inspect_(std::move(inspect)),
      session_(std::move(network), settings,
               [this](const graph::Graph& graph, const inspect::DenseHead* head) { return choose_ends(graph, head); }) {
  const graph::Graph& graph = session_.network()->graph;
  if (graph.inputs.size() != 1)
    fail("the model has {} inputs, so it does not take a picture; use `thimble run`", graph.inputs.size());
  declared_shape_ = graph.tensor(graph.inputs[0].tensor).shape;
  if (declared_shape_.rank() != 4)
    fail("the model's input is {}, which is not a picture; use `thimble run`", declared_shape_.to_string());
  height_axis_ = height_axis_of(declared_shape_);
  const std::int64_t height = declared_shape_[height_axis_];
  const std::int64_t width = declared_shape_[height_axis_ + 1];

  const std::vector<int> named = metadata_sizes(graph, "imgsz");
  const vision::Size usual =
      named.empty() ? vision::Size{usual_side, usual_side} : vision::Size{named.back(), named.front()};
  input_size_ = options.input_size.value_or(usual);
  if (options.input_size &&
      ((height >= 0 && height != input_size_.height) || (width >= 0 && width != input_size_.width))) {
    fail("the model's input is fixed at {}, so its size cannot be {}x{}", declared_shape_.to_string(),
         input_size_.height, input_size_.width);
  }
  if (height >= 0) input_size_.height = checked_cast<int>(height);
  if (width >= 0) input_size_.width = checked_cast<int>(width);
  if (std::min(input_size_.width, input_size_.height) < 1 ||
      std::max(input_size_.width, input_size_.height) > kMostInputSide) {
    fail("the input's sides must be from 1 to {}, not {}x{}", kMostInputSide, input_size_.height, input_size_.width);
  }
  compile(input_size_, 0);

  const bool pads = preprocessing_->fit == vision::Fit::centre || preprocessing_->fit == vision::Fit::top_left;
  if (height < 0 && width < 0 && pads && !options.input_size) {
    const std::vector<int> strides = metadata_sizes(graph, "stride");
    stride_ = strides.empty() ? kUsualStride : std::ranges::max(strides);
  }
}

program::Boundary PictureRunner::choose_ends(const graph::Graph& specialised, const inspect::DenseHead* head) {
  const Purpose purpose = inspect_(specialised, head);
  session_.rules = purpose.rules;
  result_bytes_ = std::max(result_bytes_, purpose.buffer_bytes);
  if (!preprocessing_) {
    const Preprocessing& usual = purpose.preprocessing;
    preprocessing_ = {options_.fit.value_or(usual.fit), options_.bgr.value_or(usual.bgr),
                      options_.mean.value_or(usual.mean), options_.deviation.value_or(usual.deviation)};
  }
  program::Normalisation normalisation{.bgr = preprocessing_->bgr};
  if (specialised.tensor(specialised.inputs[0].tensor).type == DataType::float32) {
    for (int c = 0; c < 3; ++c) {
      normalisation.scale[c] = 1 / preprocessing_->deviation[c];
      normalisation.offset[c] = -preprocessing_->mean[c] / preprocessing_->deviation[c];
      if (!std::isfinite(normalisation.scale[c] + normalisation.offset[c]))
        fail("the mean must be finite, and the deviation not 0");
    }
  }
  return {normalisation, purpose.result};
}

vision::Letterbox PictureRunner::letterbox_for(vision::Size source) const {
  if (stride_ > 0) return vision::rectangular_letterbox(source, input_size_, stride_, preprocessing_->fit);
  return vision::letterbox(source, input_size_, preprocessing_->fit, options_.crop_fraction);
}

std::size_t PictureRunner::compile(vision::Size target, std::size_t decoding_bytes) {
  graph::Shape shape = declared_shape_;
  const int channel_axis = height_axis_ == 2 ? 1 : 3;
  if (shape[0] < 0) shape[0] = 1;
  if (shape[channel_axis] < 0) shape[channel_axis] = 3;
  shape[height_axis_] = target.height;
  shape[height_axis_ + 1] = target.width;
  session_.compile({&shape, 1});
  return result_bytes_ + set_aside_bytes_ + std::max(decoding_bytes, least_decoding_bytes_);
}

std::size_t PictureRunner::compile(const media::Picture* picture) {
  if (picture == nullptr) return compile(input_size_, media::usual_decoding_bytes(input_size_));
  const vision::Letterbox box = letterbox_for(picture->size());
  return compile(box.target, picture->decoding_bytes(box));
}

void PictureRunner::stream(RowSource& rows, const vision::Letterbox& box, engine::Run streams) {
  const Clock::time_point start = Clock::now();
  TimedRows timed(rows);
  streams.picture = &timed;
  streams.letterbox = &box;
  session_.run({}, streams);
  times_ = {timed.total_ns, nanoseconds_since(start) - timed.total_ns};
}

vision::Letterbox PictureRunner::run(const media::Picture& picture, const engine::Run& streams) {
  prepare(&picture);
  const vision::Letterbox box = letterbox_for(picture.size());
  const Clock::time_point start = Clock::now();
  const std::unique_ptr<RowSource> rows = picture.rows(box);
  const double opening_ns = nanoseconds_since(start);
  stream(*rows, box, streams);
  times_.input_ns += opening_ns;
  return box;
}

vision::Letterbox PictureRunner::run(const PixelView& pixels, const engine::Run& streams) {
  const PixelView view = vision::checked_view(pixels);
  const vision::Letterbox box = letterbox_for({view.width, view.height});
  session_.prepare(compile(box.target, vision::LetterboxRows::memory_bytes(input_size_.width)));
  view_rows_.start(view, box);
  stream(view_rows_, box, streams);
  return box;
}

vision::Letterbox PictureRunner::run(RowSource& rows, const engine::Run& streams, const video::Frame* frame) {
  const vision::Letterbox box = letterbox_for({rows.width(), rows.height()});
  session_.prepare(compile(box.target, media::usual_decoding_bytes(input_size_)));
  view_rows_.start(rows, box);
  engine::Run with_frame = streams;
  with_frame.frame = frame;
  stream(view_rows_, box, with_frame);
  return box;
}

}  // namespace thimble::pipeline
