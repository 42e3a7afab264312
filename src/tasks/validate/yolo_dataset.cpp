// The layout of YOLOv5 and Ultralytics: a YAML file names the pictures, and each has its labels in a text file whose
// path is the picture's with "labels" for its last "images".
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "base/paths.h"
#include "media/labels.h"
#include "media/picture_list.h"
#include "media/unicode.h"
#include "media/yaml_entry.h"
#include "tasks/validate/dataset.h"

namespace thimble::tasks {
namespace {

constexpr std::size_t kMostYamlBytes = 4 * kMiB;
constexpr std::size_t kMostListBytes = 64 * kMiB;
constexpr std::size_t kMostLabelBytes = 16 * kMiB;
// Rounding takes a box a little outside the picture. Far more means that it is in pixels.
constexpr float kMostOutside = 0.01F;
constexpr std::string_view kBlanks = " \t\x1A";

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string read_lines(const std::string& path, std::size_t most_bytes) {
  return media::decode_text(read_text_file(path, most_bytes));
}

std::vector<float> numbers_in(std::string_view line) {
  std::vector<float> numbers;
  while (!line.empty()) {
    const std::string_view word = line.substr(0, line.find_first_of(kBlanks));
    double number = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
    if (end != word.end() || error != std::errc() || !(std::abs(number) < 0x1p24)) fail("\"{}\" is not a number", word);
    numbers.push_back(static_cast<float>(number));
    line.remove_prefix(std::min(line.find_first_not_of(kBlanks, word.size()), line.size()));
  }
  return numbers;
}

// `numbers` are what follows the box, or for a polygon the class.
vision::TrueShape shape_of(std::span<const float> numbers, std::size_t per_point) {
  vision::TrueShape shape;
  if (per_point == 0) {
    std::vector<Point>& corners = shape.polygons.emplace_back();
    for (std::size_t i = 0; i < numbers.size(); i += 2) corners.push_back({numbers[i], numbers[i + 1]});
    return shape;
  }
  if (numbers.size() % per_point != 0) fail("its key points do not each have {} numbers", per_point);
  for (std::size_t i = 0; i < numbers.size(); i += per_point) {
    const bool is_labelled = per_point > 2 ? numbers[i + 2] > 0 : numbers[i] >= 0 && numbers[i + 1] >= 0;
    shape.key_points.push_back({numbers[i], numbers[i + 1], is_labelled ? 1.0F : 0.0F});
  }
  return shape;
}

vision::TrueBox parse_line(std::string_view line, int classes, int per_point, std::vector<vision::TrueShape>* shapes) {
  constexpr std::size_t kBoxFields = 5;
  const bool has_key_points = per_point > 0;
  const std::vector<float> fields = numbers_in(line);
  const bool is_polygon = !has_key_points && fields.size() > kBoxFields && fields.size() % 2 == 1;
  if (!is_polygon && (has_key_points ? fields.size() < kBoxFields : fields.size() != kBoxFields))
    fail("it has {} numbers, and not a class with a box or a polygon", fields.size());
  if (!(fields[0] >= 0 && fields[0] < static_cast<float>(classes)) || fields[0] != std::floor(fields[0]))
    fail("the class is {}, and the data set has 0 to {}", fields[0], classes - 1);
  // The corners of a rotated box are not clipped.
  constexpr std::size_t kCornerFields = 9;
  const float most_outside = is_polygon && fields.size() == kCornerFields ? 1 : kMostOutside;
  for (std::size_t i = 1; i < (is_polygon ? fields.size() : kBoxFields); ++i) {
    if (fields[i] < -most_outside || fields[i] > 1 + most_outside)
      fail("{} is not a fraction of the picture", fields[i]);
  }
  vision::Box box{fields[1] - fields[3] / 2, fields[2] - fields[4] / 2, fields[1] + fields[3] / 2,
                  fields[2] + fields[4] / 2};
  if (is_polygon) box = {fields[1], fields[2], fields[1], fields[2]};
  for (std::size_t i = 3; is_polygon && i < fields.size(); i += 2) {
    box = {std::min(box.x1, fields[i]), std::min(box.y1, fields[i + 1]), std::max(box.x2, fields[i]),
           std::max(box.y2, fields[i + 1])};
  }
  if (shapes == nullptr || fields.size() == kBoxFields) return {box, static_cast<int>(fields[0])};
  shapes->push_back(shape_of(std::span(fields).subspan(is_polygon ? 1 : kBoxFields), per_point));
  return {.box = box, .class_index = static_cast<int>(fields[0]), .shape = static_cast<int>(shapes->size()) - 1};
}

std::vector<std::string> paths_at(std::string_view yaml, std::string_view key) {
  std::vector<std::string> paths;
  const auto take = [&](const std::string* /*key*/, std::string path) {
    std::ranges::replace(path, '\\', '/');
    paths.push_back(std::move(path));
  };
  if (media::read_yaml_entry(yaml, key, take) == media::YamlKind::map) fail("`{}` is a map, and not a path", key);
  return paths;
}

// Ultralytics resolves `path` against a folder of its own settings, and Roboflow begins `val` with a "../" too many.
// In both cases the pictures are usually beside the YAML file.
std::string find_split(const std::string& yaml_path, const std::vector<std::string>& root, const std::string& split) {
  const std::string beside = folder_of(yaml_path);
  const auto under = [](const std::string& folder, const std::string& path) {
    return path.starts_with('/') ? path : join_path(folder, path);
  };
  std::string stated = under(root.empty() ? beside : under(beside, root[0]), split);
  for (const std::string& path :
       {stated, under(beside, split), under(beside, split.substr(split.starts_with("../") ? 3 : 0))}) {
    if (exists(path)) return path;
  }
  fail("`val` is {}, which does not exist", stated);
}

void add_pictures(const std::string& split, std::vector<LabelledPicture>& pictures) {
  if (is_folder(split)) {
    // Pictures that need FFmpeg are listed too, so that they are refused and not left out.
    media::PictureList files;
    files.add(split, /*is_recursive=*/true, /*takes_video=*/true);
    for (std::size_t i = 0; i < files.size(); ++i) pictures.push_back({files.path(i)});
    return;
  }
  media::for_each_line(read_lines(split, kMostListBytes), [&](std::string_view line, int /*number*/) {
    std::string path(line);
    std::ranges::replace(path, '\\', '/');
    // Trainers take a relative path from the working folder, unless it begins with "./".
    const std::string near_list = join_path(folder_of(split), path);
    pictures.push_back({!path.starts_with('/') && exists(near_list) ? near_list : path});
  });
}

std::string label_path_of(const std::string& picture) {
  constexpr std::string_view kImages = "/images/";
  std::string path = picture.starts_with('/') ? picture : "./" + picture;
  path = join_path(folder_of(path), format("{}.txt", file_stem(path)));
  const std::size_t images = path.rfind(kImages);
  return images == std::string::npos ? path : path.replace(images, kImages.size(), "/labels/");
}

}  // namespace

std::vector<vision::TrueBox> parse_yolo_labels(std::string_view text, int classes, int per_point,
                                               std::vector<vision::TrueShape>* shapes) {
  THIMBLE_CHECK(per_point == 0 || per_point >= 2);
  std::vector<vision::TrueBox> boxes;
  media::for_each_line(text, [&](std::string_view line, int number) {
    try {
      boxes.push_back(parse_line(line, classes, per_point, shapes));
    } catch (const Error& error) {
      fail("line {}: {}", number, error.what());
    }
  });
  // Trainers drop a repeated line, which no detector could find twice.
  const auto fields_of = [](const vision::TrueBox& each) {
    return std::tuple(each.class_index, each.box.x1, each.box.y1, each.box.x2, each.box.y2);
  };
  std::ranges::sort(boxes, {}, fields_of);
  boxes.erase(std::ranges::unique(boxes, {}, fields_of).begin(), boxes.end());
  return boxes;
}

Dataset read_yolo_dataset(const std::string& path, bool with_shapes) {
  const std::string yaml = read_lines(path, kMostYamlBytes);
  Dataset dataset{.categories = media::read_labels(path), .boxes_are_fractions = true};
  const std::vector<std::string> splits = paths_at(yaml, "val");
  if (splits.empty()) fail("it has no `val` at its top level");
  for (const std::string& split : splits)
    add_pictures(find_split(path, paths_at(yaml, "path"), split), dataset.pictures);

  const std::vector<std::string> key_point_shape = paths_at(yaml, "kpt_shape");
  const int per_point = key_point_shape.empty() ? 0 : (key_point_shape.back() == "2" ? 2 : 3);
  bool has_labels = false;
  for (LabelledPicture& picture : dataset.pictures) {
    // A picture without a file has no objects.
    const std::string labels = label_path_of(picture.path);
    if (!exists(labels)) continue;
    has_labels = true;
    try {
      picture.truth =
          parse_yolo_labels(read_lines(labels, kMostLabelBytes), static_cast<int>(dataset.categories.size()), per_point,
                            with_shapes ? &picture.shapes : nullptr);
    } catch (const Error& error) {
      fail("{}: {}", labels, error.what());
    }
  }
  if (!has_labels && !dataset.pictures.empty())
    fail("no picture has a label file, such as {}", label_path_of(dataset.pictures[0].path));
  return dataset;
}

}  // namespace thimble::tasks
