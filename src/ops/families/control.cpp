// What is left of control flow once a graph is specialised: an If whose condition depends on data, which picks one of
// two values. graph/control_flow.h has the whole story.
#include <algorithm>

#include "ops/families/families.h"

namespace thimble::ops {
namespace {

const TensorRef& chosen(const Call& call) { return call.input(integer_at(call.input(), 0) != 0 ? 1 : 2); }

void infer_if(Call& call) {
  call.require_type(0, DataType::boolean);
  call.require_one_element(0);
  const TensorRef& yes = call.input(1);
  const TensorRef& no = call.input(2);
  if (yes.type != no.type || yes.shape.rank() != no.shape.rank()) {
    fail("data decides between {} {} and {} {}, which must have one type and one number of axes",
         graph::type_name(yes.type), yes.shape.to_string(), graph::type_name(no.type), no.shape.to_string());
  }
  if (call.input().data != nullptr) return call.set_output(yes.type, chosen(call).shape);
  Shape bound = yes.shape;
  for (int axis = 0; axis < bound.rank(); ++axis) bound[axis] = std::max(bound[axis], no.shape[axis]);
  call.set_output(yes.type, bound);
  if (yes.shape != no.shape) call.outputs_are_bounds = true;
}

void run_if(const Call& call) {
  call.output().shape = chosen(call).shape;
  copy_all(call.output(), chosen(call));
}

void infer_loop(Call& /*call*/) { fail("a loop runs only once it has been unrolled for the sizes of the inputs"); }

}  // namespace

Definition define_control(Op op) { return op == Op::If ? Definition{infer_if, run_if, true} : Definition{infer_loop}; }

}  // namespace thimble::ops
