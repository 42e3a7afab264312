// Every operator, listed once, in byte order of the names:
//   X(name, the file in families/ that defines it, fewest inputs, most inputs, most outputs)
#pragma once

#include <cstdint>

// clang-format off
#define THIMBLE_OPERATORS(X) \
  X(Abs, unary, 1, 1, 1) \
  X(Acos, unary, 1, 1, 1) \
  X(Acosh, unary, 1, 1, 1) \
  X(Add, binary, 2, 2, 1) \
  X(AffineGrid, sample, 2, 2, 1) \
  X(And, binary, 2, 2, 1) \
  X(ArgMax, reduce, 1, 1, 1) \
  X(ArgMin, reduce, 1, 1, 1) \
  X(Asin, unary, 1, 1, 1) \
  X(Asinh, unary, 1, 1, 1) \
  X(Atan, unary, 1, 1, 1) \
  X(Atanh, unary, 1, 1, 1) \
  X(Attention, attention, 3, 7, 4) \
  X(AveragePool, pool, 1, 1, 1) \
  X(BatchNormalization, normalise, 5, 5, 1) \
  X(BitShift, binary, 2, 2, 1) \
  X(BitwiseAnd, binary, 2, 2, 1) \
  X(BitwiseNot, unary, 1, 1, 1) \
  X(BitwiseOr, binary, 2, 2, 1) \
  X(BitwiseXor, binary, 2, 2, 1) \
  X(Cast, cast, 1, 1, 1) \
  X(CastLike, cast, 2, 2, 1) \
  X(Ceil, unary, 1, 1, 1) \
  X(Celu, unary, 1, 1, 1) \
  X(Clip, binary, 1, 3, 1) \
  X(Concat, slice, 1, kMany, 1) \
  X(Conv, convolution, 2, 3, 1) \
  X(ConvTranspose, convolution, 2, 3, 1) \
  X(Cos, unary, 1, 1, 1) \
  X(Cosh, unary, 1, 1, 1) \
  X(CumSum, reduce, 2, 2, 1) \
  X(DepthToSpace, rearrange, 1, 1, 1) \
  X(DequantizeLinear, quantise, 2, 3, 1) \
  X(Div, binary, 2, 2, 1) \
  X(Dropout, reshape, 1, 3, 2) \
  X(DynamicFakeQuantize, quantise, 1, 1, 1) \
  X(DynamicQuantizeLinear, quantise, 1, 1, 3) \
  X(Einsum, einsum, 1, 3, 1) \
  X(Elu, unary, 1, 1, 1) \
  X(Equal, binary, 2, 2, 1) \
  X(Erf, unary, 1, 1, 1) \
  X(Exp, unary, 1, 1, 1) \
  X(Expand, rearrange, 2, 2, 1) \
  X(EyeLike, generate, 1, 1, 1) \
  X(FakeQuantize, quantise, 1, 1, 1) \
  X(Flatten, reshape, 1, 1, 1) \
  X(Floor, unary, 1, 1, 1) \
  X(GRU, recurrent, 3, 6, 2) \
  X(Gather, gather, 2, 2, 1) \
  X(GatherElements, gather, 2, 2, 1) \
  X(GatherND, gather, 2, 2, 1) \
  X(Gelu, unary, 1, 1, 1) \
  X(Gemm, matmul, 2, 3, 1) \
  X(GlobalAveragePool, reduce, 1, 1, 1) \
  X(GlobalMaxPool, reduce, 1, 1, 1) \
  X(Greater, binary, 2, 2, 1) \
  X(GreaterOrEqual, binary, 2, 2, 1) \
  X(GridSample, sample, 2, 2, 1) \
  X(GroupNormalization, normalise, 3, 3, 1) \
  X(HardSigmoid, unary, 1, 1, 1) \
  X(HardSwish, unary, 1, 1, 1) \
  X(Hardmax, softmax, 1, 1, 1) \
  X(Identity, reshape, 1, 1, 1) \
  X(If, control, 3, 3, 1) \
  X(InstanceNormalization, normalise, 3, 3, 1) \
  X(IsInf, unary, 1, 1, 1) \
  X(IsNaN, unary, 1, 1, 1) \
  X(LRN, normalise, 1, 1, 1) \
  X(LSTM, recurrent, 3, 8, 3) \
  X(LayerNormalization, normalise, 2, 3, 3) \
  X(LeakyRelu, unary, 1, 1, 1) \
  X(Less, binary, 2, 2, 1) \
  X(LessOrEqual, binary, 2, 2, 1) \
  X(Log, unary, 1, 1, 1) \
  X(LogSoftmax, softmax, 1, 1, 1) \
  X(Loop, control, 0, kMany, kMany) \
  X(LoopInputs, control, 0, 0, kMany) \
  X(LpNormalization, normalise, 1, 1, 1) \
  X(LpPool, pool, 1, 1, 1) \
  X(MatMul, matmul, 2, 2, 1) \
  X(Max, binary, 1, kMany, 1) \
  X(MaxPool, pool, 1, 1, 2) \
  X(Mean, binary, 1, kMany, 1) \
  X(Min, binary, 1, kMany, 1) \
  X(Mish, unary, 1, 1, 1) \
  X(Mod, binary, 2, 2, 1) \
  X(Mul, binary, 2, 2, 1) \
  X(Neg, unary, 1, 1, 1) \
  X(NonMaxSuppression, select, 2, 5, 1) \
  X(NonZero, select, 1, 1, 1) \
  X(Not, unary, 1, 1, 1) \
  X(OneHot, generate, 3, 3, 1) \
  X(Or, binary, 2, 2, 1) \
  X(PRelu, binary, 2, 2, 1) \
  X(Pad, pad, 2, 4, 1) \
  X(Pow, binary, 2, 2, 1) \
  X(QuantizeLinear, quantise, 2, 3, 1) \
  X(RMSNormalization, normalise, 2, 2, 1) \
  X(RNN, recurrent, 3, 6, 2) \
  X(Range, generate, 3, 3, 1) \
  X(Reciprocal, unary, 1, 1, 1) \
  X(ReduceL1, reduce, 1, 2, 1) \
  X(ReduceL2, reduce, 1, 2, 1) \
  X(ReduceLogSum, reduce, 1, 2, 1) \
  X(ReduceLogSumExp, reduce, 1, 2, 1) \
  X(ReduceMax, reduce, 1, 2, 1) \
  X(ReduceMean, reduce, 1, 2, 1) \
  X(ReduceMin, reduce, 1, 2, 1) \
  X(ReduceProd, reduce, 1, 2, 1) \
  X(ReduceSum, reduce, 1, 2, 1) \
  X(ReduceSumSquare, reduce, 1, 2, 1) \
  X(Relu, unary, 1, 1, 1) \
  X(Reshape, reshape, 2, 2, 1) \
  X(Resize, resize, 1, 4, 1) \
  X(RoiAlign, sample, 3, 3, 1) \
  X(Round, unary, 1, 1, 1) \
  X(ScatterElements, gather, 3, 3, 1) \
  X(ScatterND, gather, 3, 3, 1) \
  X(Selu, unary, 1, 1, 1) \
  X(Shape, generate, 1, 1, 1) \
  X(Shrink, unary, 1, 1, 1) \
  X(Sigmoid, unary, 1, 1, 1) \
  X(Sign, unary, 1, 1, 1) \
  X(Sin, unary, 1, 1, 1) \
  X(Sinh, unary, 1, 1, 1) \
  X(Size, generate, 1, 1, 1) \
  X(Slice, slice, 3, 5, 1) \
  X(Softmax, softmax, 1, 1, 1) \
  X(Softplus, unary, 1, 1, 1) \
  X(Softsign, unary, 1, 1, 1) \
  X(SpaceToDepth, rearrange, 1, 1, 1) \
  X(Split, slice, 1, 2, kMany) \
  X(Sqrt, unary, 1, 1, 1) \
  X(Squeeze, reshape, 1, 2, 1) \
  X(Sub, binary, 2, 2, 1) \
  X(Sum, binary, 1, kMany, 1) \
  X(Swish, unary, 1, 1, 1) \
  X(Tan, unary, 1, 1, 1) \
  X(Tanh, unary, 1, 1, 1) \
  X(ThresholdedRelu, unary, 1, 1, 1) \
  X(Tile, rearrange, 2, 2, 1) \
  X(TopK, select, 2, 2, 2) \
  X(Transpose, rearrange, 1, 1, 1) \
  X(Trilu, generate, 1, 2, 1) \
  X(Unsqueeze, reshape, 2, 2, 1) \
  X(Where, binary, 3, 3, 1) \
  X(Xor, binary, 2, 2, 1)
// clang-format on

namespace thimble::ops {

enum class Op : std::uint8_t {
#define THIMBLE_ENUMERATOR(name, ...) name,
  THIMBLE_OPERATORS(THIMBLE_ENUMERATOR)
#undef THIMBLE_ENUMERATOR
};

}  // namespace thimble::ops
