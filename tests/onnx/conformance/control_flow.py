"""Graphs with If and Loop, from an x of 2 x 4 x 6 x 6 normal values to y, in ONNX's text form."""

CONSTANTS = """
    zero = Constant<value=int64{0}>() one = Constant<value=int64{1}>() three = Constant<value=int64{3}>()
    yes = Constant<value=bool{1}>() half = Constant<value=float{0.5}>() huge = Constant<value=float{100}>()
    flat = Constant<value=int64[1]{-1}>() w = Constant<value=float[4, 1, 1, 1]{1, 2, -3, 4}>()
    shape = Shape(x) batch = Gather(shape, zero) top = ReduceMax<keepdims=0>(x) values = Reshape(x, flat)
"""


def some_above(threshold: float) -> str:
    """`picked` has those of x's first twelve values that exceed the threshold, and `count` their number."""
    return f"""
        begin = Constant<value=int64[1]{{0}}>() end = Constant<value=int64[1]{{12}}>()
        twelve = Slice(values, begin, end) threshold = Constant<value=float{{{threshold}}}>()
        above = Greater(twelve, threshold) places = NonZero(above) list = Reshape(places, flat)
        picked = Gather(twelve, list) count = Size(picked)
    """


def choose(condition: str, yes: str, no: str, output: str = "y", name: str = "r") -> str:
    """Each branch makes `name`."""
    branches = f"then_branch = a () => ({name}) {{ {yes} }}, else_branch = b () => ({name}) {{ {no} }}"
    return f"{output} = If<{branches}>({condition})"


def loop(outputs: str, inputs: str, results: str, body: str) -> str:
    """The body has the trip's number in i, its condition in c, and one carried value in v."""
    return f"{outputs} = Loop<body = body (int64 i, bool c, v) => ({results}) {{ {body} }}>({inputs})"


# Each branch that is not taken would fail: by its shapes, by its constants, or by its data.
FIRST_OR_HALF = "any = Greater(count, zero) " + choose("any", "r = Gather(picked, zero)", "r = Identity(half)")
SUM_OF_PICKED = loop("sum, all", "count, yes, half", "d, u, e", "d = Identity(c) e = Gather(picked, i) u = Add(v, e)")
WITH_SUM = " a = Reshape(sum, flat) b = Reshape(all, flat) y = Concat<axis=0>(a, b)"
HALVE = "u = Mul(v, half) m = ReduceMax<keepdims=0>(u) d = Greater(m, half) e = ReduceMean<axes=[1]>(u)"

GRAPHS = {
    "if_on_a_shape": "single = Equal(batch, one) "
    + choose("single", "k = Constant<value=int64[1]{0}>() r = Squeeze(x, k)", "r = Conv<group=4>(x, w)"),
    "if_with_bad_constants": "single = Equal(batch, one) "
    + choose("single", "k = Gather(flat, three) n = Cast<to=1>(k) r = Mul(x, n)", "r = Neg(x)"),
    "if_on_a_constant": choose("yes", "r = Conv<group=4>(x, w)", "r = Neg(x)"),
    "if_on_data_taken": "big = Greater(top, half) "
    + choose("big", "s = Conv<group=4>(x, w) r = Relu(s)", "r = Neg(x)"),
    "if_on_data_not_taken": "big = Greater(top, huge) " + choose("big", "r = Conv<group=4>(x, w)", "r = Neg(x)"),
    "if_of_two_shapes": "big = Greater(top, half) "
    + choose("big", "r = GlobalMaxPool(x)", "r = Neg(x)", "z")
    + " y = Sigmoid(z)",
    "if_of_some": some_above(0) + FIRST_OR_HALF,
    "if_of_none": some_above(100) + FIRST_OR_HALF,
    "if_in_if": some_above(100)
    + "any = Greater(count, zero) "
    + choose(
        "any",
        "f = Gather(picked, zero) big = Greater(f, half) "
        + choose("big", "q = Neg(f)", "q = Gather(picked, one)", "r", "q"),
        "r = Identity(top)",
    ),
    "loop_over_a_batch": loop(
        "last, y", 'batch, "", half', "d, u, e", "d = Identity(c) g = Gather(x, i) e = Mul(g, v) u = Add(v, half)"
    ),
    "loop_of_convolutions": loop("y", "three, yes, x", "d, u", "d = Identity(c) s = Conv<group=4>(v, w) u = Tanh(s)"),
    "loop_that_grows": loop("y", "three, yes, x", "d, u", "d = Identity(c) u = Concat<axis=1>(v, x)"),
    "loop_of_no_trips": loop("y", "zero, yes, x", "d, u", "d = Identity(c) u = Neg(v)"),
    "loop_until_data_says": "ten = Constant<value=int64{10}>() " + loop("y, all", "ten, yes, x", "d, u, e", HALVE),
    "loop_stacks_until_data_says": "ten = Constant<value=int64{10}>() " + loop("z, y", "ten, yes, x", "d, u, e", HALVE),
    "loop_over_some": some_above(0) + SUM_OF_PICKED + WITH_SUM,
    "loop_over_none": some_above(100) + SUM_OF_PICKED + WITH_SUM,
    "loop_while_below_a_count": some_above(0)
    + "any = Less(zero, count) "
    + loop("z, y", '"", any, zero', "d, u, e", "e = Gather(picked, v) u = Add(v, one) d = Less(u, count)"),
    "loop_while_a_count_is_not_zero": some_above(0)
    + "twenty = Constant<value=int64{20}>() any = Cast<to=9>(count) "
    + loop("z, y", "twenty, any, count", "d, u, e", "u = Sub(v, one) e = Gather(picked, u) d = Cast<to=9>(u)"),
    "loop_in_loop": loop(
        "y",
        "three, yes, x",
        "d, u",
        "d = Identity(c) u = Loop<body = inner (int64[1] j, bool k, p) => (l, q) "
        "{ l = Identity(k) n = Cast<to=1>(j) s = Mul(p, half) t = Add(s, n) q = Add(t, v) }>(i, yes, v)",
    ),
    "if_in_loop": loop(
        "y",
        "three, yes, x",
        "d, u",
        "d = Identity(c) m = ReduceMax<keepdims=0>(v) big = Greater(m, half) "
        + choose("big", "s = Mul(v, half) r = Mul(s, half)", "r = Neg(v)", "u"),
    ),
}
