#include "graph/constant.h"

#include <algorithm>

#include "base/error.h"

namespace thimble::graph {
namespace {

class OwnedConstant final : public Constant {
 public:
  explicit OwnedConstant(std::span<const std::byte> bytes) : size_(bytes.size()) {
    bytes_.reserve(std::max<std::size_t>(size_, 1));  // data() is never null, even for an empty tensor.
    bytes_.assign(bytes.begin(), bytes.end());
  }

  std::size_t size_bytes() const override { return size_; }
  const std::byte* data() const override { return bytes_.data(); }

  void read(std::size_t offset_bytes, std::span<std::byte> out) const override {
    THIMBLE_CHECK(offset_bytes <= size_ && out.size() <= size_ - offset_bytes);
    std::copy_n(bytes_.data() + offset_bytes, out.size(), out.data());
  }

 private:
  std::size_t size_;
  std::vector<std::byte> bytes_;
};

}  // namespace

ConstantPtr make_constant(std::span<const std::byte> bytes) { return std::make_shared<OwnedConstant>(bytes); }

}  // namespace thimble::graph
