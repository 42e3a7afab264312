// The C++ library as a user's program sees it, for front_ends.py. It prints what it finds as one JSON object.
//
//   parity_driver PICTURE BUDGET_BYTES full|half cpu|cuda|auto DETECTOR [READER]
#include <thimble/detector.h>
#include <thimble/error.h>
#include <thimble/plate_reader.h>

#include <cstdio>
#include <exception>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

namespace {

using Json = nlohmann::json;

Json start_answer(std::span<const std::string> warnings) {
  return {{"warnings", std::vector(warnings.begin(), warnings.end())}, {"found", Json::array()}};
}

Json detect(const std::string& picture, const std::string& model, const thimble::Resources& resources,
            thimble::Precision precision, thimble::Device device) {
  thimble::Detector detector(thimble::Model(model, resources, precision, device));
  Json answer = start_answer(detector.warnings());
  for (const thimble::Detection& found : detector.detect_file(picture)) {
    answer["found"].push_back({{"label", detector.label(found.class_index)},
                               {"score", found.score},
                               {"box", {found.x1, found.y1, found.x2, found.y2}}});
  }
  return answer;
}

Json read_plates(const std::string& picture, const thimble::PlateReaderOptions& options,
                 const thimble::Resources& resources, thimble::Precision precision, thimble::Device device) {
  thimble::PlateReader reader(options, resources, {}, precision, device);
  Json answer = start_answer(reader.warnings());
  for (const thimble::Plate& plate : reader.read_file(picture)) {
    answer["found"].push_back({{"text", plate.text},
                               {"text_confidence", plate.text_confidence},
                               {"score", plate.score},
                               {"box", {plate.x1, plate.y1, plate.x2, plate.y2}}});
  }
  return answer;
}

Json answer_to(const std::vector<std::string>& arguments) {
  const thimble::Resources resources{.budget_bytes = std::stoull(arguments.at(1)), .threads = 1};
  const auto precision = arguments.at(2) == "half" ? thimble::Precision::half : thimble::Precision::full;
  const std::map<std::string, thimble::Device> devices{
      {"cpu", thimble::Device::cpu}, {"cuda", thimble::Device::cuda}, {"auto", thimble::Device::any}};
  const thimble::Device device = devices.at(arguments.at(3));
  try {
    if (arguments.size() == 5) return detect(arguments[0], arguments[4], resources, precision, device);
    return read_plates(arguments[0], {.detector_path = arguments.at(4), .reader_path = arguments.at(5)}, resources,
                       precision, device);
  } catch (const thimble::BudgetError& error) {
    return {{"error", error.what()}, {"needed_bytes", error.needed_bytes()}};
  } catch (const thimble::Error& error) {
    return {{"error", error.what()}};
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::puts(answer_to({argv + 1, argv + argc}).dump().c_str());
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "parity_driver: %s\n", error.what());
    return 1;
  }
}
