// The operator language: all that tracing, gradient rules and optimisers are written in.
//
// Every function checks its operands and throws a Failure that says what is wrong. Axes may be
// negative. Elementwise operands broadcast as in NumPy but are never promoted: their types must be
// equal, and the only floating-point type that arithmetic takes is float32.
#pragma once

#include "graph/elementwise.h"
#include "graph/indexing.h"
#include "graph/linear.h"
#include "graph/normalization.h"
#include "graph/sources.h"
#include "graph/views.h"
