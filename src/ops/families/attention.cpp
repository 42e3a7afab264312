// Scaled dot-product attention: for each head, Y = Softmax(scale * Q K^T + bias) V.
//
// The scores of all queries against all keys are the largest tensor of a transformer, and here they never exist. A
// task takes a block of one head's queries through both products while its scores are in the cache. Each thread packs
// a head's keys and values once, for all the blocks of that head that fall to it.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "ops/families/families.h"
#include "ops/families/softmax.h"
#include "ops/float_rows.h"
#include "ops/loop.h"
#include "ops/matrix.h"
#include "ops/unary_function.h"

namespace thimble::ops {
namespace {

enum Input : std::size_t { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kKeyCounts };
enum Output : std::size_t { kResult, kPresentKeys, kPresentValues, kRawScores };
// The values of `qk_matmul_output_mode`.
enum class Moment { product, capped, biased, shares };

constexpr std::int64_t kBlockQueries = 24;  // A whole number of tiles in most kernel sets.
constexpr float kHidden = -std::numeric_limits<float>::infinity();

// A tensor of [batch][head][position][size], or of [batch][position][head * size].
struct Heads {
  Heads(const TensorRef& tensor, std::int64_t stated_count)
      : data(floats_of(tensor)), is_joined(tensor.shape.rank() == 3) {
    const Shape& shape = tensor.shape;
    count = is_joined ? stated_count : shape[1];
    if (count < 1 || count > kMaxElements || (is_joined && shape[2] % count != 0))
      fail("{} cannot have {} heads", shape.to_string(), count);
    length = shape[is_joined ? 1 : 2];
    size = is_joined ? shape[2] / count : shape[3];
    stride = is_joined ? shape[2] : size;
  }

  float* at(std::int64_t batch, std::int64_t head, std::int64_t position = 0) const {
    return data + (batch * count * length + head * (is_joined ? 1 : length)) * size + position * stride;
  }

  float* data;
  bool is_joined;
  std::int64_t count;
  std::int64_t length;
  std::int64_t size;
  std::int64_t stride;  // From one position to the next.
};

// Those of this call's own keys or values, without the past ones.
Heads new_heads(const Call& call, Input input) { return {call.input(input), call.node.integer("kv_num_heads", 0)}; }

class Attention {
 public:
  explicit Attention(const Call& call)
      : call_(call),
        queries_(call.input(), call.node.integer("q_num_heads", 0)),
        keys_(call.has_input(kPastKeys) ? Heads(call.output(kPresentKeys), 0) : new_heads(call, kKeys)),
        values_(call.has_input(kPastKeys) ? Heads(call.output(kPresentValues), 0) : new_heads(call, kValues)),
        scale_(call.node.real("scale", 1 / std::sqrt(static_cast<float>(queries_.size)))),
        cap_(call.node.real("softcap", 0)),
        before_(call.node.integer("left_window_size", -1)),
        after_(call.flag("is_causal") ? 0 : call.node.integer("right_window_size", -1)),
        shown_(static_cast<Moment>(call.node.integer("qk_matmul_output_mode", 0))) {}

  std::size_t scratch_floats() const {
    return keys_floats() + values_floats() + kBlockQueries * (keys_.length + queries_.size);
  }

  void run() const {
    const Heads results(call_.output(), queries_.count);
    const std::int64_t blocks = divide_up(queries_.length, kBlockQueries);
    const std::int64_t tasks = call_.input().shape[0] * queries_.count * blocks;
    parallel_for(
        call_.pool(), tasks, kBlockQueries * keys_.length * 4, [&](std::int64_t begin, std::int64_t end, int thread) {
          auto* room = call_.thread_scratch<float>(thread);
          RightMatrix keys{nullptr, keys_.size, keys_.length, 1, keys_.stride, call_.simd, room};
          RightMatrix values{nullptr, values_.length, values_.size,        values_.stride,
                             1,       call_.simd,     room + keys_floats()};
          float* scores = values.packed + values_floats();
          float* scaled = scores + kBlockQueries * keys_.length;
          for (std::int64_t task = begin; task < end; ++task) {
            const Block block{task / blocks / queries_.count, task / blocks % queries_.count,
                              task % blocks * kBlockQueries,
                              std::min(kBlockQueries, queries_.length - task % blocks * kBlockQueries), scores};
            if (task == begin || block.first == 0) {
              const std::int64_t shared_head = block.head / (queries_.count / keys_.count);
              keys.data = keys_.at(block.batch, shared_head);
              values.data = values_.at(block.batch, shared_head);
              keys.pack();
              values.pack();
            }
            for (std::int64_t row = 0; row < block.count; ++row)
              rescale_row(scaled + row * queries_.size, queries_.at(block.batch, block.head, block.first + row), 0,
                          scale_, 0, queries_.size);
            keys.multiply(block.count, {scaled, queries_.size}, {scores, keys_.length});
            if (keys_.length > 0) make_shares(block);
            values.multiply(block.count, {scores, keys_.length},
                            {results.at(block.batch, block.head, block.first), results.stride});
          }
        });
  }

