// Every model of the corpus against the answers that ONNX Runtime and OpenCV gave.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "media/picture.h"
#include "support/corpus.h"
#include "support/temporary_folder.h"
#include "thimble/detector.h"
#include "vision/letterbox_rows.h"
#include "vision/nms.h"

namespace thimble {
namespace {

using nlohmann::json;
using testing::corpus_path;
using Boxes = std::vector<Detection>;

struct Tolerance {
  float score = 0.01F;
  float pixels = 1;
  double unmatched_share = 0;  // Of the boxes that are not borderline.
};

json reference_of(const std::string& name) {
  return json::parse(testing::read_file(corpus_path("references/" + name + ".json")));
}

Boxes boxes_of(const json& list) {
  Boxes boxes;
  for (const json& each : list) {
    const json& box = each.at("box");
    boxes.push_back({each.at("class"), each.at("score"), box[0], box[1], box[2], box[3]});
  }
  return boxes;
}

bool is_close(const Detection& a, const Detection& b, const Tolerance& tolerance) {
  const float furthest =
      std::max({std::abs(a.x1 - b.x1), std::abs(a.y1 - b.y1), std::abs(a.x2 - b.x2), std::abs(a.y2 - b.y2)});
  return a.class_index == b.class_index && std::abs(a.score - b.score) <= tolerance.score &&
         furthest <= tolerance.pixels;
}

// Rounding decides on a box whose score or overlap is at a threshold.
bool is_borderline(const Detection& box, const Boxes& others, const Tolerance& tolerance) {
  const DetectorOptions usual;
  return box.score < usual.confidence + tolerance.score ||
         std::ranges::any_of(
             others,
             [&](const Detection& other) {
               const float overlap = vision::intersection_over_union({box.x1, box.y1, box.x2, box.y2},
                                                                     {other.x1, other.y1, other.x2, other.y2});
               return other.class_index == box.class_index && std::abs(overlap - usual.iou) < 0.01F;
             });
}

void expect_reference_boxes(const std::string& name, const Tolerance& tolerance = {}) {
  const json reference = reference_of(name);
  const json& settings = reference.at("settings");
  Detector detector(corpus_path(reference.at("model")),
                    {.input_width = settings.at("width"), .input_height = settings.at("height")});
  int compared = 0;
  std::vector<std::string> unmatched;
  for (const auto& entry : reference.at("images").items()) {
    const auto look_for = [&](const Boxes& wanted, const Boxes& among, const char* kind) {
      for (const Detection& box : wanted) {
        ++compared;
        const bool is_found =
            std::ranges::any_of(among, [&](const Detection& other) { return is_close(box, other, tolerance); });
        if (!is_found && !is_borderline(box, among, tolerance)) {
          unmatched.push_back(format("{}: {} class {} at {}, {}", entry.key(), kind, box.class_index, box.x1, box.y1));
        }
      }
    };
    const std::span<const Detection> found = detector.detect_file(corpus_path(entry.key()));
    const Boxes ours(found.begin(), found.end());
    look_for(boxes_of(entry.value()), ours, "missed");
    look_for(ours, boxes_of(entry.value()), "extra");
  }
  EXPECT_GT(compared, 0);
  EXPECT_LE(static_cast<double>(unmatched.size()), tolerance.unmatched_share * compared)
      << ::testing::PrintToString(unmatched);
}

// The part `crop` of a picture, stretched, as packed RGB.
std::vector<std::uint8_t> stretched(const std::string& path, std::optional<std::array<int, 4>> crop,
                                    vision::Size size) {
  const media::Picture picture(path);
  const auto [width, height] = picture.size();
  std::vector<std::uint8_t> whole;
  const auto append_rows = [](RowSource& rows, std::vector<std::uint8_t>& out) {
    for (int y = 0; y < rows.height(); ++y) std::copy_n(rows.row(y), rows.width() * 3, std::back_inserter(out));
  };
  append_rows(*picture.rows(vision::letterbox(picture.size(), picture.size(), vision::Fit::stretch)), whole);
  const auto [x1, y1, x2, y2] = crop.value_or(std::array{0, 0, width, height});
  vision::LetterboxRows rows;
  rows.start(PixelView{&whole.at((y1 * width + x1) * 3), x2 - x1, y2 - y1, width * 3},
             vision::letterbox({x2 - x1, y2 - y1}, size, vision::Fit::stretch));
  std::vector<std::uint8_t> pixels;
  append_rows(rows, pixels);
  return pixels;
}

const float* first_output(Model& model, DataType type, const std::vector<std::int64_t>& shape, const void* data) {
  const TensorView input{type, shape, data};
  return static_cast<const float*>(model.run({&input, 1})[0].data);
}

class Corpus : public ::testing::Test {
  void SetUp() override { THIMBLE_SKIP_WITHOUT_CORPUS(); }
};

TEST_F(Corpus, Yolov5) { expect_reference_boxes("yolov5n"); }
TEST_F(Corpus, Yolov5WithDynamicAxes) { expect_reference_boxes("yolov5n-dynamic"); }
TEST_F(Corpus, Yolov5WithOneClass) { expect_reference_boxes("plate-detector-yolov5n"); }
TEST_F(Corpus, Yolov8) { expect_reference_boxes("yolov8n"); }
TEST_F(Corpus, Yolox) { expect_reference_boxes("yolox-nano"); }

// The reference's scores and boxes were rounded to half precision, so now and then a box's near twin wins there.
TEST_F(Corpus, Yolov5InHalfPrecision) { expect_reference_boxes("yolov5n-fp16", {.unmatched_share = 0.01}); }

// Rounding differences grow through a quantised network; scripts/checks/coco-map holds it to its mAP.
TEST_F(Corpus, Yolov5Quantised) {
  expect_reference_boxes("yolov5n-int8-qdq", {.score = 0.1F, .pixels = 16, .unmatched_share = 0.1});
}

TEST_F(Corpus, Classifier) {
  constexpr int kSide = 224;
  constexpr float kMeanBgr[] = {104, 117, 123};
  const json reference = reference_of("squeezenet1.1-fp16");
  Model model(corpus_path(reference.at("model")));
  for (const auto& entry : reference.at("images").items()) {
    const std::vector<std::uint8_t> rgb = stretched(corpus_path(entry.key()), std::nullopt, {kSide, kSide});
    std::vector<float> planes(rgb.size());
    for (std::size_t i = 0; i < rgb.size(); ++i) {
      planes[(2 - i % 3) * kSide * kSide + i / 3] = static_cast<float>(rgb[i]) - kMeanBgr[2 - i % 3];
    }
    const float* scores = first_output(model, DataType::float32, {1, 3, kSide, kSide}, planes.data());
    for (const json& top : entry.value()) {
      EXPECT_NEAR(scores[top.at("class").get<int>()], top.at("score").get<float>(), 0.01) << entry.key();
    }
  }
}

TEST_F(Corpus, PlateReader) {
  constexpr std::string_view kAlphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_";
  const json reference = reference_of("plate-reader-cct-xs");
  Model model(corpus_path("models/plate-reader-cct-xs.onnx"));
  for (const auto& entry : reference.at("images").items()) {
    for (const json& plate : entry.value()) {
      const auto pixels = stretched(corpus_path(entry.key()), plate.at("box").get<std::array<int, 4>>(), {128, 64});
      const float* slot = first_output(model, DataType::uint8, {1, 64, 128, 3}, pixels.data());
      std::string text;
      for (const json& score : plate.at("slot_scores")) {
        const float* best = std::max_element(slot, slot + kAlphabet.size());
        EXPECT_NEAR(*best, score.get<float>(), 0.001) << entry.key();
        if (kAlphabet[best - slot] != '_') text += kAlphabet[best - slot];
        slot += kAlphabet.size();
      }
      EXPECT_EQ(text, plate.at("text").get<std::string>());
    }
  }
}

}  // namespace
}  // namespace thimble
