// Names for the files that a batch writes, one for each picture. Pictures of the same name, such as a/1.jpg, b/1.jpg
// and b/1.PNG, get "1", "1-2" and "1-3", so that none overwrites another, even where case does not count.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "media/picture_list.h"

namespace thimble::cli {

class OutputNames {
 public:
  explicit OutputNames(const media::PictureList& pictures);

  // Without a folder or an extension.
  std::string stem(std::size_t index) const;

 private:
  std::string_view own_stem(std::size_t index) const;

  const media::PictureList& pictures_;
  std::vector<std::uint32_t> suffixes_;  // 0 for none.
};

}  // namespace thimble::cli
