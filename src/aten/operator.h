// How an ATen operator is written: one function over the graph's primitives, and one table row.
//
//   Value leaky_relu(Value x, double slope) { return where(x > 0, x, x * slope); }
//   ...
//   op<leaky_relu>("leaky_relu(self, negative_slope=0.01)"),
//
// A schema is PyTorch's without the types: "names(parameter, ...)".
//   - Names are separated by "|". "max.dim" is one overload; "max" is every overload that has no
//     row of its own. A namespace other than aten goes first, as in "math::ceil". In-place forms
//     ("relu_"), the copying forms of views ("view_copy") and `out=` need no row.
//   - A parameter may end in a default (=None, =True, =1e-05, =[1,1], ='none'), in "?" if it takes
//     None but has no default, or in "!" if it takes None and the function may write to it.
//   - Parameters that the function does not take are ignored. Those that never affect a value
//     (layout, device, pin_memory, memory_format, non_blocking, generator) need not be listed if
//     they come last.
//
// The function may take a `Context&` first, then the parameters in order, as any of the types that
// `read` is declared for. It returns a Value, Values (an absent one is None), a Complex or nothing.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "aten/context.h"
#include "core/selection.h"
#include "graph/checks.h"
#include "graph/ops.h"

namespace penlight::aten {

// Formulas are written in the graph's operator language.
using namespace graph;  // NOLINT(google-build-using-namespace)

using Ints = std::vector<int64_t>;
using Doubles = std::vector<double>;
using OptionalType = std::optional<DType>;

/// A Python number, which keeps its double precision: a boolean, an int64 or a float64.
struct Number {
  Value value;
};

/// A `dtype` argument that may be None or name a 16-bit type, or a tensor that stands for its type.
struct ExactType {
  std::optional<DType> dtype;
};

/// A tensor or a number that may be complex. A real one has no imaginary part.
struct Complex {
  Value real;
  Value imaginary = {};
};

/// The arguments of one call, in the schema's order.
class Arguments;

/// None reads as an absent Value, an empty list or an empty string. A number reads as a Value with
/// no axes, or as a list of one. Every floating-point Value and DType is float32 or float64.
/// A real number, and a float64 with no axes, has the type that PyTorch computes the call in.
template <class T>
T read(const Arguments& arguments, size_t position) = delete;

// clang-format off
template <> Value read(const Arguments& arguments, size_t position);
template <> Values read(const Arguments& arguments, size_t position);
template <> Number read(const Arguments& arguments, size_t position);
template <> Complex read(const Arguments& arguments, size_t position);
template <> bool read(const Arguments& arguments, size_t position);
template <> int64_t read(const Arguments& arguments, size_t position);
template <> double read(const Arguments& arguments, size_t position);
template <> DType read(const Arguments& arguments, size_t position);
template <> ExactType read(const Arguments& arguments, size_t position);
template <> Ints read(const Arguments& arguments, size_t position);
template <> Doubles read(const Arguments& arguments, size_t position);
template <> std::string_view read(const Arguments& arguments, size_t position);
template <> std::optional<bool> read(const Arguments& arguments, size_t position);
template <> std::optional<int64_t> read(const Arguments& arguments, size_t position);
template <> std::optional<double> read(const Arguments& arguments, size_t position);
template <> std::optional<DType> read(const Arguments& arguments, size_t position);
template <> std::optional<Ints> read(const Arguments& arguments, size_t position);
// clang-format on

/// What the results share with the first argument, which matters once either is written to.
enum class Aliasing : uint8_t {
  none,
  view,               // made with only the functions that aten/recipe.h names
  view_if_possible,   // as reshape: a copy if strides cannot express it
  view_if_unchanged,  // as to: a copy if the type changes
  detached,           // the same elements, with a gradient history of their own
};

struct Operator {
  const char* schema = nullptr;  // null if a selective build left the operator out
  Values (*function)(Context&, const Arguments&) = nullptr;
  Aliasing aliasing = Aliasing::none;
};

using Table = std::span<const Operator>;

/// Throws `unsupported`, naming a use that PyTorch allows and we lack.
template <class... Parts>
void refuse_if(bool condition, const Parts&... parts) {
  require(!condition, ErrorCode::unsupported, parts..., " is not supported");
}

namespace binding {

template <class Result, class... Parameters>
struct Reader {
  template <class Pointer, size_t... kPositions, class... Leading>
  static Values call(Pointer function, [[maybe_unused]] Context& context,
                     [[maybe_unused]] const Arguments& arguments,
                     std::index_sequence<kPositions...> /*positions*/, Leading&... leading) {
    if constexpr (std::is_void_v<Result>) {
      function(leading..., read<std::decay_t<Parameters>>(arguments, kPositions)...);
      return {};
    } else if constexpr (std::is_same_v<Result, Complex>) {
      const Complex y =
          function(leading..., read<std::decay_t<Parameters>>(arguments, kPositions)...);
      if (!y.imaginary) return {y.real};
      context.mark_complex();
      return {y.real, y.imaginary};
    } else {
      return Values{function(leading..., read<std::decay_t<Parameters>>(arguments, kPositions)...)};
    }
  }
};

// Not inlined, so that all the operators of one signature share the code that reads arguments.
template <class Result, class... Parameters>
[[gnu::noinline]] Values call(Result (*function)(Parameters...), Context& context,
                              const Arguments& arguments) {
  return Reader<Result, Parameters...>::call(function, context, arguments,
                                             std::index_sequence_for<Parameters...>());
}

template <class Result, class... Parameters>
[[gnu::noinline]] Values call(Result (*function)(Context&, Parameters...), Context& context,
                              const Arguments& arguments) {
  return Reader<Result, Parameters...>::call(function, context, arguments,
                                             std::index_sequence_for<Parameters...>(), context);
}

template <auto kFunction>
Values entry(Context& context, const Arguments& arguments) {
  return call(kFunction, context, arguments);
}

/// Whether any of the schema's names is in the selection.
consteval bool is_selected(std::string_view schema) {
  for (std::string_view names = schema.substr(0, schema.find('('));;) {
    const std::string_view name = names.substr(0, names.find_first_of(".|"));
    if (penlight::is_selected(name)) return true;
    if (names.find('|') == std::string_view::npos) return false;
    names.remove_prefix(names.find('|') + 1);
  }
}

}  // namespace binding

/// A row of a table. The function must not be overloaded.
template <auto kFunction>
consteval Operator op(const char* schema, Aliasing aliasing = Aliasing::none) {
  if (!binding::is_selected(schema)) return {};
  return {schema, binding::entry<kFunction>, aliasing};
}

}  // namespace penlight::aten
