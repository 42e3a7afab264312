// Real models on real photographs, against the CPU engine. THIMBLE_CUDA_PICTURES adds so many of COCO's to each
// detector's own.
#include "support/corpus.h"

#include <cstdlib>
#include <filesystem>
#include <set>

#include "cuda/fixture.h"
#include "tasks/classify.h"
#include "tasks/plates/plates.h"
#include "tasks/validate/validate.h"

namespace thimble::testing {
namespace {

constexpr double kLeastAgreement = 0.99;

model::NetworkPtr corpus_model(const std::string& name) {
  return model::load_network(corpus_path("models/" + name + ".onnx"));
}

std::vector<std::string> first_pictures_of(const std::string& folder, std::size_t count) {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(corpus_path("images/" + folder))) {
    if (entry.path().extension() == ".jpg") paths.insert(entry.path());
  }
  std::vector<std::string> first(paths.begin(), paths.end());
  first.resize(std::min(count, first.size()));
  return first;
}

int layers_on_host(tasks::PictureTask& task) {
  const engine::PlanReport plan = task.session().release_and_report();
  return static_cast<int>(std::ranges::count_if(plan.layers, &engine::LayerReport::is_on_host));
}

class CudaCorpus : public DeviceTest {
 protected:
  void SetUp() override { THIMBLE_SKIP_WITHOUT_CORPUS(); }

  void expect_as_on_cpu(const std::string& model, std::initializer_list<const char*> pictures,
                        const DetectOptions& options = {}, std::size_t budget_bytes = 0) {
    const model::NetworkPtr network = corpus_model(model);
    OnCpu cpu(network, options);
    OnGpu gpu(network, options, budget_bytes);
    for (const std::string name : pictures) {
      SCOPED_TRACE(name);
      const media::Picture picture(corpus_path("images/common/" + name));
      const std::span<const Detection> expected = cpu.find(picture);
      EXPECT_FALSE(expected.empty());
      expect_same(gpu.find(picture), expected);
    }
  }
};

TEST_F(CudaCorpus, Yolov5InTheBudgetOfTheFirstRelease) {
  expect_as_on_cpu("yolov5n", {"bus.jpg"}, {.confidence = 0.05F}, 39 << 19);
}

TEST_F(CudaCorpus, Yolov5WithAnInputThatChanges) {
  expect_as_on_cpu("yolov5n-dynamic", {"zidane.jpg", "bus.jpg", "zidane.jpg"});
}

TEST_F(CudaCorpus, OtherFamiliesInFloat32) {
  for (const char* model : {"yolox-nano", "public/yolo11n-int8", "public/nanodet-m-320", "public/deimv2-atto"})
    expect_as_on_cpu(model, {"bus.jpg"});
}

TEST_F(CudaCorpus, ClassifierInHalfPrecision) {
  const model::NetworkPtr network = corpus_model("squeezenet1.1-fp16");
  const media::Picture kitten(corpus_path("images/common/kitten_224.png"));
  tasks::ClassifyTask cpu(tasks::Context({.threads = 1}), network, {});
  tasks::ClassifyTask gpu(on_gpu(Precision::half), network, {});
  const std::span<const ClassScore> expected = cpu.classify(kitten);
  const std::span<const ClassScore> found = gpu.classify(kitten);
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_EQ(found[i].class_index, expected[i].class_index);
    EXPECT_NEAR(found[i].score, expected[i].score, 0.005);
  }
  EXPECT_EQ(layers_on_host(gpu), 0);
}

TEST_F(CudaCorpus, BothPairsOfPlateModelsInHalfPrecision) {
  const media::Picture car(first_pictures_of("plates", 1).at(0));
  const std::string own = source_path("models/plate-");
  for (const tasks::PlateNetworks& networks :
       {tasks::load_plate_networks(own + "detector.onnx", own + "reader.onnx"),
        {corpus_model("plate-detector-yolov5n"), corpus_model("plate-reader-cct-xs")}}) {
    tasks::PlateTask cpu(tasks::Context({.threads = 1}), networks);
    tasks::PlateTask gpu(on_gpu(Precision::half), networks);
    const std::span<const tasks::Sighting> expected = cpu.find(car);
    const std::span<const tasks::Sighting> found = gpu.find(car);
    ASSERT_FALSE(expected.empty());
    ASSERT_EQ(found.size(), expected.size());
    EXPECT_EQ(found[0].reading.text, expected[0].reading.text);
    EXPECT_NEAR(found[0].reading.confidence, expected[0].reading.confidence, 0.01);
    EXPECT_LE(layers_on_host(gpu.text_task()), 5);
  }
}

struct Detector {
  const char* model;
  const char* folder = "common";  // Of a picture in which it finds something.
  bool needs_cpu = false;
  float least_label = tasks::kAgreementConfidence;
};

