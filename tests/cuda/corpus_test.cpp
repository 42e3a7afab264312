// Real detectors on real photographs, against the CPU engine.
#include "support/corpus.h"

#include "cuda/fixture.h"

namespace thimble::testing {
namespace {

class CudaCorpus : public DeviceTest {
 protected:
  void SetUp() override { THIMBLE_SKIP_WITHOUT_CORPUS(); }

  void expect_as_on_cpu(const std::string& model, std::initializer_list<const char*> pictures,
                        const DetectOptions& options = {}, std::size_t budget_bytes = 0) {
    const model::NetworkPtr network = model::load_network(corpus_path("models/" + model));
    OnCpu cpu(network, options);
    OnGpu gpu(network, options, budget_bytes);
    for (const std::string name : pictures) {
      SCOPED_TRACE(name);
      const media::Picture picture(corpus_path("images/" + name));
      const std::span<const Detection> expected = cpu.find(picture);
      EXPECT_FALSE(expected.empty());
      expect_same(gpu.find(picture), expected);
    }
  }
};

TEST_F(CudaCorpus, Yolov5) { expect_as_on_cpu("yolov5n.onnx", {"common/bus.jpg", "common/zidane.jpg"}); }

TEST_F(CudaCorpus, Yolov5InATightBudget) {
  expect_as_on_cpu("yolov5n.onnx", {"common/bus.jpg"}, {.confidence = 0.05F}, 22 << 20);
}

TEST_F(CudaCorpus, Yolov5WithAnInputThatChanges) {
  expect_as_on_cpu("yolov5n-dynamic.onnx", {"common/zidane.jpg", "common/bus.jpg", "common/zidane.jpg"});
}

TEST_F(CudaCorpus, Yolov8) { expect_as_on_cpu("yolov8n.onnx", {"common/bus.jpg"}); }

TEST_F(CudaCorpus, Yolox) { expect_as_on_cpu("yolox-nano.onnx", {"common/bus.jpg"}); }

}  // namespace
}  // namespace thimble::testing
