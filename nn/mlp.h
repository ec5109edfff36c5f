#pragma once

#include <memory>
#include <vector>

#include <keel/core/network.h>
#include <keel/core/options.h>
#include <keel/core/random.h>
#include <keel/tensors/context.h>

namespace keel {

struct MlpOptions {
  std::vector<int> hidden = {64, 64};
  Activation activation = Activation::kTanh;

  void declare(OptionReader& reader) {
    reader.add("hidden", hidden, "Width of each hidden layer", at_least(1));
    reader.add("activation", activation, "Activation of the hidden layers", {"tanh", "relu"});
  }
};

/// A forward pass that keeps its activations, and so gives products with J, the Jacobian of its
/// output with respect to the weights, with no autograd graph. It holds while the weights and
/// inputs are unchanged.
class MlpPass {
 public:
  virtual ~MlpPass() = default;

  /// [rows, outputs]
  [[nodiscard]] virtual const Tensor& output() const = 0;
  /// A hint that it is worth spending time and memory now to make each product faster.
  virtual void expect_many_products() {}
  /// J v: from a vector like the weights to one like the output.
  [[nodiscard]] virtual Tensor jacobian_times(const Tensor& direction) const = 0;
  /// Jᵀ u: from a vector like the output to one like the weights.
  [[nodiscard]] virtual Tensor transposed_jacobian_times(const Tensor& sensitivity) const = 0;
};

/// The shape of a multilayer perceptron. Its weights are one flat tensor, which the caller owns:
/// for each layer in turn, a row-major [inputs, outputs] matrix and then a bias.
class Mlp {
 public:
  struct Layer {
    Tensor weight;
    Tensor bias;
  };

  /// Throws InputError if training it on `rows` rows at once could not fit in memory.
  Mlp(int64_t inputs, const MlpOptions& options, int64_t outputs, int64_t rows = 1);

  /// Inputs, hidden widths, outputs.
  [[nodiscard]] const std::vector<int64_t>& widths() const { return widths_; }
  [[nodiscard]] Activation activation() const { return activation_; }
  /// The number of weights.
  [[nodiscard]] int64_t size() const;

  /// Orthogonal matrices and zero biases, on the CPU. `output_gain` scales the last layer.
  [[nodiscard]] Tensor initial_weights(Random random, double output_gain) const;
  /// Views into `weights`.
  [[nodiscard]] std::vector<Layer> layers(const Tensor& weights) const;

  /// [rows, inputs] to [rows, outputs], differentiable to any order.
  [[nodiscard]] Tensor forward(const Tensor& weights, const Tensor& inputs) const;
  /// The same without a graph. On the CPU it runs on `pool`, with the same bits at any size of it.
  [[nodiscard]] std::unique_ptr<MlpPass> pass(const Tensor& weights, const Tensor& inputs,
                                              ThreadPool& pool) const;

  /// A copy on the host.
  [[nodiscard]] Network network(const Tensor& weights) const;
  void visit(const State& state, const Tensor& weights) const;

 private:
  std::vector<int64_t> widths_;
  Activation activation_;
};

}  // namespace keel
