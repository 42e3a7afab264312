#include "program/program.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace thimble::program {
namespace {

constexpr int kMostTableRows = 1 << 22;

}  // namespace

const conv::View* Stage::output() const {
  return std::visit(
      []<class T>(const T& each) -> const conv::View* {
        if constexpr (WritesImage<T>) return &each.output;
        return nullptr;
      },
      operation);
}

Epilogue* Stage::epilogue() {
  return std::visit(
      []<class T>(T& each) -> Epilogue* {
        if constexpr (WritesImage<T>) return &each.epilogue;
        return nullptr;
      },
      operation);
}

const Epilogue* Stage::epilogue() const { return const_cast<Stage*>(this)->epilogue(); }

int Buffers::add(Buffer buffer) {
  THIMBLE_CHECK(buffer.rows > 0);
  buffer.first_row = table_rows();
  if (buffer.rows > kMostTableRows - buffer.first_row) {
    fail("the model's images have more than {} rows in all", kMostTableRows);
  }
  buffer.row_bytes = round_up(std::max<std::size_t>(buffer.row_bytes, 1), Buffer::kAlignment);
  buffers_.push_back(buffer);
  return buffer.first_row;
}

void Buffers::retype(int row, conv::Element element, std::size_t row_bytes) {
  Buffer& buffer = buffers_[index_of(row)];
  buffer.element = element;
  buffer.row_bytes = round_up(row_bytes, Buffer::kAlignment);
}

void Buffers::keep_as_output(int row) {
  Buffer& buffer = buffers_[index_of(row)];
  if (buffer.kind == Buffer::Kind::temporary) buffer.kind = Buffer::Kind::output;
}

int Buffers::index_of(int row) const {
  THIMBLE_CHECK(row >= 0 && row < table_rows());
  return static_cast<int>(std::ranges::upper_bound(buffers_, row, {}, &Buffer::first_row) - buffers_.begin()) - 1;
}

}  // namespace thimble::program