 private:
  // Queries of one head, and their scores against every key.
  struct Block {
    std::int64_t batch;
    std::int64_t head;
    std::int64_t first;
    std::int64_t count;
    float* scores;
  };

  std::int64_t keys_floats() const { return RightMatrix::packed_floats(keys_.size, keys_.length); }
  std::int64_t values_floats() const { return RightMatrix::packed_floats(values_.length, values_.size); }

  void make_shares(const Block& block) const {
    const std::int64_t length = keys_.length;
    const std::int64_t count = block.count * length;
    const auto show_if = [&](Moment moment) {
      if (!call_.has_output(kRawScores) || moment != shown_) return;
      const std::int64_t row = (block.batch * queries_.count + block.head) * queries_.length + block.first;
      std::copy_n(block.scores, count, floats_of(call_.output(kRawScores)) + row * length);
    };
    show_if(Moment::product);
    if (cap_ > 0) {
      rescale_row(block.scores, block.scores, 0, 1 / cap_, 0, count);
      UnaryFunction{Op::Tanh}.apply(call_.simd, block.scores, count);
      rescale_row(block.scores, block.scores, 0, cap_, 0, count);
    }
    show_if(Moment::capped);
    std::array<bool, kBlockQueries> sees_any{};
    for (std::int64_t row = 0; row < block.count; ++row) sees_any[row] = add_bias(block, row);
    show_if(Moment::biased);
    softmax_rows(call_.simd, block.scores, block.count, length);
    for (std::int64_t row = 0; row < block.count; ++row) {
      if (!sees_any[row]) std::fill_n(block.scores + row * length, length, 0.0F);
    }
    show_if(Moment::shares);
  }

  // Hides the keys that a query may not see, and adds its mask to the others. False if it sees none.
  bool add_bias(const Block& block, std::int64_t row) const {
    const std::int64_t query = block.first + row;
    std::int64_t end = keys_.length;
    // Where the query stands among the keys.
    std::int64_t place = query + (call_.has_input(kPastKeys) ? call_.input(kPastKeys).shape[2] : 0);
    if (call_.has_input(kKeyCounts)) {
      end = integer_at(call_.input(kKeyCounts), block.batch);
      place = query + end - queries_.length;
    }
    if (after_ >= 0) end = std::min(end, place + std::min(after_, kMaxElements) + 1);
    const TensorRef* mask = call_.has_input(kMask) ? &call_.input(kMask) : nullptr;
    if (mask != nullptr) end = std::min(end, mask->shape[mask->shape.rank() - 1]);
    end = std::max<std::int64_t>(end, 0);
    const std::int64_t begin =
        before_ >= 0 ? std::clamp<std::int64_t>(place - std::min(before_, kMaxElements), 0, end) : 0;

    float* scores = block.scores + row * keys_.length;
    std::fill(scores, scores + begin, kHidden);
    std::fill(scores + end, scores + keys_.length, kHidden);
    if (mask == nullptr || begin == end) return begin < end;

    const Shape position{block.batch, block.head, query};
    std::int64_t start = 0;
    for (int axis = 0, rank = mask->shape.rank(); axis < rank; ++axis)
      start = start * mask->shape[axis] + (axis < rank - 1 && mask->shape[axis] > 1 ? position[4 - rank + axis] : 0);
    if (mask->type == DataType::float32) {
      const float* bias = floats_of(*mask) + start;
      combine_row(Op::Add, scores + begin, scores + begin, 1, bias + begin, 1, end - begin);
      return std::any_of(bias + begin, bias + end, [](float value) { return value != kHidden; });
    }
    const std::byte* shown = address_of(*mask, start);
    bool sees_any = false;
    for (std::int64_t key = begin; key < end; ++key) {
      if (shown[key] == std::byte{0}) scores[key] = kHidden;
      sees_any = sees_any || shown[key] != std::byte{0};
    }
    return sees_any;
  }