std::ostream& operator<<(std::ostream& out, const Detector& detector) { return out << detector.model; }

class CudaCorpusDetectors : public CudaCorpus, public ::testing::WithParamInterface<Detector> {};

// As `thimble val --against` measures it, with the CPU's float32 as the labels.
TEST_P(CudaCorpusDetectors, AgreeInHalfPrecision) {
  const model::NetworkPtr network = corpus_model(GetParam().model);
  OnCpu cpu(network, {.confidence = GetParam().least_label});
  OnGpu gpu(network, {.confidence = GetParam().least_label / 4}, 0, Precision::half);
  const char* more = std::getenv("THIMBLE_CUDA_PICTURES");
  const std::string folder = GetParam().folder;
  std::vector<std::string> paths = first_pictures_of(folder, 1);
  const std::size_t further = more != nullptr ? std::strtoull(more, nullptr, 10) : 0;
  std::ranges::copy(first_pictures_of(folder == "common" ? "coco" : "plates-more", further), std::back_inserter(paths));
  vision::PrecisionTally tally;
  for (const std::string& path : paths) {
    const media::Picture picture(path);
    std::vector<vision::TrueBox> truth;
    for (const Detection& d : cpu.find(picture)) truth.push_back({{d.x1, d.y1, d.x2, d.y2}, d.class_index});
    tally.add_picture(gpu.find(picture), truth);
  }
  const std::vector<vision::ClassPrecision> classes = tally.finish();
  ASSERT_FALSE(classes.empty());
  double agreement = 0;
  for (const vision::ClassPrecision& each : classes) agreement += each.over_all / static_cast<double>(classes.size());
  RecordProperty("agreement", format("{:.4f}", agreement));
  EXPECT_GE(agreement, kLeastAgreement);
  EXPECT_EQ(layers_on_host(gpu.task) > 0, GetParam().needs_cpu);
}

// The detector of hand signs is sure of none in these pictures.
INSTANTIATE_TEST_SUITE_P(
    , CudaCorpusDetectors,
    ::testing::Values(Detector{"yolov5n"}, Detector{"yolov5n-dynamic"}, Detector{"yolov5n-fp16"},
                      Detector{"yolov5n-int8-qdq"}, Detector{"yolov8n"}, Detector{"yolov8n-seg"},
                      Detector{"yolo11n-pose"}, Detector{"yolox-nano"}, Detector{"plate-detector-yolov5n", "plates"},
                      Detector{"public/hyperlpr-y5fu-320", "plates"}, Detector{"public/deimv2-atto", "common", true},
                      Detector{"public/nanodet-m-320"}, Detector{"public/retinaface-640"},
                      Detector{"public/v5lite-e-320"}, Detector{"public/yolo11n-int8"},
                      Detector{"public/yolox-nano-2021a"}, Detector{"public/yolox-naruto-post", "common", true, 0.001F},
                      Detector{"public/yunet-n-320"}));

TEST_F(CudaCorpus, MasksAndKeyPointsInHalfPrecision) {
  const media::Picture picture(corpus_path("images/common/zidane.jpg"));
  for (const char* model : {"yolov8n-seg", "public/yunet-n-320"}) {
    const model::NetworkPtr network = corpus_model(model);
    const DetectOptions options{.confidence = 0.5F, .picture = {.input_size = vision::Size{320, 320}}};
    OnCpu cpu(network, options);
    OnGpu gpu(network, options, 0, Precision::half);
    const std::size_t count = cpu.find(picture).size();
    ASSERT_EQ(gpu.find(picture).size(), count);
    ASSERT_GT(count, 1);
    const vision::PredictedShapes& expected = cpu.task.shapes();
    const vision::PredictedShapes& found = gpu.task.shapes();
    for (std::size_t object = 0; object < count; ++object) {
      for (int point = 0; point < expected.key_point_count(); ++point) {
        const KeyPoint own = found.key_point(object, point);
        const KeyPoint other = expected.key_point(object, point);
        EXPECT_LT(std::hypot(own.x - other.x, own.y - other.y), 0.5);
      }
      if (expected.kind() != vision::Shapes::Kind::mask) continue;
      int area = 0;
      int differing = 0;
      for (int y = 0; y < picture.size().height; ++y) {
        std::vector<int> row(picture.size().width);
        expected.scan_mask_row(object, y, [&](int begin, int end) { std::fill(&row[begin], &row[end - 1] + 1, 1); });
        area += static_cast<int>(std::ranges::count(row, 1));
        found.scan_mask_row(object, y, [&](int begin, int end) {
          for (int x = begin; x < end; ++x) row[x] ^= 1;
        });
        differing += static_cast<int>(std::ranges::count(row, 1));
      }
      EXPECT_LT(differing, area / 100);
    }
  }
}

}  // namespace
}  // namespace thimble::testing
