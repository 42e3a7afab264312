#include "cli/bench/workload.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/pages.h"
#include "cli/thimble/edition.h"
#include "inspect/input_shape.h"
#include "tasks/forecast.h"
#include "tasks/tensors.h"

namespace thimble::cli {
namespace {

// Floats from 0 to 1, or any bytes, from the generator of Numerical Recipes. Other types stay 0, a valid index.
void fill(const Pages& memory, DataType type) {
  std::uint32_t state = 1;
  const auto next = [&state] { return state = state * 1664525U + 1013904223U; };
  if (type == DataType::float32) {
    std::generate_n(memory.as<float>(), memory.size() / sizeof(float),
                    [&] { return static_cast<float>(next() >> 8) * 0x1p-24F; });
  } else if (type == DataType::uint8 || type == DataType::int8) {
    std::generate_n(memory.data(), memory.size(), [&] { return static_cast<std::byte>(next() >> 24); });
  }
}

class TensorWorkload final : public Workload {
 public:
  TensorWorkload(const tasks::Context& context, const model::NetworkPtr& network, std::optional<vision::Size> size)
      : task_(context, network) {
    const graph::Graph& graph = network->graph;
    shapes_.reserve(graph.inputs.size());  // The views point into it.
    for (const graph::Port& port : graph.inputs) {
      const graph::Shape& shape = shapes_.emplace_back(inspect::usual_input_shape(graph, port, size));
      inputs_.push_back({graph.tensor(port.tensor).type, {shape.begin(), shape.end()}});
    }
    task_.claim_inputs(inputs_);
    task_.prepare(inputs_);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      fill(data_.emplace_back(graph::tensor_bytes(inputs_[i].type, shapes_[i])), inputs_[i].type);
      inputs_[i].data = data_.back().data();
    }
  }

  void run() override { outputs_ = task_.run(inputs_); }
  tasks::Session& session() override { return task_.session(); }

  std::string description() const override {
    return format("tensor to tensor, {}", shapes_.empty() ? "no input" : shapes_[0].to_string());
  }

  void write_result(report::JsonWriter& json) const override {
    json.key("output_mean");
    if (outputs_.empty() || outputs_[0].type != DataType::float32) {
      json.null();
      return;
    }
    const std::int64_t count = graph::Shape(outputs_[0].shape).element_count();
    const auto* values = static_cast<const float*>(outputs_[0].data);
    json.value(static_cast<float>(std::accumulate(values, values + count, 0.0) / static_cast<double>(count)));
  }

 private:
  tasks::TensorTask task_;
  std::vector<graph::Shape> shapes_;
  std::vector<Pages> data_;
  std::vector<TensorView> inputs_;
  std::span<const TensorView> outputs_;
};

media::Picture open_picture(const std::string& path) {
  try {
    return media::Picture(path);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

class PictureWorkload final : public Workload {
 public:
  PictureWorkload(const model::NetworkPtr& network, const tasks::Settings& settings,
                  const tasks::DetectOptions& options, const std::string& path)
      : picture_(open_picture(path)),
        task_(context_for(settings), network, options),
        decoding_claim_(task_.ledger(), "decoding", budget::Hold::in_turn, task_.decoding_bytes(picture_)) {}

  void run() override {
    const auto [width, height] = picture_.size();
    const PixelView view{pixels_.as<std::uint8_t>(), width, height};
    detections_ = (view.data != nullptr ? task_.find(view) : task_.find(picture_)).size();
  }

  void settle() override {
    const vision::Size size = picture_.size();
    const std::size_t row_bytes = std::size_t{3} * size.width;
    pixels_ = Pages(row_bytes * size.height);
    const std::unique_ptr<RowSource> rows = picture_.rows(vision::letterbox(size, size, vision::Fit::stretch));
    for (int y = 0; y < size.height; ++y)
      std::copy_n(rows->row(y), row_bytes, pixels_.as<std::uint8_t>() + y * row_bytes);
  }

  tasks::Session& session() override { return task_.session(); }

  std::string description() const override {
    return format("{} x {} pixels to boxes, {} found", picture_.size().width, picture_.size().height, detections_);
  }

  void write_result(report::JsonWriter& json) const override {
    json.field("detections", detections_).field("picture_bytes", pixels_.size());
  }

 private:
  const media::Picture picture_;
  tasks::DetectTask task_;
  // Pixels in memory need no decoder, but its share of the budget must not go to a faster plan than detect's.
  const budget::Claim decoding_claim_;
  Pages pixels_;
  std::size_t detections_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_tensor_workload(const model::NetworkPtr& network, const tasks::Settings& settings,
                                               const tasks::DetectOptions& options) {
  const tasks::Context context = context_for(settings);
  if (tasks::host_budget_bytes(settings) > 0) tasks::close_as_for_detecting(context, network, options);
  return std::make_unique<TensorWorkload>(context, network, options.picture.input_size);
}

std::unique_ptr<Workload> make_picture_workload(const model::NetworkPtr& network, const tasks::Settings& settings,
                                                const tasks::DetectOptions& options, const std::string& path) {
  return std::make_unique<PictureWorkload>(network, settings, options, path);
}

}  // namespace thimble::cli