  const Call& call_;
  Heads queries_;
  Heads keys_;
  Heads values_;
  float scale_;
  float cap_;
  std::int64_t before_;  // How many keys on either side of its place a query sees. -1 for all.
  std::int64_t after_;
  Moment shown_;
};

void check_attributes(const Call& call) {
  for (const char* key : {"left_window_size", "right_window_size"}) {
    if (call.node.integer(key, -1) < -1) fail("{} is {}, and must be -1 or more", key, call.node.integer(key, -1));
  }
  if (const std::int64_t mode = call.node.integer("qk_matmul_output_mode", 0); mode < 0 || mode > 3)
    fail("the qk_matmul_output_mode {} is not implemented", mode);
  if (call.has_input(kPastKeys) != call.has_input(kPastValues))
    fail("it needs both past keys and past values, or neither");
  if (call.has_input(kPastKeys) && call.has_input(kKeyCounts)) fail("it cannot have both past keys and counts of keys");
  if (call.has_input(kPastKeys) && !(call.has_output(kPresentKeys) && call.has_output(kPresentValues)))
    fail("it has past keys and values, and no outputs for the present ones");
}

// That of the past keys or values and the new ones together.
Shape present_shape(const Call& call, Input now, Input past) {
  const Heads heads = new_heads(call, now);
  Shape shape{call.input(now).shape[0], heads.count, heads.length, heads.size};
  if (!call.has_input(past)) return shape;
  call.require_type(past, DataType::float32);
  call.require_rank(past, 4, 4);
  const Shape& before = call.input(past).shape;
  if (!call.agree(before[0], shape[0]) || !call.agree(before[1], shape[1]) || !call.agree(before[3], shape[3]))
    fail("a past of {} does not suit {}", before.to_string(), shape.to_string());
  shape[2] += before[2];
  return shape;
}

void check_mask(const Call& call, Shape scores) {
  if (!call.has_input(kMask)) return;
  const TensorRef& mask = call.input(kMask);
  if (mask.type != DataType::boolean) call.require_type(kMask, DataType::float32);
  call.require_rank(kMask, 1, 4);
  scores[3] = std::min(scores[3], mask.shape[mask.shape.rank() - 1]);  // Keys past its end are hidden.
  require_broadcasts_to(call, kMask, scores);
}

void infer_attention(Call& call) {
  check_attributes(call);
  call.require_rank(kQueries, 3, 4);
  const Shape& given = call.input().shape;
  for (const Input input : {kQueries, kKeys, kValues}) {
    call.require_type(input, DataType::float32);
    call.require_rank(input, given.rank(), given.rank());
  }
  const Heads queries(call.input(), call.node.integer("q_num_heads", 0));
  const Shape keys = present_shape(call, kKeys, kPastKeys);
  const Shape values = present_shape(call, kValues, kPastValues);
  if (!call.agree(keys[0], given[0]) || !call.agree(values[0], given[0]) || !call.agree(keys[1], values[1]) ||
      !call.agree(queries.count % keys[1], 0) || !call.agree(keys[2], values[2]) ||
      !call.agree(keys[3], queries.size)) {
    fail("keys of {} and values of {} do not suit queries of {}", keys.to_string(), values.to_string(),
         given.to_string());
  }
  const Shape scores{given[0], queries.count, queries.length, keys[2]};
  check_mask(call, scores);
  call.require_integers(kKeyCounts);
  if (call.has_input(kKeyCounts) && !call.agree(count_of(call.input(kKeyCounts)), given[0]))
    fail("it needs a count of keys for each of a batch of {}", given[0]);

  call.set_output(DataType::float32, queries.is_joined ? Shape{given[0], queries.length, queries.count * values[3]}
                                                       : Shape{given[0], queries.count, queries.length, values[3]});
  call.set_output(DataType::float32, keys, kPresentKeys);
  call.set_output(DataType::float32, values, kPresentValues);
  call.set_output(DataType::float32, scores, kRawScores);
  call.scratch.bytes_per_thread = Attention(call).scratch_floats() * sizeof(float);
}

void write_present(const Call& call, Input now, Input past, Output present) {
  if (!call.has_output(present)) return;
  const Heads from = new_heads(call, now);
  const Heads to(call.output(present), 0);
  const std::int64_t past_floats = (to.length - from.length) * to.size;
  for (std::int64_t line = 0; line < call.input().shape[0] * to.count; ++line) {
    float* out = to.at(0, line);
    if (past_floats > 0) out = std::copy_n(floats_of(call.input(past)) + line * past_floats, past_floats, out);
    for (std::int64_t i = 0; i < from.length; ++i)
      out = std::copy_n(from.at(line / to.count, line % to.count, i), to.size, out);
  }
}

void run_attention(const Call& call) {
  for (std::int64_t i = 0; call.has_input(kKeyCounts) && i < call.input().shape[0]; ++i) {
    const std::int64_t count = integer_at(call.input(kKeyCounts), i);
    if (const std::int64_t most = new_heads(call, kKeys).length; count < 0 || count > most)
      fail("a count of keys is {}, and there are {}", count, most);
  }
  write_present(call, kKeys, kPastKeys, kPresentKeys);
  write_present(call, kValues, kPastValues, kPresentValues);
  Attention(call).run();
}

}  // namespace

Definition define_attention(Op /*op*/) { return {infer_attention, run_attention, true}; }

}  // namespace thimble::ops
