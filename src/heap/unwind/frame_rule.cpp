// Follows DWARF 5 section 6.4, and the Linux Standard Base for what .eh_frame changes.
#include "heap/unwind/frame_rule.h"

#include <cstddef>

namespace thimble::heap {
namespace {

#if defined(__x86_64__)
constexpr std::uint64_t kFramePointer = 6;
constexpr std::uint64_t kStackPointer = 7;
constexpr std::uint64_t kReturnAddress = 16;
#else
constexpr std::uint64_t kFramePointer = 29;
constexpr std::uint64_t kReturnAddress = 30;
constexpr std::uint64_t kStackPointer = 31;
#endif

// The first three hold an operand in their low six bits.
enum Opcode : std::uint8_t {
  kAdvance = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
  kNop = 0x00,
  kAdvance1 = 0x02,
  kAdvance2 = 0x03,
  kAdvance4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefined = 0x07,
  kSameValue = 0x08,
  kRegister = 0x09,
  kRememberState = 0x0a,
  kRestoreState = 0x0b,
  kDefineFrame = 0x0c,
  kDefineFrameRegister = 0x0d,
  kDefineFrameOffset = 0x0e,
  kOffsetExtendedSigned = 0x11,
  kNegateReturnAddressState = 0x2d,  // Pointer authentication; the unwinder strips every return address.
  kArgumentsSize = 0x2e,
};

class Cursor {
 public:
  // Over the CIE or FDE at `entry`, after its length.
  explicit Cursor(const void* entry) : at_(static_cast<const std::uint8_t*>(entry)) {
    const auto length = read<std::uint32_t>();
    end_ = at_ + length;
  }

  bool at_end() const { return at_ >= end_; }
  const std::uint8_t* position() const { return at_; }
  void skip(std::size_t bytes) { at_ += bytes; }

  template <class T>
  T read() {
    T value;
    __builtin_memcpy(&value, at_, sizeof value);
    at_ += sizeof value;
    return value;
  }

  std::uint64_t unsigned_number() { return leb128(false); }
  std::int64_t signed_number() { return static_cast<std::int64_t>(leb128(true)); }

  void skip_pointer(std::uint8_t encoding) {
    const int format = encoding & 7;
    if (format == 1) {
      unsigned_number();
    } else {
      skip(format == 0 ? sizeof(void*) : std::size_t{1} << (format - 1));
    }
  }

 private:
  std::uint64_t leb128(bool is_signed) {
    std::uint64_t value = 0;
    for (int shift = 7; shift < 64; shift += 7) {
      const auto byte = read<std::uint8_t>();
      value |= std::uint64_t{byte & 0x7fU} << (shift - 7);
      if ((byte & 0x80) == 0) return is_signed && (byte & 0x40) != 0 ? value | ~std::uint64_t{0} << shift : value;
    }
    return value;
  }

  const std::uint8_t* at_;
  const std::uint8_t* end_;
};

// Where a register was saved, as an offset from the frame's address, or one of these.
constexpr std::int64_t kUnchanged = 0;
constexpr std::int64_t kLost = 1;
constexpr std::int64_t kElsewhere = 2;

struct Row {
  std::uint64_t frame_register = kStackPointer;
  std::uint64_t frame_offset = 0;
  std::int64_t frame_pointer = kUnchanged;
  std::int64_t return_address = kUnchanged;
  std::int64_t stack_pointer = kUnchanged;
  std::int64_t ignored = kUnchanged;

  std::int64_t& saved(std::uint64_t number) {
    if (number == kFramePointer) return frame_pointer;
    if (number == kReturnAddress) return return_address;
    return number == kStackPointer ? stack_pointer : ignored;
  }
};

// Each function returns false on meeting something that a FrameRule cannot express.
class Interpreter {
 public:
  Interpreter(std::uintptr_t function, std::uintptr_t return_address) : location_(function), stop_(return_address) {}

  bool run_entry(const void* description) {
    Cursor cursor(description);
    const std::uint8_t* const here = cursor.position();
    Cursor common(here - cursor.read<std::uint32_t>());
    if (!read_common_header(common) || !run(common)) return false;
    initial_ = row_;
    cursor.skip_pointer(address_encoding_);
    cursor.skip_pointer(address_encoding_);
    cursor.skip(cursor.unsigned_number());
    return run(cursor);
  }

  const Row& row() const { return row_; }

 private:
  bool read_common_header(Cursor& cursor) {
    cursor.skip(sizeof(std::uint32_t));
    if (cursor.read<std::uint8_t>() != 1) return false;
    const auto* augmentation = reinterpret_cast<const char*>(cursor.position());
    while (cursor.read<char>() != '\0') {
    }
    code_factor_ = cursor.unsigned_number();
    data_factor_ = cursor.signed_number();
    if (cursor.read<std::uint8_t>() != kReturnAddress || *augmentation++ != 'z') return false;
    cursor.unsigned_number();
    for (; *augmentation != '\0'; ++augmentation) {
      if (*augmentation == 'R') {
        address_encoding_ = cursor.read<std::uint8_t>();
      } else if (*augmentation == 'P') {
        cursor.skip_pointer(cursor.read<std::uint8_t>());
      } else if (*augmentation == 'L') {
        cursor.skip(1);
      } else if (*augmentation != 'B') {
        return false;
      }
    }
    return true;
  }

