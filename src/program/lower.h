// Lowering turns a graph into a program, in one walk over its nodes. It remembers the forms in which each tensor can
// be had so far (as a view of rows, as a whole tensor, or both), and tries each node as one of three families:
//
//   lower/windows.cpp         Convolutions and pools become stages that write an image.
//   lower/elementwise.cpp     An elementwise node joins the epilogue of the stage that wrote its input, if nothing
//                             else reads that input. Otherwise it gets a Copy to join.
//   lower/rearrangements.cpp  Concat, Split, Slice, nearest upsampling and NHWC transposes become views, and no stage.
//
// Any other node runs on whole tensors. A stage that converts a tensor from one form to the other is added only when a
// reader asks for a form that is not there yet. A recognised head replaces the graph's own decoding nodes.
//
// For example, these eight nodes become three stages, and only b, d and z are stored:
//
//   a = Conv(x); s = Sigmoid(a); b = Mul(a, s)       1. Conv+Sigmoid+Mul  writes b
//   c = Conv(b); d = Add(c, b)                       2. Conv+Add          writes d
//   u = Resize(d); k = Concat(u, y); z = Conv(k)     3. Conv              reads d and y through one view, writes z
#pragma once

#include "graph/graph.h"
#include "inspect/dense_head.h"
#include "program/boundary.h"
#include "program/program.h"

namespace thimble::program {

// `graph` is specialised, and `head` is what inspect::find_dense_head() makes of it. `head` may be null unless boxes
// are wanted. Throws Error if the graph does not suit the boundary.
Program lower(graph::Graph graph, const inspect::DenseHead* head, const Boundary& boundary);

}  // namespace thimble::program
