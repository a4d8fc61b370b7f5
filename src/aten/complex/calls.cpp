// How the tracer runs a call on complex tensors. Each is two real ones, its *parts*, so the graph
// has no complex type. Files and callers see pairs along a last axis, as `view_as_real` gives them.
//
// Most operators need no formula of their own: one that only moves or adds elements runs on each
// part, and a product runs on each choice of its factors' parts.
#include <bit>

#include "aten/formulas.h"
#include "aten/tracer.h"

namespace penlight::aten {

using formats::Argument;
using formats::Call;

namespace {

/// Besides views. Their in-place and copying forms count too.
constexpr std::string_view kOnEachPart =
    " add sub subtract rsub neg negative sum mean cumsum trace diff cat concat concatenate stack"
    " hstack vstack clone contiguous copy _to flip roll repeat tile repeat_interleave index"
    " index_select gather take masked_select index_put index_add scatter scatter_add masked_fill"
    " fill zero where pad constant_pad_nd tril triu diag diag_embed select_scatter slice_scatter"
    " fft_fftshift fft_ifftshift zeros zeros_like new_zeros empty empty_like new_empty full"
    " full_like new_full ones ones_like new_ones scalar_tensor _assert_tensor_metadata ";
constexpr std::string_view kMultilinear = " matmul mm bmm mv dot outer einsum tensordot kron ";
/// The parameters of the first kind of operator that hold elements, and not places or factors.
constexpr std::string_view kElements =
    " self input other src source tensors values value fill_value s ";

bool is_listed(std::string_view name, std::string_view list) {
  return list.find(text(" ", name, " ")) != std::string_view::npos;
}

Alias real_part(Alias x) {
  x.imaginary.reset();
  return x;
}

bool has_imaginary_part(const Alias& x) { return x.imaginary != nullptr; }

Alias joined(Alias real, const Alias& imaginary) {
  real.imaginary = std::make_shared<Alias>(imaginary);
  return real;
}

bool is_complex(const Argument& argument, const Scope& scope) {
  if (const auto* list = std::get_if<Argument::List>(&argument.value)) {
    return std::ranges::any_of(*list,
                               [&](const Argument& item) { return is_complex(item, scope); });
  }
  if (std::holds_alternative<formats::Variable>(argument.value)) {
    return scope.alias(argument).imaginary != nullptr;
  }
  return std::holds_alternative<formats::ComplexType>(argument.value) ||
         std::holds_alternative<formats::ComplexNumber>(argument.value);
}

/// Whether the call is a norm that depends only on the elements' lengths. One that takes singular
/// values does not.
bool is_norm_of_lengths(std::string_view name, const std::vector<Parameter>& parameters) {
  if (name != "linalg_norm" && name != "linalg_matrix_norm")
    return name == "linalg_vector_norm" || name == "norm";
  const auto& order = parameters[1].argument.value;
  if (const auto* word = std::get_if<std::string>(&order)) return *word == "fro";
  const auto* axes = std::get_if<Argument::List>(&parameters[2].argument.value);
  return std::holds_alternative<std::monostate>(order) || (axes != nullptr && axes->size() == 1);
}

}  // namespace

bool Tracer::is_complex_call(const Call& call, const Scope& scope) {
  return call.gives_complex || call.target.starts_with("aten.view_as_complex") ||
         std::ranges::any_of(call.arguments,
                             [&](const auto& given) { return is_complex(given.argument, scope); });
}

Alias Tracer::allocate_pairs(Value pairs) {
  expect(pairs.rank() > 0 && pairs.size(-1) == 2 && is_floating(pairs.dtype()),
         "a complex tensor needs floats with a last dimension of 2, not shape ", pairs.shape());
  return joined(memory_.allocate(slice_at(pairs, -1, 0), /*row_major=*/false),
                memory_.allocate(slice_at(pairs, -1, 1), /*row_major=*/false));
}

Value Tracer::read_pairs(const Alias& x) {
  return concatenate({unsqueeze(memory_.read_padded(real_part(x)), -1),
                      unsqueeze(memory_.read_padded(*x.imaginary), -1)},
                     -1);
}

Aliases Tracer::run_complex(const Call& call, const Scope& scope) {
  std::string_view name = selection_key(call.target);
  const LocalCall local(call, scope);
  if (!local.operands.empty()) {
    if (const auto view = run_complex_view(name, local.operands[0])) return {*view};
  }
  if (const auto own = find_definition(
          text("complex.", call.target.substr(call.target.find('.') + 1)), call.overload)) {
    return run_defined(*own, call, scope);
  }
  if (is_listed(name, kMultilinear)) return run_multilinear(local);
  const std::optional<Definition> definition = find_definition(call.target, call.overload);
  refuse_if(!definition, "this operator");
  const bool is_view =
      definition->aliasing != Aliasing::none &&
      !is_listed(name, " as_strided resize resize_as mH matrix_H adjoint sym_stride ");
  // A real tensor among these would come out complex.
  const bool all_broadcast =
      name == "broadcast_tensors" && std::ranges::all_of(local.operands, has_imaginary_part);
  if (is_view || all_broadcast || is_listed(name, kOnEachPart)) return run_on_parts(local);
  if (is_norm_of_lengths(name, bind(definition->schema, call)) &&
      has_imaginary_part(local.operands.at(0))) {
    LocalCall lengths = local;
    lengths.call.target = "aten.abs";
    lengths.call.overload = "default";
    lengths.call.arguments.resize(1);
    LocalCall norm = local;
    norm.operands[0] = run_local(lengths).at(0);
    return run_local(norm);
  }
  if (name == "sym_size" || name == "sym_numel") {
    LocalCall real = local;
    real.operands[0].imaginary.reset();
    return run_local(real);
  }
  // It takes a `Complex`, or refuses as it reads the tensor.
  return run_defined(*definition, call, scope);
}

/// The parts are true views. The others are copies, of which none may be read once another is
/// written.
std::optional<Alias> Tracer::run_complex_view(std::string_view name, const Alias& x) {
  Alias result;
  if (name == "view_as_complex") {
    result = allocate_pairs(memory_.read(x));
  } else if (!x.imaginary) {
    return std::nullopt;
  } else if (name == "real" || name == "imag") {
    return name == "real" ? real_part(x) : *x.imaginary;
  } else if (name == "view_as_real") {
    Values lengths = memory_.lengths_of(x);
    if (!lengths.empty()) lengths.emplace_back();
    result = memory_.allocate_bounded(read_pairs(x), lengths);
  } else if (name == "conj" || name == "_conj") {
    result =
        joined(real_part(x), memory_.allocate(-memory_.read(*x.imaginary), /*row_major=*/false));
  } else {
    return std::nullopt;
  }
  if (!records_gradients_ && memory_.lengths_of(result).empty()) result = memory_.detach(result);
  memory_.entangle(result, x);
  return result;
}

Aliases Tracer::run_on_parts(LocalCall local) {
  Call& call = local.call;
  const std::string_view name = selection_key(call.target);
  const Definition definition = find_definition(call.target, call.overload).value_or(Definition());
  const std::vector<Parameter> parameters = bind(definition.schema, call);

  // A type, or a tensor that stands for one, decides whether the result is complex.
  const bool takes_type = name == "type_as" || (name == "to" && call.overload == "other");
  bool is_real =
      takes_type ? !local.operands.back().imaginary : call.result_dtype && !call.gives_complex;
  for (auto& [key, argument] : call.arguments) {
    if (const auto* dtype = std::get_if<DType>(&argument.value)) {
      refuse_if(*dtype == DType::boolean, "a cast from complex numbers to booleans");
      is_real = true;
    }
    if (const auto* type = std::get_if<formats::ComplexType>(&argument.value))
      argument.value = DType(type->part);
  }
  call.gives_complex = false;

  LocalCall imaginary = local;
  const auto split = [&](Argument& first, Argument& second, bool holds_elements,
                         const auto& self) -> void {
    if (auto* list = std::get_if<Argument::List>(&first.value)) {
      for (size_t i = 0; i < list->size(); ++i) {
        self((*list)[i], std::get<Argument::List>(second.value)[i], holds_elements, self);
      }
    } else if (const auto* variable = std::get_if<formats::Variable>(&first.value)) {
      Alias& x = local.operands[variable->index];
      Alias& y = imaginary.operands[variable->index];
      refuse_if(x.imaginary && !holds_elements, "a complex tensor in this place");
      if (x.imaginary) {
        y = *std::exchange(x.imaginary, nullptr);
      } else if (holds_elements && x.recipe) {
        refuse_if(definition.in_place && variable->index == 0,
                  "writing complex numbers to a real tensor");
        const Value zero = scalar(graph_, 0, memory_.read_padded(x).dtype());
        y = memory_.allocate_bounded(broadcast(zero, x.recipe.shape()), memory_.lengths_of(x));
      }
    } else if (const auto* number = std::get_if<formats::ComplexNumber>(&first.value)) {
      refuse_if(!holds_elements, "a complex number in this place");
      second.value = number->imaginary;
      first.value = double{number->real};
    } else if (holds_elements && !std::holds_alternative<std::monostate>(first.value)) {
      second.value = 0.0;
    }
  };
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    std::string_view key = call.arguments[i].name;
    if (key.empty() && i < parameters.size()) key = parameters[i].name;
    split(call.arguments[i].argument, imaginary.call.arguments[i].argument,
          is_listed(key, kElements), split);
  }

