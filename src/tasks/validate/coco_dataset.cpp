// COCO's instances format. Most of such a file is outlines, so it is parsed as a stream, one entry at a time.
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "base/paths.h"
#include "tasks/validate/dataset.h"

namespace thimble::tasks {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t kMostFileBytes = 2 * kGiB;
constexpr int kMostDepth = 64;

// Tools write ids as numbers or as text. Either is kept, and numbers sort as numbers, as in COCO's own evaluation.
using CocoId = Json;

struct Annotation {
  CocoId image;
  CocoId category;
  vision::TrueBox truth;
  std::unique_ptr<vision::TrueShape> shape;
};

struct Entries {
  std::map<CocoId, LabelledPicture> images;
  std::map<CocoId, std::string> categories;
  std::vector<Annotation> annotations;
};

CocoId id_in(const Json& entry, const char* key) {
  const Json& id = entry.at(key);
  if (!id.is_number() && !id.is_string()) fail("\"{}\" is neither a number nor text", key);
  return id;
}

// Some converters write every number as text.
float number_of(const Json& value) {
  const Json parsed = value.is_string() ? Json::parse(value.get_ref<const std::string&>(), nullptr, false) : Json();
  const Json& number = value.is_string() ? parsed : value;
  const auto result = number.is_number() ? static_cast<float>(number.get<double>()) : NAN;
  if (!(std::abs(result) < 0x1p24F)) fail("it has {} where a number of pixels belongs", value.dump());
  return result;
}

void add_image(const Json& entry, Entries& entries) {
  LabelledPicture picture{entry.at("file_name").get<std::string>()};
  std::ranges::replace(picture.path, '\\', '/');
  if (!entry.value("width", Json()).is_null() && !entry.value("height", Json()).is_null()) {
    const vision::Size size{static_cast<int>(number_of(entry["width"])), static_cast<int>(number_of(entry["height"]))};
    if (size.width > 0 && size.height > 0) picture.stated_size = size;
  }
  if (!entries.images.emplace(id_in(entry, "id"), std::move(picture)).second) fail("its id is used twice");
}

// COCO's compressed run lengths: five bits to a character, from the lowest, with a sixth that says more follow. From
// the fourth on, each is a signed difference from the one two before it.
std::vector<std::int64_t> unpack_counts(const std::string& text) {
  constexpr int kMostShift = 35;
  std::vector<std::int64_t> counts;
  std::int64_t value = 0;
  int shift = 0;
  for (const char character : text) {
    const int bits = character - '0';
    if (bits < 0 || bits >= 64 || shift > kMostShift) fail("its mask's runs are damaged");
    value |= std::int64_t{bits & 31} << shift;
    shift += 5;
    if ((bits & 32) != 0) continue;
    if ((bits & 16) != 0) value -= std::int64_t{1} << shift;
    if (counts.size() > 2) value += counts[counts.size() - 2];
    if (!std::in_range<std::uint32_t>(value)) fail("its mask's runs are damaged");
    counts.push_back(std::exchange(value, 0));
    shift = 0;
  }
  return counts;
}

Mask mask_in(const Json& runs) {
  Mask mask{static_cast<int>(number_of(runs.at("size").at(1))), static_cast<int>(number_of(runs["size"][0]))};
  const Json& counts = runs.at("counts");
  std::int64_t pixels = 0;
  for (const std::int64_t count : counts.is_string() ? unpack_counts(counts.get_ref<const std::string&>())
                                                     : counts.get<std::vector<std::int64_t>>()) {
    if (!std::in_range<std::uint32_t>(count)) fail("its mask's runs are damaged");
    mask.counts.push_back(static_cast<std::uint32_t>(count));
    pixels += count;
  }
  if (pixels != std::int64_t{mask.width} * mask.height) fail("its mask's runs do not add up to its size");
  return mask;
}

// Null if the entry has none, or the parser was told to skip them.
std::unique_ptr<vision::TrueShape> shape_in(const Json& entry) {
  const auto outline = entry.find("segmentation");
  const auto points = entry.find("keypoints");
  if (outline == entry.end() && points == entry.end()) return nullptr;
  auto shape = std::make_unique<vision::TrueShape>();
  if (outline != entry.end() && outline->is_object() && !outline->empty()) shape->mask = mask_in(*outline);
  for (std::size_t part = 0; outline != entry.end() && outline->is_array() && part < outline->size(); ++part) {
    const Json& numbers = (*outline)[part];
    if (!numbers.is_array() || numbers.size() % 2 != 0) fail("\"segmentation\" is not a list of polygons");
    if (!numbers.empty()) shape->polygons.emplace_back();
    for (std::size_t i = 0; i < numbers.size(); i += 2)
      shape->polygons.back().push_back({number_of(numbers[i]), number_of(numbers[i + 1])});
  }
  if (points == entry.end() || !points->is_array()) return shape;
  if (points->size() % 3 != 0) fail("\"keypoints\" are not each x, y and a visibility");
  for (std::size_t i = 0; i < points->size(); i += 3)
    shape->key_points.push_back({number_of((*points)[i]), number_of((*points)[i + 1]), number_of((*points)[i + 2])});
  if (entry.value("area", Json()).is_number()) shape->area = entry["area"].get<float>();
  return shape;
}

void add_annotation(const Json& entry, Entries& entries) {
  const Json& box = entry.at("bbox");
  if (!box.is_array() || box.size() != 4) fail("\"bbox\" is not x, y, width and height");
  const float x = number_of(box[0]);
  const float y = number_of(box[1]);
  const vision::Box corners{x, y, x + number_of(box[2]), y + number_of(box[3])};
  if (corners.width() < 0 || corners.height() < 0) fail("\"bbox\" has a negative size");
  const Json crowd = entry.value("iscrowd", Json());
  const bool is_crowd = crowd.is_boolean() ? crowd.get<bool>() : !crowd.is_null() && number_of(crowd) != 0;
  entries.annotations.push_back(
      {id_in(entry, "image_id"), id_in(entry, "category_id"), {corners, 0, is_crowd}, shape_in(entry)});
}

void add_entry(const std::string& list, std::size_t number, const Json& entry, Entries& entries) {
  try {
    if (list == "images") add_image(entry, entries);
    if (list == "annotations") add_annotation(entry, entries);
    if (list == "categories" &&
        !entries.categories.emplace(id_in(entry, "id"), entry.at("name").get<std::string>()).second)
      fail("its id is used twice");
  } catch (const std::exception& error) {
    fail("entry {} of \"{}\": {}", number, list, error.what());
  }
}

Entries parse_entries(const std::string& path, bool with_shapes) {
  if (InputFile(path).size() > kMostFileBytes)
    fail("it is larger than the limit of {}", format_byte_size(kMostFileBytes));
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail_with_errno("open", path);
  Entries entries;
  std::string list;
  std::size_t number = 0;
  // Returns whether to keep what has been parsed.
  const auto on_event = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kMostDepth) fail("it is nested more than {} deep", kMostDepth);
    if (depth == 0 && event == Json::parse_event_t::array_start)
      fail("it is a list, as results are, and not an object with \"images\", \"annotations\" and \"categories\"");
    if (event == Json::parse_event_t::key && depth == 1) {
      list = parsed.get<std::string>();
      number = 0;
    }
    if (event == Json::parse_event_t::key) return with_shapes || (parsed != "segmentation" && parsed != "keypoints");
    if (event != Json::parse_event_t::object_end || depth != 2) return true;
    add_entry(list, ++number, parsed, entries);
    return false;
  };
  try {
    std::ignore = Json::parse(file.get(), on_event);
  } catch (const Json::exception& error) {
    fail("it is not JSON in UTF-8: {}", error.what());
  }
  return entries;
}

