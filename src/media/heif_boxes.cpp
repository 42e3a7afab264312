#include "media/heif_boxes.h"

#include "base/error.h"

namespace thimble::media {
namespace {

// A grid of a thousand tiles takes about 30,000.
constexpr int kMostReads = 400'000;
constexpr std::uint64_t kBoxHeaderBytes = 8;

}  // namespace

HeifBoxes::HeifBoxes(const ByteSource& bytes) : bytes_(bytes) {
  meta_ = require({.end = bytes.size()}, "meta");
  take(meta_, 4);  // Here and below, a byte of version and three of flags.
}

std::uint32_t HeifBoxes::take(Box& box, std::size_t size) {
  if (++reads_ > kMostReads) fail("the HEIF file has more than the limit of {} fields in its header", kMostReads);
  std::uint8_t field[4];
  if (size > box.end - box.next || !bytes_.read(box.next, {field, size}))
    fail("the HEIF file is damaged or cut short (a box ends at byte {})", box.end);
  box.next += size;
  return load_number({field, size});
}

HeifBoxes::Box HeifBoxes::take_box(Box& parent) {
  const std::uint64_t start = parent.next;
  std::uint64_t size = take(parent, 4);
  Box box{.type_offset = parent.next};
  const std::uint32_t type = take(parent, 4);
  for (int i = 0; i < 4; ++i) box.type[i] = static_cast<char>(type >> (24 - 8 * i));
  if (size == 1) {
    size = std::uint64_t{take(parent, 4)} << 32;
    size |= take(parent, 4);
  }
  if (size == 0) size = parent.end - start;
  if (size < parent.next - start || size > parent.end - start)
    fail("the HEIF file is damaged or cut short (the box at byte {} says it has {} bytes)", start, size);
  box.next = parent.next;
  box.end = parent.next = start + size;
  return box;
}

std::optional<HeifBoxes::Box> HeifBoxes::find(Box parent, std::string_view type) {
  while (parent.end - parent.next >= kBoxHeaderBytes) {
    if (const Box box = take_box(parent); box.is(type)) return box;
  }
  return std::nullopt;
}

HeifBoxes::Box HeifBoxes::require(const Box& parent, std::string_view type) {
  const std::optional<Box> box = find(parent, type);
  if (!box) fail("the HEIF file is damaged, or holds no still picture (it has no \"{}\" box)", type);
  return *box;
}

std::uint32_t HeifBoxes::primary_item() {
  Box box = require(meta_, "pitm");
  return take(box, take(box, 4) >> 24 == 0 ? 2 : 4);
}

void HeifBoxes::for_each_item(FunctionRef<void(std::uint32_t, std::uint32_t, std::uint64_t)> visit) {
  Box list = require(meta_, "iinf");
  for (std::uint32_t left = take(list, take(list, 4) >> 24 == 0 ? 2 : 4); left > 0; --left) {
    Box entry = take_box(list);
    const std::uint32_t version = take(entry, 4) >> 24;
    if (version < 2) continue;  // It has no type.
    const std::uint64_t flags_offset = entry.next - 1;
    const std::uint32_t item = take(entry, version == 2 ? 2 : 4);
    take(entry, 2);  // Its protection.
    visit(item, take(entry, 4), flags_offset);
  }
}

void HeifBoxes::for_each_reference(FunctionRef<void(std::uint32_t, Box, std::size_t)> visit) {
  std::optional<Box> list = find(meta_, "iref");
  if (!list) return;
  const std::size_t id_bytes = take(*list, 4) >> 24 == 0 ? 2 : 4;
  while (list->next < list->end) {
    Box box = take_box(*list);
    const std::uint32_t item = take(box, id_bytes);
    take(box, 2);  // The count, which the box's size also gives.
    visit(item, box, id_bytes);
  }
}

// "ipco" lists the properties, and "ipma" gives each item's places in that list, from 1.
void HeifBoxes::for_each_property(std::uint32_t item, FunctionRef<void(Box)> visit) {
  const Box both = require(meta_, "iprp");
  const Box properties = require(both, "ipco");
  Box map = require(both, "ipma");
  const std::uint32_t form = take(map, 4);
  const std::size_t place_bytes = form % 2 + 1;
  for (std::uint32_t items = take(map, 4); items > 0; --items) {
    const bool is_wanted = take(map, form >> 24 == 0 ? 2 : 4) == item;
    for (std::uint32_t left = take(map, 1); left > 0; --left) {
      const std::uint32_t place = take(map, place_bytes) % (1U << (8 * place_bytes - 1));
      if (!is_wanted || place == 0) continue;
      Box rest = properties;
      for (std::uint32_t skipped = 1; skipped < place; ++skipped) take_box(rest);
      visit(take_box(rest));
    }
    if (is_wanted) return;
  }
}

}  // namespace thimble::media