  Aliases results = run_local(local);
  if (is_real) return results;
  if (name.find("ones") != std::string_view::npos) {
    imaginary.call.target.replace(imaginary.call.target.find("ones"), 4, "zeros");
  }
  const Aliases others = run_local(imaginary);
  for (size_t i = 0; i < results.size(); ++i) {
    refuse_if(!is_floating(results[i].recipe.dtype()), "a complex tensor of integers");
    results[i] = joined(results[i], others[i]);
  }
  return results;
}

/// The term that takes the imaginary parts of k factors counts i^k times.
Aliases Tracer::run_multilinear(const LocalCall& local) {
  constexpr size_t kMostFactors = 6;
  const size_t count = local.operands.size();
  refuse_if(count > kMostFactors, "a product of more than ", kMostFactors, " complex tensors");
  Value sums[2];
  for (unsigned choice = 0; choice < 1U << count; ++choice) {
    LocalCall term = local;
    term.call.gives_complex = false;
    bool exists = true;
    for (size_t i = 0; i < count; ++i) {
      const Alias& x = local.operands[i];
      const bool takes_imaginary = (choice >> i & 1) != 0;
      exists &= !takes_imaginary || x.imaginary;
      if (exists) term.operands[i] = takes_imaginary ? *x.imaginary : real_part(x);
    }
    if (!exists) continue;
    const int power = std::popcount(choice) % 4;
    const Value y = memory_.read(run_local(term).at(0));
    Value& sum = sums[power % 2];
    sum = !sum ? (power < 2 ? y : -y) : power < 2 ? sum + y : sum - y;
  }
  refuse_if(!sums[1], "a complex product of real tensors");
  return {joined(memory_.allocate(sums[0], /*row_major=*/false),
                 memory_.allocate(sums[1], /*row_major=*/false))};
}

}  // namespace penlight::aten
