// The boxes in which a HEIF file describes its items, as ISO/IEC 14496-12 and 23008-12 lay them out.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/function_ref.h"
#include "media/byte_source.h"

namespace thimble::media {

// Every method throws if what it needs is missing, or passes the end of its box.
class HeifBoxes {
 public:
  struct Box {
    bool is(std::string_view name) const { return std::string_view(type, 4) == name; }

    char type[4] = {};
    std::uint64_t type_offset = 0;
    std::uint64_t next = 0;  // The offset of the first byte of its content that has not been taken.
    std::uint64_t end = 0;
  };

  explicit HeifBoxes(const ByteSource& bytes);

  // Takes a number of up to four bytes from the box.
  std::uint32_t take(Box& box, std::size_t size);

  std::uint32_t primary_item();
  // `flags_offset` is that of the byte whose lowest bit hides the item.
  void for_each_item(FunctionRef<void(std::uint32_t item, std::uint32_t type, std::uint64_t flags_offset)> visit);
  // What is left of `box` is the list of the items that `item` refers to, in numbers of `id_bytes`.
  void for_each_reference(FunctionRef<void(std::uint32_t item, Box box, std::size_t id_bytes)> visit);
  // In the order in which they apply.
  void for_each_property(std::uint32_t item, FunctionRef<void(Box)> visit);

 private:
  Box take_box(Box& parent);
  std::optional<Box> find(Box parent, std::string_view type);
  Box require(const Box& parent, std::string_view type);

  const ByteSource& bytes_;
  Box meta_;
  int reads_ = 0;
};

}  // namespace thimble::media
