// `thimble plates` and PlateReader as a user calls them, on the drawn examples and on the corpus.
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "media/picture.h"
#include "support/corpus.h"
#include "support/encode_picture.h"
#include "support/errors.h"
#include "support/pixels.h"
#include "support/run_program.h"
#include "support/temporary_folder.h"
#include "thimble/plate_reader.h"

namespace thimble::testing {
namespace {

using Json = nlohmann::json;
using Words = std::vector<std::string>;

constexpr const char* kRegistration = "C2874HY";  // Of examples/car.jpg.
constexpr vision::Size kCarSize{960, 640};

std::string car() { return source_path("examples/car.jpg"); }

Bytes car_pixels() { return all_rows(*media::Picture(car()).full_rows("")); }

Words command_of(const Words& words, Words command = {}) {
  command.insert(command.end(), {THIMBLE_PROGRAM, "plates"});
  command.insert(command.end(), words.begin(), words.end());
  return command;
}

std::vector<Json> records(const Words& words) {
  const ProgramResult result = run_program(command_of(words));
  EXPECT_EQ(result.status, 0) << result;
  std::vector<Json> all;
  std::istringstream lines(result.out);
  for (std::string line; std::getline(lines, line);) all.push_back(Json::parse(line));
  return all;
}

Words texts_of(const std::vector<Json>& items) {
  Words texts;
  for (const Json& item : items) texts.push_back(item["text"]);
  return texts;
}

Words read_picture(const Words& words) { return texts_of(records(words).at(0)["detections"]); }

void expect_refusal(const Words& words, int status, const std::string& cause) {
  const ProgramResult result = run_program(command_of(words));
  EXPECT_EQ(result.status, status) << result;
  EXPECT_NE(result.err.find(cause), std::string::npos) << result;
}

std::string last_word(const std::string& text) {
  const std::size_t start = text.find_last_of(" \n", text.size() - 2) + 1;
  return text.substr(start, text.size() - 1 - start);
}

void expect_to_keep_the_budget_it_names(Words words) {
  words.insert(words.end(), {"--budget", "1M"});
  const ProgramResult refusal = run_program(command_of(words));
  ASSERT_EQ(refusal.status, 3) << refusal;
  for (const double mebibytes : {std::stod(last_word(refusal.err)), std::stod(last_word(refusal.err)) + 4}) {
    words.back() = std::to_string(static_cast<int>(mebibytes * 1024)) + "K";
    const ProgramResult result = run_program(command_of(words, {"/usr/bin/time", "-f", "%M"}));
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_LE(std::stod(last_word(result.err)), mebibytes * 1024);
  }
}

TEST(Plates, ReadsAndMarksThePlateWithTheBuiltInModels) {
  const TemporaryFolder folder;
  const std::vector<Json> pictures = records({car(), source_path("examples/coffee.jpg"), "--save", folder.path()});
  ASSERT_EQ(texts_of(pictures.at(0)["detections"]), Words{kRegistration});
  const Json& plate = pictures[0]["detections"][0];
  EXPECT_GT(plate["text_confidence"], 0.8);
  const float drawn[] = {405, 474, 555, 506};
  for (int edge = 0; edge < 4; ++edge) EXPECT_NEAR(plate["box"][edge], drawn[edge], 8);
  EXPECT_EQ(pictures.at(1)["detections"].size(), 0);
  EXPECT_EQ(folder.list(), (Words{"car.jpg", "coffee.jpg"}));
}

TEST(Plates, LeavesAPlateOfAnotherPatternUnread) {
  EXPECT_EQ(read_picture({car(), "--pattern", "@ #### @@"}), Words{kRegistration});
  EXPECT_EQ(read_picture({car(), "--pattern", "es"}), Words{""});
}

TEST(Plates, WarnsOfACountryInCapitals) {
  expect_refusal({car(), "--pattern", "FR"}, 0, "for the country, write fr");
  EXPECT_EQ(PlateReader({.pattern = "de|FR"}).warnings().size(), 1);
  EXPECT_EQ(PlateReader({.pattern = "de|fr"}).warnings().size(), 0);
}

TEST(Plates, CropsFromAPictureThatIsStoredTurned) {
  const Bytes upright = car_pixels();
  Bytes turned;
  for (int x = kCarSize.width - 1; x >= 0; --x) {
    for (int y = 0; y < kCarSize.height; ++y) {
      const auto pixel = upright.begin() + std::ptrdiff_t{3} * (y * kCarSize.width + x);
      turned.insert(turned.end(), pixel, pixel + 3);
    }
  }
  const TemporaryFolder folder;
  const std::string path =
      folder.write("a.jpg", encode_jpeg(turned, kCarSize.height, kCarSize.width, {.orientation = 6}));
  EXPECT_EQ(read_picture({path}), Words{kRegistration});
  expect_to_keep_the_budget_it_names({car(), path, source_path("examples/coffee.jpg"), "--save", folder.path("out")});
}

TEST(Plates, NamesWhatIsWrong) {
  expect_refusal({car(), "--pattern", "[AB"}, 2, "--pattern");
  expect_refusal({car(), "--decoding", "beam"}, 2, "slots or ctc");
  expect_refusal({car(), "--alphabet", "0123456789_"}, 1, "11 symbols");
  expect_refusal({car(), "--reader", "absent.onnx"}, 1, "absent.onnx");
  expect_refusal({car(), "--reader", source_path("models/plate-detector.onnx")}, 1, "the reader's output");
}

TEST(Plates, FindsItsModelsUnderAnyPrefix) {
  const TemporaryFolder prefix;
  const auto in_prefix = [&](const std::string& script) {
    return run_program({"bash", "-c", script, THIMBLE_PROGRAM, source_path("models"), car()},
                       {.folder = prefix.path()});
  };
  const ProgramResult missing = in_prefix(
      R"(mkdir -p a/bin && cp "$0" a/bin && cp -r "${0%/*}/libexec" a && ln -s a/bin/thimble . && ./thimble plates "$2")");
  EXPECT_NE(missing.err.find("share/thimble/models"), std::string::npos) << missing;
  const ProgramResult found =
      in_prefix(R"(mkdir -p a/share/thimble && cp -r "$1" a/share/thimble && ./thimble plates "$2")");
  EXPECT_NE(found.out.find(kRegistration), std::string::npos) << found;
}

TEST(Plates, GivesTheReferenceWithTheCorpusModels) {
  THIMBLE_SKIP_WITHOUT_CORPUS();
  const Json reference = Json::parse(read_file(corpus_path("references/plate-reader-cct-xs.json")))["images"];
  Words words{"-m", corpus_path("models/plate-detector-yolov5n.onnx"), "--reader",
              corpus_path("models/plate-reader-cct-xs.onnx")};
  for (const auto& [name, plates] : reference.items()) words.push_back(corpus_path(name));
  const std::vector<Json> pictures = records(words);
  ASSERT_EQ(pictures.size(), reference.size());
  auto picture = pictures.begin();
  for (const Json& expected : reference) {
    const Json& actual = (*picture++)["detections"];
    ASSERT_EQ(actual.size(), expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      // The reference's crops are resized in another way, which is enough to change a guess.
      const bool is_guess = std::ranges::min(expected[i]["slot_scores"].get<std::vector<float>>()) < 0.9F;
      EXPECT_TRUE(is_guess || actual[i]["text"] == expected[i]["text"]) << actual[i] << expected[i];
      EXPECT_NEAR(actual[i]["score"], expected[i]["score"], 0.001);
      for (int edge = 0; edge < 4; ++edge) EXPECT_NEAR(actual[i]["box"][edge], expected[i]["box"][edge], 0.1);
    }
  }
  expect_to_keep_the_budget_it_names(words);
}

std::string barrier() { return source_path("examples/barrier.mp4"); }

// The last of the six has two rows.
void expect_the_drawn_vehicles(const std::vector<Json>& events) {
  Words texts = texts_of(events);
  std::ranges::sort(texts);
  EXPECT_EQ(texts, (Words{"59ZEN64", "C2874HY", "KX7351R", "TH482MB", "WL396PA", "YS71358"}));
}

TEST(PlatesInVideo, GivesOneEventAndOneCropForEachVehicle) {
  const TemporaryFolder folder;
  const std::vector<Json> events = records({barrier(), "--save-crops", folder.path()});
  expect_the_drawn_vehicles(events);
  EXPECT_EQ(folder.list().size(), events.size());
  const Json& waiting = events.at(1);
  EXPECT_NEAR(waiting["last_seen"], 7.8, 0.3);
  const vision::Size crop = media::Picture(waiting["crop"].get<std::string>()).size();
  EXPECT_NEAR(crop.width, (waiting["box"][2].get<double>() - waiting["box"][0].get<double>()) * 1.2, 2);
}

TEST(PlatesInVideo, GivesAnEventForAVehicleThatIsUnread) {
  EXPECT_EQ(texts_of(records({barrier(), "--pattern", "@@####@", "--max-frames", "75"})), (Words{"", "KX7351R"}));
}

TEST(PlatesInVideo, ReportsAWaitingVehicleEarlyWithinTheBudget) {
  const std::vector<Json> events = records({barrier(), "--report", "early"});
  expect_the_drawn_vehicles(events);
  EXPECT_LT(events.at(1)["last_seen"], 6);
  expect_to_keep_the_budget_it_names({barrier(), "--max-frames", "30"});
}

TEST(PlateReader, ReadsFilesBytesAndPixelsAlike) {
  PlateReader reader;
  const std::span<const Plate> plates = reader.read_file(car());
  ASSERT_EQ(plates.size(), 1);
  const std::vector<Plate> kept(plates.begin(), plates.end());
  const Plate& first = kept[0];
  EXPECT_EQ(first.text, kRegistration);
  EXPECT_ERROR(reader.read_file(source_path("LICENSE")), "not a picture");

  const std::string bytes = read_file(car());
  const Bytes pixels = car_pixels();
  for (const bool is_encoded : {true, false}) {
    const std::span<const Plate> again =
        is_encoded ? reader.read_encoded(std::as_bytes(std::span(bytes))) : reader.read(rgb_view(pixels, kCarSize));
    ASSERT_EQ(again.size(), 1);
    EXPECT_EQ(again[0].text_confidence, first.text_confidence);
    EXPECT_EQ(again[0].x1, first.x1);
  }
}

TEST(PlateReader, ReadsMorePlatesThanOnePassCuts) {
  const Bytes one = car_pixels();
  Bytes nine;
  for (int y = 0; y < 3 * 320; ++y) {
    const auto row = one.begin() + std::ptrdiff_t{3} * ((y % 320 + 300) * kCarSize.width + 280);
    for (int copy = 0; copy < 3; ++copy) nine.insert(nine.end(), row, row + std::ptrdiff_t{3} * 400);
  }
  PlateReader reader;
  Words texts;
  for (const Plate& plate : reader.read(rgb_view(nine, {3 * 400, 3 * 320}))) texts.push_back(plate.text);
  EXPECT_EQ(texts, Words(9, kRegistration));
}

TEST(PlateReader, WorksInTheBudgetThatARefusalNames) {
  std::size_t needed = 0;
  try {
    PlateReader({}, {.budget_bytes = 1}).read_file(car());
  } catch (const BudgetError& error) {
    needed = error.needed_bytes();
  }
  ASSERT_GT(needed, 0);
  EXPECT_EQ(PlateReader({}, {.budget_bytes = needed}).read_file(car()).size(), 1);
}

}  // namespace
}  // namespace thimble::testing
