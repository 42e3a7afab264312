// The names of a model's classes: the user's, else the model's, else the numbers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "thimble/error.h"

namespace thimble::inspect {

// Names that the user gives in place of the model's.
struct Labels {
  std::vector<std::string> names;  // None if empty.
  std::string origin = "the list of labels";
};

// One name a line, or a data set's YAML. An empty `path` gives none.
Labels read_labels_file(const std::string& path);

// Front ends tell it apart, because it is a mistake in the call and not in a file.
class UnknownClass : public Error {
 public:
  using Error::Error;
};

class ClassNames {
 public:
  ClassNames() = default;
  // `classes` is 0 where the model does not tell. Throws if `given` has another number of names. Metadata that cannot
  // be read adds to `warnings`, and counts as none.
  ClassNames(Labels given, const graph::Graph& model, int classes, std::vector<std::string>& warnings);

  // For a detector: if it has no names and 80 classes, they are most likely COCO's. DETR's are often 91,
  // numbered as COCO's categories are.
  void assume_coco_if_unnamed(bool may_be_categories = false);
  // If it has one class, and no name for it.
  void name_sole_class(std::string name);
  bool are_coco() const;
  bool are_only_numbers() const { return names_.empty(); }

  // The model's number of classes, or where it does not tell, that of the names.
  int count() const;
  // How many have a name or are known to exist.
  int listed() const;
  std::string name(int class_index) const;
  // Ignores the case of ASCII letters. Throws UnknownClass.
  int find(std::string_view wanted) const;

  std::size_t heap_bytes() const;

 private:
  std::vector<std::string> names_;
  int classes_ = 0;
};

}  // namespace thimble::inspect
