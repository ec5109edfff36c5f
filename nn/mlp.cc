#include <keel/nn/mlp.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_qr.h>
#include <ATen/ops/tanh_backward.h>
#include <ATen/ops/threshold_backward.h>
#include <ATen/ops/zeros.h>

#include <numbers>

#include <keel/core/platform/machine.h>
#include <keel/core/text.h>
#include <keel/nn/cpu_pass.h>
#include <keel/tensors/transfer.h>

namespace keel {
namespace {

// The input of every layer, followed by the output.
std::vector<Tensor> activations(const Mlp& mlp, const Tensor& weights, const Tensor& inputs) {
  std::vector<Tensor> values = {inputs};
  for (const auto& [weight, bias] : mlp.layers(weights)) {
    Tensor value = bias.addmm(values.back(), weight);
    if (values.size() + 1 < mlp.widths().size()) {
      value = mlp.activation() == Activation::kTanh ? value.tanh() : value.relu();
    }
    values.push_back(std::move(value));
  }
  return values;
}

// The pass in LibTorch's operators, for any device and precision.
class TensorPass : public MlpPass {
 public:
  TensorPass(const Mlp& mlp, const Tensor& weights, const Tensor& inputs)
      : mlp_(mlp), layers_(mlp.layers(weights)), values_(activations(mlp, weights, inputs)) {}

  [[nodiscard]] const Tensor& output() const override { return values_.back(); }

  [[nodiscard]] Tensor jacobian_times(const Tensor& direction) const override {
    const std::vector<Mlp::Layer> changes = mlp_.layers(direction);
    Tensor tangent = changes[0].bias.addmm(values_[0], changes[0].weight);
    for (size_t i = 1; i < layers_.size(); ++i) {
      tangent = changes[i]
                    .bias.addmm(values_[i], changes[i].weight)
                    .addmm_(times_derivative(tangent, i), layers_[i].weight);
    }
    return tangent;
  }

  [[nodiscard]] Tensor transposed_jacobian_times(const Tensor& sensitivity) const override {
    std::vector<Tensor> pieces(2 * layers_.size());
    Tensor delta = sensitivity;
    for (size_t i = layers_.size(); i-- > 0;) {
      pieces[2 * i] = values_[i].t().mm(delta).flatten();
      pieces[2 * i + 1] = delta.sum(0);
      if (i > 0) delta = times_derivative(delta.mm(layers_[i].weight.t()), i);
    }
    return at::cat(pieces);
  }

 private:
  [[nodiscard]] Tensor times_derivative(const Tensor& value, size_t layer) const {
    return mlp_.activation() == Activation::kTanh
               ? at::tanh_backward(value, values_[layer])
               : at::threshold_backward(value, values_[layer], 0);
  }

  const Mlp& mlp_;
  std::vector<Mlp::Layer> layers_;
  std::vector<Tensor> values_;
};

// Saxe, McClelland and Ganguli (2014).
Tensor orthogonal(int64_t rows, int64_t columns, Random& random) {
  if (rows < columns) return orthogonal(columns, rows, random).t();  // NOLINT(*-call-argument)
  std::vector<float> noise(rows * columns);
  for (float& value : noise) value = static_cast<float>(random.normal());
  const auto [q, r] = at::linalg_qr(upload(noise, at::kCPU).view({rows, columns}));
  return q * r.diagonal().sign();
}

}  // namespace

Mlp::Mlp(int64_t inputs, const MlpOptions& options, int64_t outputs, int64_t rows)
    : widths_{inputs}, activation_(options.activation) {
  widths_.insert(widths_.end(), options.hidden.begin(), options.hidden.end());
  widths_.push_back(outputs);
  // Partial gradients, optimiser state and CG vectors copy the weights; graphs copy activations.
  const double weight_copies = 12 + static_cast<double>(shard_count(rows));
  const double activation_copies = 4;
  double floats = 0;
  for (size_t i = 1; i < widths_.size(); ++i) {
    floats +=
        static_cast<double>(widths_[i]) * (weight_copies * static_cast<double>(widths_[i - 1]) +
                                           activation_copies * static_cast<double>(rows));
  }
  require_memory(4 * floats, concat("a network with hidden layers up to ",
                                    with_commas(std::ranges::max(widths_)), " wide, on ",
                                    with_commas(rows), " rows,"));
}

int64_t Mlp::size() const {
  int64_t count = 0;
  for (size_t i = 1; i < widths_.size(); ++i) count += (widths_[i - 1] + 1) * widths_[i];
  return count;
}

Tensor Mlp::initial_weights(Random random, double output_gain) const {
  Tensor weights = at::zeros({size()});
  const std::vector<Layer> views = layers(weights);
  for (size_t i = 0; i < views.size(); ++i) {
    const double gain = i + 1 == views.size() ? output_gain : std::numbers::sqrt2;
    views[i].weight.copy_(gain * orthogonal(widths_[i], widths_[i + 1], random));
  }
  return weights;
}

std::vector<Mlp::Layer> Mlp::layers(const Tensor& weights) const {
  std::vector<int64_t> sizes;
  for (size_t i = 1; i < widths_.size(); ++i) {
    sizes.insert(sizes.end(), {widths_[i - 1] * widths_[i], widths_[i]});
  }
  const std::vector<Tensor> pieces = weights.split_with_sizes(sizes);
  std::vector<Layer> views;
  for (size_t i = 0; i + 1 < widths_.size(); ++i) {
    views.push_back({pieces[2 * i].view({widths_[i], widths_[i + 1]}), pieces[2 * i + 1]});
  }
  return views;
}

Tensor Mlp::forward(const Tensor& weights, const Tensor& inputs) const {
  return activations(*this, weights, inputs).back();
}

std::unique_ptr<MlpPass> Mlp::pass(const Tensor& weights, const Tensor& inputs,
                                   ThreadPool& pool) const {
  if (weights.is_cpu() && weights.scalar_type() == at::kFloat) {
    return make_cpu_pass(*this, weights, inputs, pool, fastest_kernels());
  }
  return std::make_unique<TensorPass>(*this, weights.detach(), inputs.detach());
}

Network Mlp::network(const Tensor& weights) const {
  Network copy{.layers = {}, .activation = activation_};
  for (const auto& [weight, bias] : layers(weights.detach().cpu())) {
    copy.layers.push_back({weight.size(0), weight.size(1), download(weight), download(bias)});
  }
  return copy;
}

void Mlp::visit(const State& state, const Tensor& weights) const {
  int index = 0;
  for (const auto& [weight, bias] : layers(weights.detach())) {
    const State layer = state.scope(concat("layer", index++));
    visit_tensor(layer, "weight", weight);
    visit_tensor(layer, "bias", bias);
  }
}

}  // namespace keel
