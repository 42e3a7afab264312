#include "cli/class_names.h"

#include <charconv>
#include <utility>

#include "base/error.h"
#include "base/paths.h"
#include "media/labels.h"

namespace thimble::cli {

void add_labels_option(Command& command, std::string& path) {
  command.option("--labels", "FILE", path, "Class names: one a line, or a dataset's YAML").shown_default("the model's");
}

ClassNames::ClassNames(const std::string& labels_path, const graph::Graph& model) : labels_path_(labels_path) {
  if (!labels_path.empty()) {
    names_ = media::read_labels(labels_path);
  } else if (const std::string* literal = model.find_metadata("names")) {
    try {
      names_ = media::parse_label_literal(*literal);
    } catch (const Error& error) {
      print_warning(format("the model's class names cannot be read ({}); give them with --labels", error.what()));
    }
  }
}

void ClassNames::check_count(int classes) const {
  if (labels_path_.empty() || classes == 0 || std::cmp_equal(classes, names_.size())) return;
  fail("{} names {} classes, but the model has {}", labels_path_, names_.size(), classes);
}

void ClassNames::assume_coco() { names_ = media::coco_labels(); }

// Some lists spell a few of the classes between these differently, as "motorbike" or "tvmonitor".
bool ClassNames::are_coco() const { return names_.size() == 80 && names_[0] == "person" && names_[79] == "toothbrush"; }

std::string ClassNames::name(int class_index) const {
  const bool is_named = class_index >= 0 && std::cmp_less(class_index, names_.size());
  return is_named ? names_[class_index] : std::to_string(class_index);
}

int ClassNames::find(std::string_view word) const {
  int number = -1;
  if (std::from_chars(word.begin(), word.end(), number).ptr == word.end() && number >= 0) return number;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    if (lower_case(names_[i]) == lower_case(word)) return static_cast<int>(i);
  }
  throw UsageError(format("--classes: no class is called \"{}\"", word));
}

}  // namespace thimble::cli