// Finds where the pictures are by one of them, and returns the path of any.
class PictureFinder {
 public:
  PictureFinder(const std::string& json_path, const std::string& images_folder, const std::string& sample) {
    // As in coco/annotations/instances_val2017.json, whose pictures are in coco/val2017 or coco/images/val2017.
    const std::string_view stem = file_stem(json_path);
    const std::string_view split = stem.substr(stem.rfind('_') + 1);
    const std::string beside = folder_of(json_path);
    const std::string above = join_path(beside, "..");
    std::vector<std::string> folders{images_folder};
    if (images_folder.empty()) {
      folders = {beside,
                 join_path(beside, "images"),
                 above,
                 join_path(above, split),
                 join_path(join_path(above, "images"), split),
                 join_path(above, "images")};
    }
    for (const bool uses_whole_name : {true, false}) {
      for (const std::string& folder : folders) {
        folder_ = folder;
        uses_whole_name_ = uses_whole_name;
        if (access(path_of(sample).c_str(), F_OK) == 0) return;
      }
    }
    fail("its picture {} is not in {}; name their folder with --images", sample, folders[0]);
  }

  std::string path_of(const std::string& name) const {
    if (!uses_whole_name_) return join_path(folder_, file_name(name));
    return name.starts_with('/') ? name : join_path(folder_, name);
  }

 private:
  std::string folder_;
  bool uses_whole_name_ = true;
};

}  // namespace

Dataset read_coco_dataset(const std::string& path, const std::string& images_folder, bool with_shapes) {
  Entries entries = parse_entries(path, with_shapes);
  Dataset dataset;
  std::map<CocoId, int> places;
  for (auto& [id, name] : entries.categories) {
    places.emplace(id, static_cast<int>(dataset.categories.size()));
    dataset.categories.push_back(std::move(name));
  }
  for (Annotation& annotation : entries.annotations) {
    const auto image = entries.images.find(annotation.image);
    const auto place = places.find(annotation.category);
    if (image == entries.images.end())
      fail("an annotation is of image {}, which is not listed", annotation.image.dump());
    if (place == places.end()) fail("an annotation is of category {}, which is not listed", annotation.category.dump());
    annotation.truth.class_index = place->second;
    if (annotation.shape) {
      annotation.truth.shape = static_cast<int>(image->second.shapes.size());
      image->second.shapes.push_back(std::move(*annotation.shape));
    }
    image->second.truth.push_back(annotation.truth);
  }
  if (entries.images.empty()) return dataset;
  const PictureFinder finder(path, images_folder, entries.images.begin()->second.path);
  for (auto& [id, picture] : entries.images) {
    picture.path = finder.path_of(picture.path);
    dataset.pictures.push_back(std::move(picture));
  }
  return dataset;
}

}  // namespace thimble::tasks
