#include "media/npy.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/arithmetic.h"
#include "base/error.h"
#include "media/byte_source.h"
#include "media/python_literal.h"

namespace thimble::media {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kMaxHeaderBytes = 16 * 1024;
constexpr std::size_t kDataAlignment = 64;

struct TypeCode {
  DataType type;
  char code[3];  // The kind, and the size in bytes.
};

constexpr TypeCode kTypeCodes[] = {
    {DataType::float16, "f2"}, {DataType::float32, "f4"}, {DataType::float64, "f8"}, {DataType::boolean, "b1"},
    {DataType::int8, "i1"},    {DataType::int16, "i2"},   {DataType::int32, "i4"},   {DataType::int64, "i8"},
    {DataType::uint8, "u1"},   {DataType::uint16, "u2"},  {DataType::uint32, "u4"},  {DataType::uint64, "u8"},
};

}  // namespace

NpyFile::NpyFile(const std::string& path) : file_(path) {
  try {
    read_header();
  } catch (const Error& error) {
    fail("cannot read {} as a .npy file: {}", path, error.what());
  }
}

void NpyFile::read_header() {
  std::uint8_t start[12] = {};  // The magic, two bytes of version, and two or four of length.
  const std::size_t count = file_.read_some(0, std::as_writable_bytes(std::span(start)));
  const std::string_view text(reinterpret_cast<const char*>(start), count);
  if (text.starts_with("PK")) fail("it is a .npz or other zip archive; save each array with numpy.save");
  if (!text.starts_with(kMagic) || count < sizeof start) fail("it does not begin as one");
  const int version = start[6];
  if (version < 1 || version > 3) fail("version {} of the format is unknown", version);

  const std::size_t length_bytes = version == 1 ? 2 : 4;
  const std::size_t header_bytes = load_number({start + 8, length_bytes}, false);
  if (header_bytes > kMaxHeaderBytes) fail("its header is longer than {} bytes", kMaxHeaderBytes);
  data_offset_ = 8 + length_bytes + header_bytes;
  if (data_offset_ > file_.size()) fail("it ends in its header");
  std::string header(header_bytes, '\0');
  file_.read(8 + length_bytes, std::as_writable_bytes(std::span(header)));
  parse_header(header);

  data_bytes_ = element_bytes_;
  for (const std::int64_t extent : shape_)
    data_bytes_ = checked_multiply(data_bytes_, checked_cast<std::size_t>(extent));
  if (file_.size() - data_offset_ < data_bytes_) {
    fail("it is cut short, with {} of {} bytes of data", file_.size() - data_offset_, data_bytes_);
  }
}

void NpyFile::parse_header(std::string_view header) {
  PythonLiteral literal(header);
  bool has_shape = false;
  literal.items([&] {
    const std::string key = literal.scalar();
    literal.expect(':');
    if (key == "descr") {
      if (literal.peek() == '[') fail("arrays of records are not supported");
      parse_type(literal.scalar());
    } else if (key == "fortran_order") {
      is_column_major_ = literal.scalar() == "True";
    } else if (key == "shape") {
      has_shape = true;
      literal.items([&] { shape_.push_back(parse_count(literal.scalar(), INT64_MAX, "a dimension")); });
    } else {
      fail("its header has the unknown key \"{}\"", key);
    }
  });
  if (element_bytes_ == 0 || !has_shape) fail("its header lacks the type or the shape");
}

void NpyFile::parse_type(const std::string& description) {
  for (const auto& [type, code] : kTypeCodes) {
    if (description.size() != 3 || !description.ends_with(code)) continue;
    type_ = type;
    element_bytes_ = code[1] - '0';
    is_big_endian_ = description[0] == '>';
    return;
  }
  fail("the element type \"{}\" is not supported", description);
}

void NpyFile::read(std::span<std::byte> out) const {
  THIMBLE_CHECK(out.size() == data_bytes_);
  if (is_column_major_) {
    read_column_major(out);
  } else {
    file_.read(data_offset_, out);
  }
  if (!is_big_endian_) return;
  for (std::size_t at = 0; at < out.size(); at += element_bytes_) std::ranges::reverse(out.subspan(at, element_bytes_));
}

// numpy.save writes a transposed array like this, with the first index changing fastest.
void NpyFile::read_column_major(std::span<std::byte> out) const {
  std::vector<std::int64_t> index(shape_.size());
  std::byte chunk[4096];
  for (std::size_t done = 0; done < out.size(); done += element_bytes_) {
    const std::size_t in_chunk = done % sizeof chunk;
    if (in_chunk == 0) file_.read(data_offset_ + done, {chunk, std::min(sizeof chunk, out.size() - done)});
    std::size_t element = 0;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) element = element * shape_[axis] + index[axis];
    std::memcpy(&out[element * element_bytes_], chunk + in_chunk, element_bytes_);
    for (std::size_t axis = 0; axis < shape_.size() && ++index[axis] == shape_[axis]; ++axis) index[axis] = 0;
  }
}

std::string npy_header(DataType type, std::span<const std::int64_t> shape) {
  const TypeCode* entry = std::ranges::find(kTypeCodes, type, &TypeCode::type);
  THIMBLE_CHECK(entry != std::end(kTypeCodes));
  std::string header = format("{{'descr': '{}{}', 'fortran_order': False, 'shape': (",
                              entry->code[1] == '1' ? '|' : '<', std::string_view(entry->code));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) header += format("{}{}", axis == 0 ? "" : ", ", shape[axis]);
  header += shape.size() == 1 ? ",), }" : "), }";
  constexpr std::size_t kPrefixBytes = kMagic.size() + 4;
  header.resize(round_up(kPrefixBytes + header.size() + 1, kDataAlignment) - kPrefixBytes, ' ');
  header.back() = '\n';

  const auto length = checked_cast<std::uint16_t>(header.size());
  const char version_and_length[] = {1, 0, static_cast<char>(length & 0xFF), static_cast<char>(length >> 8)};
  return std::string(kMagic).append(version_and_length, sizeof version_and_length) + header;
}

void write_npy(const std::string& path, DataType type, std::span<const std::int64_t> shape,
               std::span<const std::byte> data) {
  AtomicFile file(path);
  file.write(npy_header(type, shape));
  file.write(data);
  file.commit();
}

}  // namespace thimble::media
