#include "cli/common/output_names.h"

#include <algorithm>
#include <numeric>

#include "base/format.h"
#include "base/paths.h"

namespace thimble::cli {

OutputNames::OutputNames(const media::PictureList& pictures) : pictures_(pictures), suffixes_(pictures.size()) {
  const auto key = [&](std::uint32_t index) { return lower_case(own_stem(index)); };
  std::vector<std::uint32_t> order(pictures.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::uint32_t a, std::uint32_t b) {
    const int comparison = key(a).compare(key(b));
    return comparison != 0 ? comparison < 0 : a < b;
  });
  for (std::size_t i = 1; i < order.size(); ++i) {
    const std::string name = key(order[i]);
    if (name != key(order[i - 1])) continue;
    std::uint32_t suffix = std::max(suffixes_[order[i - 1]], 1U) + 1;
    while (std::ranges::binary_search(order, format("{}-{}", name, suffix), {}, key)) ++suffix;
    suffixes_[order[i]] = suffix;
  }
}

std::string OutputNames::stem(std::size_t index) const {
  return suffixes_[index] == 0 ? std::string(own_stem(index)) : format("{}-{}", own_stem(index), suffixes_[index]);
}

std::string_view OutputNames::own_stem(std::size_t index) const {
  return pictures_.name(index) == "-" ? "stdin" : file_stem(pictures_.name(index));
}

}  // namespace thimble::cli
