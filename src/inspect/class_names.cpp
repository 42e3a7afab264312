#include "inspect/class_names.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/paths.h"
#include "media/labels.h"

namespace thimble::inspect {
namespace {

constexpr int kCocoClasses = 80;
constexpr int kCocoCategories = 91;

}  // namespace

Labels read_labels_file(const std::string& path) {
  return path.empty() ? Labels() : Labels{media::read_labels(path), path};
}

ClassNames::ClassNames(Labels given, const graph::Graph& model, int classes, std::vector<std::string>& warnings)
    : names_(std::move(given.names)), classes_(classes) {
  if (!names_.empty()) {
    if (classes != 0 && std::cmp_not_equal(classes, names_.size()))
      fail("{} names {} classes, but the model has {}", given.origin, names_.size(), classes);
  } else if (const std::string* literal = model.find_metadata("names")) {
    try {
      names_ = media::parse_label_literal(*literal);
    } catch (const Error& error) {
      warnings.push_back(format("the model's class names cannot be read ({}); give them with --labels", error.what()));
    }
  }
}

void ClassNames::assume_coco_if_unnamed(bool may_be_categories) {
  if (names_.empty() && classes_ == kCocoClasses) names_ = media::coco_labels();
  if (!names_.empty() || !may_be_categories || classes_ != kCocoCategories) return;
  for (int category = 0; category < kCocoCategories; ++category) names_.push_back(std::to_string(category));
  int index = 0;
  for (std::string& name : media::coco_labels()) names_[media::coco_category_id(index++)] = std::move(name);
}

void ClassNames::name_sole_class(std::string name) {
  if (names_.empty() && classes_ == 1) names_.push_back(std::move(name));
}

// Some lists spell a few of the classes between these differently, as "motorbike" or "tvmonitor".
bool ClassNames::are_coco() const {
  return names_.size() == kCocoClasses && names_.front() == "person" && names_.back() == "toothbrush";
}

int ClassNames::count() const { return classes_ > 0 ? classes_ : listed(); }

int ClassNames::listed() const { return std::max(classes_, static_cast<int>(names_.size())); }

std::string ClassNames::name(int class_index) const {
  const bool is_named = class_index >= 0 && std::cmp_less(class_index, names_.size());
  return is_named ? names_[class_index] : std::to_string(class_index);
}

int ClassNames::find(std::string_view wanted) const {
  const std::string lower = lower_case(wanted);
  for (int index = 0; index < listed(); ++index) {
    if (lower_case(name(index)) == lower) return index;
  }
  throw UnknownClass(format("no class is called \"{}\"", wanted));
}

std::size_t ClassNames::heap_bytes() const {
  std::size_t bytes = names_.capacity() * sizeof(std::string);
  for (const std::string& each : names_) bytes += each.capacity();
  return bytes;
}

}  // namespace thimble::inspect
