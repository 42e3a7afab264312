// Whole detectors against the CPU engine, on generated data.
#include <functional>

#include "cuda/fixture.h"
#include "cuda/generated.h"
#include "support/errors.h"
#include "support/pixels.h"
#include "support/yolo_model.h"
#include "tasks/device_check.h"

namespace thimble::testing {
namespace {

using Id = graph::TensorId;

class CudaNetwork : public DeviceTest {
 protected:
  using Layers = std::function<Id(RandomDetector&, Id)>;

  // Every prediction becomes a box, so that an error anywhere in the network shows.
  static DetectOptions keeping_all() { return {.confidence = 0, .nms = {1, 1000}}; }

  // `layers` get 8 channels of 32 x 48, and keep the height and width.
  static model::NetworkPtr detector_with(const Layers& layers, std::int64_t channels = 3) {
    RandomDetector g;
    const Id features = layers(g, g.convolve(g.input({1, channels, 64, 96}), 8, 2, 2, {{"pads", Integers(4, 0)}}));
    const Id fine = g.node("Tanh", {g.convolve(features, 4, 4, 4, {{"pads", Integers(4, 0)}})});
    const Id middle = g.convolve(fine, 4, 1, 2);
    return model::make_network("generated", g.finish({fine, middle, g.convolve(middle, 4, 1, 2)}, 1));
  }

  void expect_as_on_cpu(const model::NetworkPtr& network, const DetectOptions& options = keeping_all()) {
    OnCpu cpu(network, options);
    const std::span<const Detection> expected = cpu.find(view);
    ASSERT_GT(expected.size(), 300);
    expect_same(OnGpu(network, options).find(view), expected);
    expect_same(OnGpu(network, options, 0, Precision::half).find(view), expected, 0.01F, 3);
  }

  void expect_each_as_on_cpu(std::initializer_list<Layers> cases) {
    for (const Layers& layers : cases) {
      SCOPED_TRACE(&layers - cases.begin());
      expect_as_on_cpu(detector_with(layers));
    }
  }

