// oneDNN at its best: it chooses the algorithm and the layout of every tensor, and no reordering is timed.
#include "base/error.h"
#include "contenders.h"

#ifdef THIMBLE_HAS_ONEDNN

#include <dnnl.hpp>
#include <unordered_map>

// clang-tidy does not see GCC's <omp.h>, and the package with its own conflicts with those of other Clang versions.
extern "C" void omp_set_num_threads(int threads);

namespace thimble::bench {
namespace {

using Memory = dnnl::memory;
using Tag = Memory::format_tag;

Memory::desc floats(const Memory::dims& extents, Tag layout) { return {extents, Memory::data_type::f32, layout}; }

class OneDnn final : public Contender {
 public:
  explicit OneDnn(const Operands& operands) {
    const ConvShape& s = operands.shape;
    const Memory::dims input{s.batch, s.channels, s.height, s.width};
    const Memory::dims weights{s.filters, s.channels, s.kernel_height, s.kernel_width};
    const Memory::dims output{s.batch, s.filters, s.output_height(), s.output_width()};
    omp_set_num_threads(operands.threads);
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    plan_ = {engine_,
             dnnl::prop_kind::forward_inference,
             dnnl::algorithm::convolution_auto,
             floats(input, Tag::any),
             floats(weights, Tag::any),
             floats(output, Tag::any),
             {s.stride_y, s.stride_x},
             {s.pad_top, s.pad_left},
             {s.pad_bottom, s.pad_right},
             attributes};
    convolution_ = dnnl::convolution_forward(plan_);
    arguments_ = {{DNNL_ARG_SRC, {plan_.src_desc(), engine_}},
                  {DNNL_ARG_WEIGHTS, {plan_.weights_desc(), engine_}},
                  {DNNL_ARG_DST, {plan_.dst_desc(), engine_}},
                  {DNNL_ARG_SCRATCHPAD, {plan_.scratchpad_desc(), engine_}}};
    reorder({floats(input, Tag::nhwc), engine_, operands.input.data()}, arguments_[DNNL_ARG_SRC]);
    reorder({floats(weights, Tag::oihw), engine_, operands.weights.data()}, arguments_[DNNL_ARG_WEIGHTS]);
    output_ = {floats(output, Tag::nhwc), engine_, operands.output.data()};
    reorder(output_, arguments_[DNNL_ARG_DST]);  // So that no timed run takes its page faults.
  }

  std::size_t workspace_bytes() const override { return plan_.scratchpad_desc().get_size(); }
  std::size_t weight_bytes() const override { return plan_.weights_desc().get_size(); }
  void run() override {
    convolution_.execute(stream_, arguments_);
    stream_.wait();
  }
  void deliver() override { reorder(arguments_[DNNL_ARG_DST], output_); }

 private:
  void reorder(Memory from, Memory to) {
    dnnl::reorder(from, to).execute(stream_, from, to);
    stream_.wait();
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  dnnl::convolution_forward::primitive_desc plan_;
  dnnl::convolution_forward convolution_;
  std::unordered_map<int, Memory> arguments_;
  Memory output_;
};

}  // namespace

std::unique_ptr<Contender> make_onednn(const Operands& operands) { return std::make_unique<OneDnn>(operands); }

std::string onednn_version() {
  const dnnl::version_t* version = dnnl::version();
  return format("{}.{}.{}", version->major, version->minor, version->patch);
}

}  // namespace thimble::bench

#else

namespace thimble::bench {

std::unique_ptr<Contender> make_onednn(const Operands& /*operands*/) {
  fail("this build has no oneDNN: configure with -DTHIMBLE_ONEDNN=PREFIX, or run bench/convolution");
}

std::string onednn_version() { return "absent"; }

}  // namespace thimble::bench

#endif
