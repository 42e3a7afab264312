// The names that results are printed with: from --labels, else from the model, else the numbers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command_line.h"
#include "graph/graph.h"

namespace thimble::cli {

void add_labels_option(Command& command, std::string& path);

class ClassNames {
 public:
  // `labels_path` is empty if no file was named.
  ClassNames(const std::string& labels_path, const graph::Graph& model);

  // Throws if the file has another number of names. `classes` is 0 where the model does not tell.
  void check_count(int classes) const;

  bool empty() const { return names_.empty(); }
  void assume_coco();
  bool are_coco() const;

  std::string name(int class_index) const;

  // From a number or a name. Throws a UsageError if there is no such name.
  int find(std::string_view word) const;

 private:
  std::string labels_path_;
  std::vector<std::string> names_;
};

}  // namespace thimble::cli