  bool run(Cursor& cursor) {
    while (!cursor.at_end() && location_ < stop_) {
      const auto opcode = cursor.read<std::uint8_t>();
      const std::uint8_t operand = opcode & 0x3f;
      if (opcode < kAdvance) {
        if (!step(opcode, cursor)) return false;
      } else if (opcode < kOffset) {
        location_ += operand * code_factor_;
      } else if (opcode < kRestore) {
        row_.saved(operand) = static_cast<std::int64_t>(cursor.unsigned_number()) * data_factor_;
      } else {
        row_.saved(operand) = initial_.saved(operand);
      }
    }
    return true;
  }

  bool step(std::uint8_t opcode, Cursor& cursor) {
    switch (opcode) {
      case kNop:
      case kNegateReturnAddressState:
        return true;
      case kAdvance1:
        location_ += cursor.read<std::uint8_t>() * code_factor_;
        return true;
      case kAdvance2:
        location_ += cursor.read<std::uint16_t>() * code_factor_;
        return true;
      case kAdvance4:
        location_ += cursor.read<std::uint32_t>() * code_factor_;
        return true;
      case kRememberState:
        if (depth_ == kMostRemembered) return false;
        remembered_[depth_++] = row_;
        return true;
      case kRestoreState:
        if (depth_ == 0) return false;
        row_ = remembered_[--depth_];
        return true;
      case kDefineFrame:
        row_.frame_register = cursor.unsigned_number();
        row_.frame_offset = cursor.unsigned_number();
        return true;
      case kDefineFrameRegister:
        row_.frame_register = cursor.unsigned_number();
        return true;
      case kDefineFrameOffset:
        row_.frame_offset = cursor.unsigned_number();
        return true;
      case kArgumentsSize:
        cursor.unsigned_number();
        return true;
      default:
        return step_on_register(opcode, cursor.unsigned_number(), cursor);
    }
  }

  bool step_on_register(std::uint8_t opcode, std::uint64_t number, Cursor& cursor) {
    std::int64_t& saved = row_.saved(number);
    switch (opcode) {
      case kOffsetExtended:
        saved = static_cast<std::int64_t>(cursor.unsigned_number()) * data_factor_;
        return true;
      case kOffsetExtendedSigned:
        saved = cursor.signed_number() * data_factor_;
        return true;
      case kRestoreExtended:
        saved = initial_.saved(number);
        return true;
      case kUndefined:
        saved = kLost;
        return true;
      case kSameValue:
        saved = kUnchanged;
        return true;
      case kRegister:
        cursor.unsigned_number();
        saved = kElsewhere;
        return true;
      default:
        return false;
    }
  }

  static constexpr int kMostRemembered = 4;

  std::uintptr_t location_;
  std::uintptr_t stop_;
  std::uint64_t code_factor_ = 1;
  std::int64_t data_factor_ = 1;
  std::uint8_t address_encoding_ = 0;
  Row row_;
  Row initial_;
  Row remembered_[kMostRemembered];
  int depth_ = 0;
};

FrameRule rule_of(const Row& row) {
  constexpr std::int64_t kLimit = 1 << 20;
  if (row.return_address == kLost) return {FrameRule::kOutermost};
  const bool fits = (row.frame_register == kStackPointer || row.frame_register == kFramePointer) &&
                    row.frame_offset < kLimit && row.return_address < 0 && row.return_address > -kLimit &&
                    row.frame_pointer <= 0 && row.frame_pointer > -kLimit && row.stack_pointer == kUnchanged;
  if (!fits) return {FrameRule::kComplex};
  return {row.frame_register == kStackPointer ? FrameRule::kFromStackPointer : FrameRule::kFromFramePointer,
          row.frame_offset, static_cast<std::uint64_t>(-row.return_address),
          static_cast<std::uint64_t>(-row.frame_pointer)};
}

}  // namespace

[[gnu::noinline]] FrameRule frame_rule_in(const void* description, std::uintptr_t function,
                                          std::uintptr_t return_address) {
  Interpreter interpreter(function, return_address);
  return interpreter.run_entry(description) ? rule_of(interpreter.row()) : FrameRule{FrameRule::kComplex};
}

FrameRule frame_rule_by_index(const void* index, std::uintptr_t return_address) {
  // Version 1, in the one form that linkers write: 32-bit numbers, and pairs of offsets from the index itself.
  constexpr std::uint32_t kUsualForm = 0x3b031b01;
  const auto* const words = static_cast<const std::int32_t*>(index);
  if (words[0] != kUsualForm) return {FrameRule::kOutermost};
  const auto base = reinterpret_cast<std::uintptr_t>(index);
  const std::int32_t* const pairs = words + 3;
  std::size_t after = 0;
  for (std::size_t high = static_cast<std::uint32_t>(words[2]); after < high;) {
    const std::size_t middle = (after + high) / 2;
    if (base + pairs[2 * middle] < return_address) {
      after = middle + 1;
    } else {
      high = middle;
    }
  }
  if (after == 0) return {FrameRule::kOutermost};
  const std::uintptr_t function = base + pairs[2 * after - 2];
  const auto* const description = reinterpret_cast<const std::int32_t*>(base + pairs[2 * after - 1]);
  // An entry opens with its length, a link, and the function's start and length. If the start is not a 32-bit offset
  // from itself, as is usual, the length is not where it is looked for.
  const bool usual = reinterpret_cast<std::uintptr_t>(description + 2) + description[2] == function;
  if (!usual || return_address - function > static_cast<std::uint32_t>(description[3])) return {FrameRule::kOutermost};
  return frame_rule_in(description, function, return_address);
}

}  // namespace thimble::heap