  const Bytes pixels = noise({96, 64});
  const PixelView view = rgb_view(pixels, {96, 64});
};

TEST_F(CudaNetwork, FindsTheObjectsOfEachFamily) {
  for (const YoloFamily family : kYoloFamilies) {
    SCOPED_TRACE(static_cast<int>(family));
    const YoloScene scene = make_yolo_scene({family});
    std::vector<Detection> expected;
    expected.reserve(scene.objects.size());
    for (const vision::Candidate& c : scene.objects)
      expected.push_back({c.class_index, c.score, c.x1, c.y1, c.x2, c.y2});
    const model::NetworkPtr network = model::make_network("generated", make_yolo_model({family}));
    expect_same(OnGpu(network, {}).find(scene.view()), expected);
    expect_same(OnGpu(network, {.classes = {1, 2}}).find(scene.view()), std::span(expected).last(2));
  }
}

TEST_F(CudaNetwork, RunsEveryKindOfConvolution) {
  const auto groups = [](std::int64_t count) { return Attributes{{"group", count}}; };
  expect_each_as_on_cpu({
      [](auto& g, Id x) { return g.convolve(x, 5, 3); },
      [](auto& g, Id x) {
        return g.convolve(x, 5, 3, 1, {{"dilations", Integers{2, 3}}, {"pads", Integers{1, 4, 3, 2}}});
      },
      [&](auto& g, Id x) { return g.convolve(x, 6, 3, 1, groups(2)); },
      [&](auto& g, Id x) { return g.convolve(g.concat({x, g.convolve(x, 3, 1)}), 11, 3, 1, groups(11)); },
      [](auto& g, Id x) { return g.convolve(g.concat({g.convolve(x, 9, 1), x}), 5, 1); },
      [](auto& g, Id x) { return g.convolve(g.concat({x, g.resize(g.convolve(x, 9, 3, 2), 2, "nearest")}), 5, 3); },
      [](auto& g, Id x) { return g.convolve(g.node("Slice", {x, g.list({3}), g.list({7}), g.list({1})}), 5, 1); },
  });
}

TEST_F(CudaNetwork, PoolsPadsAndResizes) {
  const auto pool = [](const char* op, std::int64_t counts_padding) -> Layers {
    Attributes window{{"kernel_shape", Integers{3, 4}}, {"pads", Integers{1, 1, 1, 2}}};
    if (counts_padding != 0) window.emplace_back("count_include_pad", counts_padding);
    return [=](auto& g, Id x) { return g.node(op, {g.concat({x, g.node("Relu", {x})})}, window); };
  };
  const auto pad = [](const char* mode) -> Layers {
    return [=](auto& g, Id x) {
      const Id inside = g.node("Slice", {x, g.list({2, 1}), g.list({-3, -4}), g.list({2, 3})});
      return g.node("Pad", {inside, g.list({0, 0, 3, 2, 0, 0, 2, 3}), g.scalar(0.7F)}, {{"mode", std::string(mode)}});
    };
  };
  const auto resize = [](const char* mode) -> Layers {
    return [=](auto& g, Id x) { return g.resize(g.resize(x, 1.5F, mode), 0.67F, mode); };
  };
  expect_each_as_on_cpu({pool("MaxPool", 0), pool("AveragePool", 0), pool("AveragePool", 1), pad("constant"),
                         pad("edge"), pad("reflect"), resize("linear"), resize("nearest")});
}

TEST_F(CudaNetwork, AppliesEveryFunctionAndOperation) {
  for (const char* op : {"Relu", "LeakyRelu", "HardSigmoid", "HardSwish", "Sigmoid", "Exp", "Erf", "Gelu", "Neg"}) {
    SCOPED_TRACE(op);
    expect_as_on_cpu(detector_with([&](auto& g, Id x) { return g.node(op, {x}); }));
  }
  for (const char* op : {"Add", "Sub", "Mul", "Min", "Max", "PRelu"}) {
    SCOPED_TRACE(op);
    expect_as_on_cpu(detector_with([&](auto& g, Id x) { return g.node(op, {x, g.convolve(x, 8, 1)}); }));
  }
  expect_each_as_on_cpu({
      [](auto& g, Id x) { return g.node("Gelu", {x}, {{"approximate", std::string("tanh")}}); },
      [](auto& g, Id x) { return g.node("Div", {g.constant(g.dice.tensor({8, 1, 1})), g.node("Sigmoid", {x})}); },
      [](auto& g, Id x) { return g.node("Mul", {x, g.node("GlobalAveragePool", {x})}); },
      [](auto& g, Id x) { return g.node("Mul", {x, g.convolve(x, 1, 1)}); },
      [](auto& g, Id x) { return g.node("Sub", {g.concat({g.convolve(x, 1, 1), x}), g.silu(g.convolve(x, 9, 1))}); },
  });
}

// Only the picture's own samples are quantised: after a sum, rounding could tip a value into the next level.
TEST_F(CudaNetwork, QuantisesAndLooksUpTables) {
  const auto rounded = [](RandomDetector& g, Id x, float scale) {
    const Id zero = g.constant(integers({}, {220}, DataType::uint8));
    return g.node("DequantizeLinear", {g.node("QuantizeLinear", {x, g.scalar(scale), zero}), g.scalar(scale), zero});
  };
  const auto samples = [&](RandomDetector& g) {
    const Attributes halves{{"kernel_shape", Integers{2, 2}}, {"strides", Integers{2, 2}}};
    return rounded(g, g.node("MaxPool", {g.graph.inputs[0].tensor}, halves), 7.0F / 255);
  };
  expect_each_as_on_cpu(
      {[&](auto& g, Id) { return samples(g); }, [&](auto& g, Id) { return rounded(g, g.silu(samples(g)), 0.03F); }});
}

TEST_F(CudaNetwork, TakesGreyInputsAndEveryFit) {
  const Layers none = [](auto&, Id x) { return x; };
  expect_as_on_cpu(detector_with(none, 1));
  for (const std::string_view fit : inspect::kFitNames) {
    DetectOptions options = keeping_all();
    options.picture = {
        .fit = std::string(fit), .channels = "bgr", .mean = {{100, 110, 120}}, .deviation = {{50, 60, 70}}};
    const RandomFrame frame({75, 131}, RandomFrame::Layout::nv12);
    const model::NetworkPtr network = detector_with(none);
    OnCpu cpu(network, options);
    expect_same(OnGpu(network, options).find(frame), cpu.find(frame));
  }
}

// One finder serves all of the frames, so its recording is replayed and its arena grows.
TEST_F(CudaNetwork, TakesFramesOfEveryLayoutFromTheHostAndTheDevice) {
  const model::NetworkPtr network = detector_with([](auto&, Id x) { return x; });
  OnCpu cpu(network, keeping_all());
  OnGpu gpu(network, keeping_all());
  for (int kind = 0; kind < 10; ++kind) {
    SCOPED_TRACE(kind);
    RandomFrame frame(kind == 6 ? vision::Size{901, 500} : vision::Size{121, 77},
                      static_cast<RandomFrame::Layout>(kind % 5));
    frame.orientation = {(kind & 1) != 0, (kind & 2) != 0, (kind & 4) != 0};
    if (frame.colours != video::Colours::rgb) frame.colours = static_cast<video::Colours>(1 + kind / 2);
    const std::span<const Detection> expected = cpu.find(frame);
    expect_same(gpu.find(frame), expected);
    const OnDevice<std::uint8_t> bytes(device, frame.bytes);
    const video::Frame moved = frame.moved_to(bytes.data());
    expect_same(gpu.find(moved), expected);
  }
  EXPECT_EQ(gpu.usage().resident_frames, 10);
  EXPECT_TRUE(gpu.usage().is_recorded);
}

TEST_F(CudaNetwork, RunsYolov5InsideAnyBudgetDownToTheOneThatItNames) {
  const model::NetworkPtr network = model::make_network("generated", random_yolov5(160, 8, 1));
  const DetectOptions options{.confidence = 0, .nms = {1, 2000}};
  const RandomFrame frame({1280, 720}, RandomFrame::Layout::nv12);
  OnCpu cpu(network, options);
  const std::span<const Detection> expected = cpu.find(frame);
  OnGpu unbounded(network, options);
  expect_same(unbounded.find(frame), expected, 1e-3F, 1);

  std::size_t smallest = 0;
  try {
    OnGpu(network, options, 1).prepare();
  } catch (const BudgetError& error) {
    smallest = error.needed_bytes();
  }
  ASSERT_LT(smallest, unbounded.bytes());
  EXPECT_ERROR(OnGpu(network, options, smallest - (256 << 10)).prepare(), "smallest budget");
  // The frame does not fit this budget, so the CPU resizes it.
  OnGpu tight(network, options, smallest);
  expect_same(tight.find(frame), expected, 1e-3F, 1);
  EXPECT_LE(tight.bytes(), smallest);
}

TEST_F(CudaNetwork, LeavesToTheCpuJustWhatItHasNoKernelFor) {
  const model::NetworkPtr network =
      detector_with([](auto& g, Id x) { return g.convolve(g.node("Sin", {g.convolve(x, 8, 3)}), 8, 3); });
  expect_as_on_cpu(network);
  OnGpu gpu(network, {});
  gpu.prepare();
  std::vector<engine::LayerReport> layers = gpu.task.session().release_and_report().layers;
  std::erase_if(layers, [](const engine::LayerReport& layer) { return !layer.is_on_host; });
  ASSERT_EQ(layers.size(), 1);
  EXPECT_TRUE(layers[0].algorithm.starts_with("direct") && layers[0].algorithm.ends_with("on the CPU"));
}

// All of its 2,100 cells pass, and 256 KiB hold the logits of 256.
TEST_F(CudaNetwork, FetchesManyCellsInRounds) {
  const model::NetworkPtr network = model::make_network("generated", random_yolov5(320, 1, 80));
  const DetectOptions options{.confidence = 0, .nms = {1, 7000}};
  const RandomFrame frame({320, 320}, RandomFrame::Layout::nv12);
  OnCpu cpu(network, options);
  ASSERT_EQ(cpu.find(frame).size(), 3 * 2100);
  expect_same(OnGpu(network, options).find(frame), cpu.find(frame), 1e-3F, 1);
}

TEST_F(CudaNetwork, GivesEachPictureOfABatchItsOwnBoxesWithItsOwnThreshold) {
  // The CPU's stage in the middle needs its own tensors for each slot.
  const model::NetworkPtr network = detector_with([](auto& g, Id x) { return g.convolve(g.node("Sin", {x}), 8, 3); });
  OnCpu cpu(network, keeping_all());
  OnGpu gpu(network, keeping_all());
  const RandomFrame small({121, 77}, RandomFrame::Layout::nv12);
  const RandomFrame large({901, 500}, RandomFrame::Layout::p010);
  for (int round = 0; round < 3; ++round) {
    std::vector<tasks::PictureSource> sources{small, view, large, small};
    std::ranges::rotate(sources, sources.begin() + round);
    ASSERT_EQ(gpu.task.run_ahead(sources), 4);
    for (const int slot : {2, 0, 3, 1}) {
      const float threshold = 0.07F * static_cast<float>(slot);
      expect_same(gpu.task.find(sources[slot], threshold), cpu.task.find(sources[slot], threshold));
      EXPECT_EQ(gpu.task.session().executable().computed_slots(), 4);
    }
    // The tickets lapse, and the answers stay right.
    gpu.find(view);
    expect_same(gpu.find(sources[2]), cpu.find(sources[2]));
  }
  std::vector<tasks::PictureSource> two{view, view};
  EXPECT_EQ(cpu.task.run_ahead(two), 0);
}

TEST_F(CudaNetwork, BatchesOnlyAsManyAsTheBudgetHolds) {
  const model::NetworkPtr network = detector_with([](auto&, Id x) { return x; });
  OnGpu alone(network, {});
  alone.prepare();
  const std::size_t budget_bytes = alone.bytes() + 5 * alone.usage().arena_bytes / 2;
  OnGpu gpu(network, {}, budget_bytes);
  std::vector<tasks::PictureSource> sources(8, view);
  EXPECT_EQ(gpu.task.run_ahead(sources), 3);
  EXPECT_LE(gpu.bytes(), budget_bytes);
}

TEST_F(CudaNetwork, RefusesValuesThatHalvesCannotHold) {
  if (!device.traits().has_tensor_cores) GTEST_SKIP() << "needs tensor cores";
  const model::NetworkPtr network = detector_with([](auto& g, Id x) { return g.node("Mul", {x, g.scalar(1e6F)}); });
  EXPECT_ERROR(OnGpu(network, {}, 0, Precision::half).find(view), "too large for half precision");
  OnGpu(network, {}).find(view);
}

TEST_F(CudaNetwork, PassesItsOwnCheck) {
  for (const Precision precision : {Precision::full, Precision::half})
    EXPECT_NO_THROW(tasks::check_engine(on_gpu(precision)));
}

}  // namespace
}  // namespace thimble::testing
