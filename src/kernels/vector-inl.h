// The vector type, and loads and stores that stop at the end of an array.
//
// A kernel writes its loop body once, for a `lanes` object that loads and stores. for_each_vector() calls the body with
// a Whole for each full vector and with a Part for what is left: 37 floats in 16 lanes are Whole, Whole and Part{5}.
// The tail thus runs the same instructions as the rest, and gives the same bits, which a scalar loop would not.

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kPanel>;
using Integers = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;

constexpr int kLanes = static_cast<int>(hn::MaxLanes(Floats()));

HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }

// A whole vector's worth of an array.
struct Whole {
  HWY_INLINE Vector load(const float* from) const { return hn::LoadU(Floats(), from); }
  HWY_INLINE void store(Vector value, float* to) const { hn::StoreU(value, Floats(), to); }
};

// The first `count` lanes, from 1 to kLanes.
struct Part {
  int count;

#if HWY_MEM_OPS_MIGHT_FAULT
  // Without masked loads and stores, the lanes pass through the stack.
  // These are not inlined: the unrolled kernels would triple in size for their rarest case.
  HWY_NOINLINE Vector load(const float* from) const {
    THIMBLE_DEBUG_CHECK(count >= 1 && count <= kLanes);
    if (count == kLanes) return Whole().load(from);
    float lanes[kLanes] = {};
    std::memcpy(lanes, from, sizeof(float) * count);
    return Whole().load(lanes);
  }
  HWY_NOINLINE void store(Vector value, float* to) const {
    THIMBLE_DEBUG_CHECK(count >= 1 && count <= kLanes);
    if (count == kLanes) return Whole().store(value, to);
    float lanes[kLanes];
    Whole().store(value, lanes);
    std::memcpy(to, lanes, sizeof(float) * count);
  }
#else
  HWY_INLINE Vector load(const float* from) const {
    return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
  }
  HWY_INLINE void store(Vector value, float* to) const {
    hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
  }
#endif
};

// Calls body(offset, Whole or Part) for each vector of an array of `count` floats.
template <class Body>
HWY_INLINE void for_each_vector(std::ptrdiff_t count, const Body& body) {
  std::ptrdiff_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, Whole());
  if (kLanes > 1 && i < count) body(i, Part{static_cast<int>(count - i)});
}

// A lambda does not inherit the instruction set of the function around it, so each names it with this.
#undef THIMBLE_LAMBDA
#define THIMBLE_LAMBDA __attribute__((always_inline)) HWY_ATTR
// An array of vectors stays in registers only if every loop over it is unrolled.
#undef THIMBLE_UNROLL
#define THIMBLE_UNROLL _Pragma("GCC unroll 32")
