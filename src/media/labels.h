// Class names, in model order. A class that the input leaves out is named by its number.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace thimble::media {

inline constexpr int kMaxLabels = 100'000;

// A Python or JSON dict or list, as in the `names` of ONNX metadata: {0: 'person', 1: "driver's cab"}.
std::vector<std::string> parse_label_literal(std::string_view text);

// A dataset's YAML (.yaml or .yml) with `names`, a literal as above, or else one name a line.
std::vector<std::string> read_labels(const std::string& path);

// The 80 classes of COCO, for models that carry no names.
std::vector<std::string> coco_labels();

// The sparse number, from 1 to 90, that COCO's annotations use for class 0 to 79.
int coco_category_id(int class_index);

}  // namespace thimble::media
