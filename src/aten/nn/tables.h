// The tables of the neural-network operators.
#pragma once

#include <vector>

#include "aten/operator.h"

namespace penlight::aten {
namespace nn {

Table activation_operators();
Table alignment_operators();
Table attention_operators();
Table cached_attention_operators();
Table classification_operators();
Table convolution_operators();
Table detection_operators();
Table distance_operators();
Table dropout_operators();
Table embedding_operators();
Table linear_operators();
Table normalization_operators();
Table padding_operators();
Table patch_operators();
Table pooling_operators();
Table quantization_operators();
Table recurrent_operators();
Table regression_operators();
Table resizing_operators();
Table sampling_operators();

}  // namespace nn

inline std::vector<Table> neural_tables() {
  return {
      nn::activation_operators(),  nn::attention_operators(),    nn::classification_operators(),
      nn::convolution_operators(), nn::distance_operators(),     nn::dropout_operators(),
      nn::embedding_operators(),   nn::linear_operators(),       nn::normalization_operators(),
      nn::padding_operators(),     nn::patch_operators(),        nn::pooling_operators(),
      nn::recurrent_operators(),   nn::regression_operators(),   nn::resizing_operators(),
      nn::sampling_operators(),    nn::quantization_operators(), nn::cached_attention_operators(),
      nn::alignment_operators(),   nn::detection_operators()};
}

}  // namespace penlight::aten
