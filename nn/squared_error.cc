#include <keel/nn/squared_error.h>

#include <ATen/ops/clamp_min.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/tanh.h>
#include <ATen/ops/tanh_backward.h>
#include <ATen/ops/threshold_backward.h>

namespace keel {

SquaredError::SquaredError(const Mlp& mlp, const Tensor& weights, int64_t most_rows)
    : activation_(mlp.activation()), gradient_(weights.new_empty({mlp.size()})) {
  const std::vector<int64_t>& widths = mlp.widths();
  int64_t start = 0;
  for (size_t i = 0; i + 1 < widths.size(); ++i) {
    const int64_t size = (widths[i] + 1) * widths[i + 1];
    const auto part = [&](const Tensor& flat) {
      return flat.narrow(0, start, size).view({-1, widths[i + 1]});
    };
    layers_.push_back({part(weights.detach()), part(gradient_),
                       i > 0 ? weights.new_ones({most_rows, widths[i] + 1}) : Tensor()});
    start += size;
  }
}

Tensor SquaredError::with_ones(const Tensor& inputs) {
  return at::constant_pad_nd(inputs, {0, 1}, 1);
}

const Tensor& SquaredError::gradient(const Tensor& inputs, const Tensor& targets) {
  const bool is_tanh = activation_ == Activation::kTanh;
  layers_.front().input = inputs;
  const auto input = [&](size_t i) { return layers_[i].input.slice(0, 0, inputs.size(0)); };
  const auto units = [&](size_t i) { return input(i).slice(1, 0, -1); };

  const size_t last = layers_.size() - 1;
  for (size_t i = 0; i < last; ++i) {
    const Tensor sums = input(i).mm(layers_[i].weights);
    Tensor next = units(i + 1);
    is_tanh ? at::tanh_out(next, sums) : at::clamp_min_out(next, sums, 0);
  }
  // delta = 2 (output - target) / count
  const double scale = 2 / static_cast<double>(targets.numel());
  Tensor delta = targets.addmm_(input(last), layers_[last].weights, -scale, scale);
  for (size_t i = last;; --i) {
    at::mm_out(layers_[i].gradient, input(i).t(), delta);
    if (i == 0) return gradient_;
    delta = delta.mm(layers_[i].weights.slice(0, 0, -1).t());
    delta =
        is_tanh ? at::tanh_backward(delta, units(i)) : at::threshold_backward(delta, units(i), 0);
  }
}

}  // namespace keel
