// detect, classify and run as a user calls them, on generated models whose answers are known.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "media/npy.h"
#include "media/picture.h"
#include "support/corpus.h"
#include "support/encode_picture.h"
#include "support/onnx_writer.h"
#include "support/pixels.h"
#include "support/run_program.h"
#include "support/temporary_folder.h"
#include "support/yolo_model.h"

namespace thimble::testing {
namespace {

using Json = nlohmann::json;
using Words = std::vector<std::string>;

#define EXPECT_HOLDS(text, part) EXPECT_NE((text).find(part), std::string::npos) << (text)

Words lines_of(const std::string& text) {
  std::istringstream stream(text);
  Words lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Program : public ::testing::Test {
 protected:
  ProgramResult thimble(const Words& words, const std::string& input = {}) const {
    return run_program(joined({THIMBLE_PROGRAM}, words), {.input = input, .folder = folder_.path()});
  }

  ProgramResult shell(const std::string& script) const {
    return run_program({"bash", "-c", script, THIMBLE_PROGRAM}, {.folder = folder_.path()});
  }

  void expect_refusal(const Words& words, int status, const std::string& cause) const {
    const ProgramResult result = thimble(words);
    EXPECT_EQ(result.status, status) << result;
    EXPECT_EQ(result.out, "");
    EXPECT_HOLDS(result.err, cause);
  }

  // The budget that a refusal names.
  std::string smallest_budget(const Words& words) const {
    const ProgramResult result = thimble(joined(words, {"--budget", "1M"}));
    EXPECT_EQ(result.status, 3) << result;
    EXPECT_EQ(result.out, "");
    const std::string last = lines_of(result.err).back();
    return last.substr(last.rfind(' ') + 1);
  }

  void expect_to_stay_within(const std::string& budget, const Words& words) const {
    const Words timed{"/usr/bin/time", "-f", "%M", THIMBLE_PROGRAM};
    const ProgramResult result =
        run_program(joined(joined(timed, words), {"--budget", budget}), {.folder = folder_.path()});
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_LE(std::stod(lines_of(result.err).back()), std::stod(budget) * 1024);
  }

  TemporaryFolder folder_;
};

TEST_F(Program, RefusesAWrongCommandLine) {
  expect_refusal({"detect"}, 2, "SOURCE");
  expect_refusal({"classify", "a.jpg"}, 2, "--model");
  for (const char* wrong :
       {"--conf=25", "--iou=x", "--max-det=0", "--format=xml", "--budget=0", "--budget=lots", "--threads=0",
        "--imgsz=0", "--imgsz=1x2x3", "--head=ssd", "--device=gpu", "--mean=1,2", "--std=0", "--nonsense"}) {
    const std::string word = wrong;
    expect_refusal({"detect", "-m", "a.onnx", "a.jpg", word}, 2, word.substr(0, word.find('=')));
  }
}

TEST_F(Program, HandsCommandsToHelpers) {
  EXPECT_HOLDS(thimble({"cow", "--help"}).out, "thimble cow");
  EXPECT_EQ(thimble({"cow", "--nonsense"}).status, 2);
  EXPECT_HOLDS(shell(R"(cp "$0" moved && ./moved cow x)").err, "thimble-cow is missing");
}

// Each further library costs every run its pages.
TEST_F(Program, NeedsOnlyTheCLibrary) {
  const ProgramResult result = shell(R"(readelf -d "$0" | sed -n 's/.*NEEDED.*\[\([a-z0-9]*\).*/\1/p')");
  const Words needed = lines_of(result.out);
  std::set<std::string> others(needed.begin(), needed.end());
  EXPECT_EQ(others.erase("libc"), 1) << result;
  for (const char* allowed : {"libm", "ld", "libpthread", "libdl"}) others.erase(allowed);
  EXPECT_EQ(others, std::set<std::string>());
}

class Detect : public Program {
 protected:
  Detect() {
    write_onnx(make_yolo_model({}), folder_.path("m.onnx"));
    folder_.write("a.png", png_);
  }

  ProgramResult detect(const Words& words, const std::string& input = {}) const {
    return thimble(joined({"detect", "-m", "m.onnx"}, words), input);
  }

  Words labels_found(const Words& options) const {
    const ProgramResult result = detect(joined({"a.png"}, options));
    EXPECT_EQ(result.status, 0) << result;
    const Json line = Json::parse(result.out);
    Words labels;
    for (const Json& found : line.at("detections")) labels.push_back(found.at("label"));
    std::ranges::sort(labels);
    return labels;
  }

  const YoloScene scene_ = make_yolo_scene({});
  const std::string png_ = encode_png(scene_.rgb, scene_.width, scene_.height);
};

TEST_F(Detect, PrintsJsonLinesInPixelsOfTheSource) {
  const vision::Size size{scene_.width, scene_.height};
  const vision::Size doubled{2 * size.width, 2 * size.height};
  Bytes pixels;
  for (int i = 0; i < doubled.width * doubled.height; ++i) {
    const auto pixel = scene_.rgb.begin() + 3 * (i / doubled.width / 2 * size.width + i % doubled.width / 2);
    pixels.insert(pixels.end(), pixel, pixel + 3);
  }
  const std::string name = "é \"b\"\n.JPG";
  folder_.write(name, encode_png(pixels, doubled.width, doubled.height));

  const ProgramResult result = detect({name});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.err, "");
  Json line = Json::parse(result.out);
  const Json detections = line.at("detections");
  line.erase("detections");
  EXPECT_EQ(line, (Json{{"source", name}, {"frame", 0}, {"width", doubled.width}, {"height", doubled.height}}));
  ASSERT_EQ(detections.size(), scene_.objects.size());
  for (std::size_t i = 0; i < detections.size(); ++i) {
    const vision::Candidate& object = scene_.objects[i];
    EXPECT_EQ(detections[i].at("class"), object.class_index);
    EXPECT_EQ(detections[i].at("label"), "class" + std::to_string(object.class_index));
    EXPECT_NEAR(detections[i].at("score").get<double>(), object.score, 1e-3);
    EXPECT_EQ(detections[i].at("box"), (Json{2 * object.x1, 2 * object.y1, 2 * object.x2, 2 * object.y2}));
  }
}

TEST_F(Detect, PrintsTheOtherFormats) {
  const vision::Candidate& best = scene_.objects[0];
  EXPECT_EQ(lines_of(detect({"a.png", "--format=table"}).out).at(0), "a.png  128x96  3 objects");

  const std::string first = format("{} {:g} {:g} {:g} {:g}", best.class_index, (best.x1 + best.x2) / 256,
                                   (best.y1 + best.y2) / 192, (best.x2 - best.x1) / 128, (best.y2 - best.y1) / 96);
  const std::string yolo = detect({"a.png", "--format=yolo", "--save=out"}).out;
  EXPECT_EQ(lines_of(yolo).at(0), first);
  EXPECT_EQ(read_file(folder_.path("out/a.txt")), yolo);
  const Words two = lines_of(detect({"a.png", "a.png", "--format=yolo", "--save-conf"}).out);
  EXPECT_EQ(two.at(4), "# a.png");
  EXPECT_NEAR(std::stod(two.at(1).substr(first.size())), best.score, 1e-3);

  folder_.write("0042.png", png_);
  const Json coco = Json::parse(detect({"0042.png", "missing.png", "a.png", "--format=coco"}).out);
  ASSERT_EQ(coco.size(), 6);
  EXPECT_EQ(coco[0].at("image_id"), 42);
  EXPECT_EQ(coco[3].at("image_id"), "a");
  EXPECT_EQ(coco[0].at("category_id"), best.class_index);
  EXPECT_NEAR(coco[0].at("bbox")[2].get<double>(), best.x2 - best.x1, 0.01);
  EXPECT_EQ(Json::parse(detect({"a.png", "--format=coco", "--conf=1"}).out), Json::array());
}

TEST_F(Detect, SelectsAndNamesClasses) {
  folder_.write("names.txt", "\xEF\xBB\xBFred\r\ngreen light\r\nblue\r\n\r\n");
  EXPECT_EQ(labels_found({"--classes", "0,2"}), (Words{"class0", "class2"}));
  EXPECT_EQ(labels_found({"--labels=names.txt", "--classes=Green light", "--classes=2"}),
            (Words{"blue", "green light"}));
  EXPECT_EQ(labels_found({"--max-det=1"}).size(), 1);
  EXPECT_EQ(labels_found({"--head=yolov5", "--threads=3", "--device=cpu"}).size(), 3);
  EXPECT_EQ(labels_found({"--std=100000"}), Words());
  expect_refusal({"detect", "-m", "m.onnx", "a.png", "--classes=cat"}, 2, "\"cat\"");
  expect_refusal({"detect", "-m", "m.onnx", "a.png", "--classes=3"}, 1, "no class 3");
  expect_refusal({"detect", "-m", "m.onnx", "a.png", "--labels", folder_.write("two.txt", "a\nb\n")}, 1,
                 "names 2 classes, but the model has 3");
}

TEST_F(Detect, TakesEightyUnnamedClassesForCoco) {
  graph::Graph model = make_yolo_model({.classes = 80});
  model.metadata.clear();
  write_onnx(model, folder_.path("m.onnx"));
  EXPECT_EQ(labels_found({"--classes=person,car"}), (Words{"car", "person"}));
  EXPECT_EQ(Json::parse(detect({"a.png", "--classes=car", "--format=coco"}).out).at(0).at("category_id"), 3);
}

TEST_F(Detect, GoesOnPastBadPictures) {
  folder_.write("in/1.jpg", encode_jpeg(noise({64, 64}), 64, 64).substr(0, 2000));
  folder_.write("in/2.png", png_);
  folder_.write("in/notes.txt", "not a picture");
  const ProgramResult result = detect({"in", "missing.jpg"});
  EXPECT_EQ(result.status, 1);
  const Words lines = lines_of(result.out);
  ASSERT_EQ(lines.size(), 3) << result;
  EXPECT_HOLDS(lines[0], R"({"source":"in/1.jpg","error":"JPEG data ends at byte 2000, in row )");
  EXPECT_EQ(Json::parse(lines[1]), Json::parse(detect({"in/2.png"}).out));
  EXPECT_HOLDS(lines[2], "No such file");
  ASSERT_EQ(lines_of(result.err).size(), 3);
  EXPECT_EQ(lines_of(result.err)[2], "skipped 1 file that is no picture or video: in/notes.txt");
}

TEST_F(Detect, SaysOnceWhatIsWrongWithTheModelOrTheSources) {
  folder_.write("cut.onnx", read_file(folder_.path("m.onnx")).substr(0, 1000));
  folder_.write("lfs.onnx", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n");
  folder_.write("empty/below/a.png", png_);
  expect_refusal({"detect", "-m", "none.onnx", "a.png"}, 1, "none.onnx");
  expect_refusal({"detect", "-m", "cut.onnx", "a.png", "a.png"}, 1, "cut.onnx");
  expect_refusal({"detect", "-m", "lfs.onnx", "a.png"}, 1, "LFS");
  expect_refusal({"detect", "-m", "m.onnx", "a.png", "--imgsz=100", "--head=yolov5"}, 1, "fixed");
  expect_refusal({"detect", "-m", "m.onnx", "empty"}, 1, "--recursive");
  expect_refusal({"classify", "-m", "m.onnx", "a.png"}, 1, "thimble detect");
  EXPECT_EQ(detect({"-r", "empty"}).status, 0);
}

TEST_F(Detect, SavesEqualNamesApartAndNeverOverASource) {
  for (const char* name : {"x/a.png", "x/a-2.png", "y/A.jpg"}) folder_.write(name, png_);
  ASSERT_EQ(detect({"a.png", "x", "y", "--save=out/new", "--save-txt=x"}).status, 0);
  EXPECT_EQ(folder_.list("out/new"), (Words{"A-4.png", "a-2.png", "a-3.png", "a.png"}));
  EXPECT_EQ(folder_.list("x"), (Words{"A-4.txt", "a-2.png", "a-2.txt", "a-3.txt", "a.png", "a.txt"}));
  EXPECT_TRUE(all_rows(*media::Picture(folder_.path("out/new/a.png")).full_rows({})) != scene_.rgb);

  ASSERT_EQ(symlink("x/a.png", folder_.path("link.png").c_str()), 0);
  expect_refusal({"detect", "-m", "m.onnx", "a.png", "--save=y/.."}, 2, "would overwrite");
  expect_refusal({"detect", "-m", "m.onnx", "link.png", "--save=x"}, 2, "would overwrite");
  expect_refusal({"detect", "-m", "m.onnx", "a.png", "--save=m.onnx"}, 1, "cannot make the folder");
}

TEST_F(Detect, WorksInPipelines) {
  const Json expected = Json::parse(detect({"a.png"}).out).at("detections");
  EXPECT_EQ(Json::parse(detect({"-", "--save=out"}, png_).out).at("detections"), expected);
  EXPECT_EQ(folder_.list("out"), Words{"stdin.png"});
  EXPECT_EQ(Json::parse(shell(R"("$0" detect -m m.onnx <(cat a.png))").out).at("detections"), expected);
}

TEST_F(Detect, ShowsATableAndProgressOnATerminalAndStatsOnRequest) {
  const ProgramResult result = shell(R"(TERM=xterm T=$0 script -qec '"$T" detect -m m.onnx a.png a.png' /dev/null)");
  EXPECT_HOLDS(result.out, "] 1/2");
  EXPECT_HOLDS(result.out, "\r\x1B[Ka.png  128x96");
  const std::string stats = detect({"a.png", "--stats"}).err;
  for (const char* row : {"decode and resize", "network", "suppression", "arena", "peak RSS"}) EXPECT_HOLDS(stats, row);
  EXPECT_HOLDS(stats, "1x3x96x128\n");
  EXPECT_HOLDS(stats, "float32 in ");
}

TEST_F(Detect, KeepsTheNamedBudgetWhileSavingATurned48MegapixelPicture) {
  const Bytes row(std::size_t{3} * 8000, 128);
  folder_.write("big.jpg", encode_jpeg(row, 8000, 6000, {.orientation = 6}));
  const Words words{"detect", "-m", "m.onnx", "a.png", "big.jpg", "--save=out"};
  const std::string budget = smallest_budget(words);
  EXPECT_LT(std::stod(budget), 12);
  expect_to_stay_within(budget, words);
  EXPECT_EQ(media::Picture(folder_.path("out/big.jpg")).size(), (vision::Size{6000, 8000}));
}

TEST_F(Detect, RefusesACostlyPictureAlone) {
  folder_.write("slow.jpg", encode_jpeg(Bytes(std::size_t{3} * 2000, 128), 2000, 2000, {.is_progressive = true}));
  const ProgramResult result = detect({"slow.jpg", "a.png", "--budget=12M"});
  EXPECT_EQ(result.status, 3);
  EXPECT_HOLDS(lines_of(result.out).at(0), "progressive JPEG");
  EXPECT_HOLDS(lines_of(result.out).at(1), "class0");
  const Words words{"detect", "-m", "m.onnx", "a.png", "slow.jpg"};
  expect_to_stay_within(smallest_budget(words), words);
}

graph::TensorId add_node(graph::Graph& model, const char* op, std::vector<graph::TensorId> inputs) {
  const graph::TensorId output = model.add({});
  model.nodes.push_back({.op = op, .inputs = std::move(inputs), .outputs = {output}});
  return output;
}

graph::TensorId add_input(graph::Graph& model, const char* name, const graph::Shape& shape) {
  model.inputs.push_back({name, model.add({.name = name, .shape = shape})});
  return model.inputs.back().tensor;
}

// The logit of each of this model's three classes is the mean of a channel.
class Classify : public Program {
 protected:
  void write_model(bool ends_in_softmax) const {
    graph::Graph model;
    const graph::TensorId pooled = add_node(model, "GlobalAveragePool", {add_input(model, "x", {1, 3, 8, 8})});
    const graph::TensorId logits = add_node(model, "Flatten", {pooled});
    model.outputs.push_back({"y", ends_in_softmax ? add_node(model, "Softmax", {logits}) : logits});
    write_onnx(model, folder_.path("m.onnx"));
    folder_.write("a.png", encode_png(Bytes{255, 51, 0}, 1, 1));
  }

  void expect_logits(const Words& options, const std::array<double, 3>& logits) const {
    const ProgramResult result = thimble(joined({"classify", "-m", "m.onnx", "a.png"}, options));
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_EQ(result.err.find("assuming") != std::string::npos, options.empty());
    const Json classes = Json::parse(result.out).at("classes");
    ASSERT_EQ(classes.size(), 3);
    const double sum = std::exp(logits[0]) + std::exp(logits[1]) + std::exp(logits[2]);
    for (const Json& each : classes) {
      EXPECT_NEAR(each.at("score").get<double>(), std::exp(logits.at(each.at("class"))) / sum, 1e-4) << result;
    }
    EXPECT_GE(classes[0].at("score"), classes[1].at("score"));
  }
};

TEST_F(Classify, GivesProbabilitiesUnderEachPreprocessing) {
  const std::array imagenet{(1 - 0.485) / 0.229, (0.2 - 0.456) / 0.224, -0.406 / 0.225};
  for (const bool ends_in_softmax : {false, true}) {
    write_model(ends_in_softmax);
    expect_logits({}, imagenet);
    expect_logits({"--mean=0.485,0.456,0.406", "--std=0.229,0.224,0.225"}, imagenet);
    expect_logits({"--preprocess=inception", "--channels=bgr"}, {-1, -0.6, 1});
    expect_logits({"--mean=254,51,2", "--fit=stretch"}, {1, 0, -2});
    expect_logits({"--std=255"}, {1, 0.2, 0});
  }
}

TEST_F(Classify, PrintsTheTopLabels) {
  write_model(false);
  folder_.write("data.yaml", "names: [red, green, blue]\n");
  const Words words{"classify", "-m", "m.onnx", "a.png", "--labels=data.yaml", "-k1", "--format=table", "--std=255"};
  EXPECT_EQ(thimble(words).out, "a.png  1x1\n  0.5503  red\n");
  expect_to_stay_within(smallest_budget(words), words);
  expect_refusal({"detect", "-m", "m.onnx", "a.png"}, 1, "thimble run");
}

TEST_F(Classify, MatchesTheCorpusReference) {
  THIMBLE_SKIP_WITHOUT_CORPUS();
  const Json reference = Json::parse(read_file(corpus_path("references/squeezenet1.1-fp16.json")));
  Words words{"classify", "-m", corpus_path("models/squeezenet1.1-fp16.onnx"), "--preprocess=caffe"};
  for (const auto& entry : reference.at("images").items()) words.push_back(corpus_path(entry.key()));
  const ProgramResult result = thimble(words);
  ASSERT_EQ(result.status, 0) << result;
  std::istringstream lines(result.out);
  for (const auto& [name, expected] : reference.at("images").items()) {
    Json line;
    lines >> line;
    const Json best = line.at("classes").at(0);
    EXPECT_EQ(best.at("class"), expected[0].at("class")) << name;
    EXPECT_NEAR(best.at("score").get<double>(), expected[0].at("score").get<double>(), 0.01) << name;
  }
}

class Run : public Program {
 protected:
  Run() {
    graph::Graph model;
    const std::vector inputs{add_input(model, "a", {-1, 2}), add_input(model, "b", {2})};
    model.outputs = {{"../sum", add_node(model, "Add", inputs)}, {"../Sum", add_node(model, "Mul", inputs)}};
    write_onnx(model, folder_.path("m.onnx"));
    write("a=1.npy", {2, 2}, {1, 2, 3, 4});
    write("b.npy", {2}, {10, 20});
  }

  void write(const char* name, const std::vector<std::int64_t>& shape, const std::vector<float>& values) const {
    media::write_npy(folder_.path(name), DataType::float32, shape, std::as_bytes(std::span(values)));
  }

  std::vector<float> read(const char* name) const {
    const media::NpyFile file(folder_.path(name));
    std::vector<float> values(file.data_bytes() / sizeof(float));
    file.read(std::as_writable_bytes(std::span(values)));
    return values;
  }

  const Words words_{"run", "m.onnx", "--output", "out", "--input", "b=b.npy"};
};

TEST_F(Run, WritesEachOutputInsideTheFolder) {
  const ProgramResult result = thimble(joined(words_, {"--input", "a=a=1.npy"}));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(read("out/_.._sum.npy"), (std::vector<float>{11, 22, 13, 24}));
  EXPECT_EQ(read("out/_.._Sum-2.npy"), (std::vector<float>{10, 40, 30, 80}));
  EXPECT_HOLDS(result.out, "2x2");
}

TEST_F(Run, CountsItsInputsTowardsTheBudget) {
  write("large.npy", {1 << 20, 2}, std::vector<float>(2 << 20, 1));
  const Words words = joined(words_, {"--input", "a=large.npy"});
  expect_to_stay_within(smallest_budget(words), words);
}

TEST_F(Run, SaysWhatTheModelTakes) {
  expect_refusal(words_, 2, "--input a=FILE.npy is missing; the model takes a (float32 ?x2), b (float32 2)");
  expect_refusal(joined(words_, {"--input", "c=b.npy"}), 2, "names no input");
  expect_refusal(joined(words_, {"--input", "b=b.npy"}), 2, "given twice");
  expect_refusal(joined(words_, {"--input", "a=b.npy"}), 1, "the model takes ?x2");
  expect_refusal(joined(words_, {"--input", "a=m.onnx"}), 1, "as a .npy file");
  EXPECT_FALSE(exists(folder_.path("out")));
}

}  // namespace
}  // namespace thimble::testing
