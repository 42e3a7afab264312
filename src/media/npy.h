// NumPy's .npy files, versions 1 to 3.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "thimble/data_type.h"

namespace thimble::media {

// Opening reads only the header, so the size is known before anything is allocated.
class NpyFile {
 public:
  explicit NpyFile(const std::string& path);

  DataType type() const { return type_; }
  const std::vector<std::int64_t>& shape() const { return shape_; }
  std::size_t data_bytes() const { return data_bytes_; }

  // Fills data_bytes() with row-major, little-endian elements, however the file orders them.
  void read(std::span<std::byte> out) const;

 private:
  void read_header();
  void parse_header(std::string_view header);
  void parse_type(const std::string& description);
  void read_column_major(std::span<std::byte> out) const;

  InputFile file_;
  DataType type_ = DataType::float32;
  std::vector<std::int64_t> shape_;
  std::size_t element_bytes_ = 0;
  std::size_t data_bytes_ = 0;
  std::uint64_t data_offset_ = 0;
  bool is_big_endian_ = false;
  bool is_column_major_ = false;
};

// All that comes before the row-major elements, for a caller that writes them as they come.
std::string npy_header(DataType type, std::span<const std::int64_t> shape);

// Writes atomically.
void write_npy(const std::string& path, DataType type, std::span<const std::int64_t> shape,
               std::span<const std::byte> data);

}  // namespace thimble::media
