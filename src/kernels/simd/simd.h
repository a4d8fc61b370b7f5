// What every file in this folder starts from. Each is compiled once for each instruction set, into
// the namespace that PENLIGHT_KERNEL_SET names.
//
// The linker keeps one copy of an inline function, and might hand an old CPU the newest set's. So
// code here lives in an unnamed namespace and calls only Highway, whose functions are static:
// nothing from std:: or core/. A table is `constinit`, so that no code runs to initialise it.
#pragma once

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

namespace penlight::kernels::PENLIGHT_KERNEL_SET {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

constexpr Floats kFloats;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(kFloats));

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
