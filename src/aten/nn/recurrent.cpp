// LSTM, GRU and plain recurrent layers, unrolled over time.
#include <utility>

#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "graph/limits.h"

namespace penlight::aten::nn {
namespace {

/// One step. It takes the products of the input and of the hidden state with their weights, and the
/// state: the hidden vector and, in an LSTM, the memory.
using Cell = Values (*)(Value from_input, Value from_hidden, const Values& state);

Value gate(Value gates, int64_t index, Value hidden) {
  return slice(gates, -1, index * hidden.size(-1), hidden.size(-1));
}

Values lstm_step(Value from_input, Value from_hidden, const Values& state) {
  expect(state.size() == 2, "an LSTM needs a hidden state and a cell state");
  const Value gates = from_input + from_hidden;
  const auto part = [&](int64_t index) { return gate(gates, index, state[1]); };
  const Value memory = sigmoid(part(1)) * state[1] + sigmoid(part(0)) * tanh(part(2));
  return {sigmoid(part(3)) * tanh(memory), memory};
}

Values gru_step(Value from_input, Value from_hidden, const Values& state) {
  const Value hidden = state[0];
  const Value reset = sigmoid(gate(from_input, 0, hidden) + gate(from_hidden, 0, hidden));
  const Value update = sigmoid(gate(from_input, 1, hidden) + gate(from_hidden, 1, hidden));
  const Value candidate = tanh(gate(from_input, 2, hidden) + reset * gate(from_hidden, 2, hidden));
  return {candidate + update * (hidden - candidate)};
}

template <Value (*kActivation)(Value)>
Values plain_step(Value from_input, Value from_hidden, const Values& /*state*/) {
  return {kActivation(from_input + from_hidden)};
}

/// The parameters of one direction of one layer. The last three may be absent.
struct Layer {
  Value input_weight;
  Value hidden_weight;
  Value input_bias;
  Value hidden_bias;
  Value projection;
};

Values advance(Cell cell, const Layer& layer, Value from_input, const Values& state) {
  Values next = cell(from_input, linear(state[0], layer.hidden_weight, layer.hidden_bias), state);
  if (layer.projection) next[0] = linear(next[0], layer.projection, {});
  return next;
}

/// The hidden states for x, which is [time, batch, features]. Leaves the last state in `state`.
Value run_layer(Cell cell, Layer layer, Value x, bool backwards, Values& state) {
  // The input's share does not wait for the state, so all steps make one large product.
  // Only a GRU keeps the two biases apart.
  if (cell != gru_step && layer.hidden_bias) {
    layer.input_bias = layer.input_bias + std::exchange(layer.hidden_bias, {});
  }
  const int64_t length = x.size(0);
  const int64_t batch = x.size(1);
  const Value from_input =
      linear(reshape(x, {length * batch, x.size(2)}), layer.input_weight, layer.input_bias);
  graph::check_unrolled_size(length);
  Values outputs(length);
  for (int64_t step = 0; step < length; ++step) {
    const int64_t time = backwards ? length - 1 - step : step;
    state = advance(cell, layer, slice(from_input, 0, time * batch, batch), state);
    outputs[time] = unsqueeze(state[0], 0);
  }
  return concatenate(outputs, 0);
}

void expect_present(const Values& values) {
  expect(!values.empty(), "a list of tensors is empty");
  for (const Value value : values) expect(static_cast<bool>(value), "a list of tensors holds None");
}

std::vector<Layer> layers_of(const Values& parameters, bool has_biases, int64_t count) {
  expect_present(parameters);
  const int64_t each = std::ssize(parameters) / count;
  const int64_t unprojected = has_biases ? 4 : 2;
  expect(each * count == std::ssize(parameters) && (each == unprojected || each == unprojected + 1),
         parameters.size(), " parameters do not make ", count, " layers");
  std::vector<Layer> layers;
  for (auto next = parameters.begin(); next != parameters.end(); next += each) {
    layers.push_back({next[0], next[1], has_biases ? next[2] : Value(),
                      has_biases ? next[3] : Value(),
                      each > unprojected ? next[unprojected] : Value()});
  }
  return layers;
}

/// The output, then each part of the last state, as [layers * directions, batch, features].
Values run_stack(Context& context, Cell cell, Value x, const Values& initial,
                 const std::vector<Layer>& layers, size_t directions, double dropout_p) {
  expect_present(initial);
  std::vector<Values> last(initial.size());
  for (size_t first = 0; first < layers.size(); first += directions) {
    if (first > 0) x = dropout(context, x, dropout_p, true);
    Values outputs;
    for (size_t i = first; i < first + directions; ++i) {
      Values state;
      for (const Value part : initial) state.push_back(slice_at(part, 0, static_cast<int64_t>(i)));
      outputs.push_back(run_layer(cell, layers[i], x, i > first, state));
      for (size_t part = 0; part < state.size(); ++part)
        last[part].push_back(unsqueeze(state[part], 0));
    }
    x = concatenate(outputs, -1);
  }
  Values results = {x};
  for (const Values& parts : last) results.push_back(concatenate(parts, 0));
  return results;
}

Values as_list(Value state) { return {state}; }
Values as_list(const Values& state) { return state; }

template <Cell kCell, class State>
Values recurrent(Context& context, Value x, const State& initial, const Values& parameters,
                 bool has_biases, int64_t depth, double dropout_p, bool train, bool bidirectional,
                 bool batch_first) {
  expect(x.rank() == 3 && x.size(batch_first ? 1 : 0) > 0, "a sequence cannot have shape ",
         x.shape());
  expect(depth > 0 && depth <= std::ssize(parameters), "there cannot be ", depth, " layers");
  const int directions = bidirectional ? 2 : 1;
  Values results = run_stack(
      context, kCell, batch_first ? transposed(x, 0, 1) : x, as_list(initial),
      layers_of(parameters, has_biases, depth * directions), directions, train ? dropout_p : 0);
  if (batch_first) results[0] = transposed(results[0], 0, 1);
  return results;
}

template <Cell kCell, class State>
Values single_step(Value x, const State& state, Value input_weight, Value hidden_weight,
                   Value input_bias, Value hidden_bias) {
  expect_present(as_list(state));
  const Layer layer{input_weight, hidden_weight, input_bias, hidden_bias, {}};
  return advance(kCell, layer, linear(x, input_weight, input_bias), as_list(state));
}

constexpr Operator kRecurrentRows[] = {
    op<recurrent<lstm_step, Values>>("lstm.input(input, hx, params, has_biases, num_layers, "
                                     "dropout, train, bidirectional, batch_first)"),
    op<recurrent<gru_step, Value>>("gru.input(input, hx, params, has_biases, num_layers, dropout, "
                                   "train, bidirectional, batch_first)"),
    op<recurrent<plain_step<tanh>, Value>>(
        "rnn_tanh.input(input, hx, params, has_biases, num_layers, dropout, train, bidirectional, "
        "batch_first)"),
    op<recurrent<plain_step<relu>, Value>>(
        "rnn_relu.input(input, hx, params, has_biases, num_layers, dropout, train, bidirectional, "
        "batch_first)"),
    op<single_step<lstm_step, Values>>("lstm_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None)"),
    op<single_step<gru_step, Value>>("gru_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None)"),
    op<single_step<plain_step<tanh>, Value>>(
        "rnn_tanh_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None)"),
    op<single_step<plain_step<relu>, Value>>(
        "rnn_relu_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None)"),
};

}  // namespace

Table recurrent_operators() { return kRecurrentRows; }

}  // namespace penlight::aten::nn
