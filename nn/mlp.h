#pragma once

#include <functional>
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

  /// `role` says whose network it is.
  void declare(OptionReader& reader, Role role = Role::kPolicy) {
    reader.as(role).add("hidden", hidden, "Width of each hidden layer", at_least(1));
    reader.as(role).add("activation", activation, "Activation of the hidden layers",
                        {"tanh", "relu"});
  }
};

/// The option that gives the policy or the critic a recurrent state.
inline void declare_recurrent(OptionReader& reader, int& width, Role role) {
  reader.as(role).add(
      "recurrent", width,
      role == Role::kPolicy
          ? "Width of a GRU, or a module's state_size; 0 is no memory"
          : "Width of the critic's GRU or state; an mlp's is policy.recurrent unless given",
      between(0, 4096));
}

/// A forward pass that caches its activations to compute Jacobian products without autograd. J is
/// the Jacobian of the output with respect to the flat weights. The pass is valid only while the
/// weights and inputs are unchanged, and must not outlive its Mlp or thread pool.
class MlpPass {
 public:
  virtual ~MlpPass() = default;

  /// [rows, outputs]
  [[nodiscard]] virtual const Tensor& output() const = 0;
  /// For a recurrent network, its state after each row.
  [[nodiscard]] virtual Tensor memory() const { return {}; }
  /// A hint that many products will follow. The pass may then cache more to make each one faster.
  virtual void expect_many_products() {}
  /// The Jacobian-vector product J v. Takes [number of weights] and returns [rows, outputs].
  [[nodiscard]] virtual Tensor jacobian_times(const Tensor& direction) const = 0;
  /// The vector-Jacobian product Jᵀ u, or backpropagation. Takes [rows, outputs] and returns
  /// [number of weights].
  [[nodiscard]] virtual Tensor transposed_jacobian_times(const Tensor& sensitivity) const = 0;
  /// Multiplies the `tangent` of some rows, from the row `first` on, by their blocks of a matrix M.
  using Metric = std::function<Tensor(const Tensor& tangent, int64_t first)>;
  /// Jᵀ M J v, for an M that has a block for each row.
  [[nodiscard]] virtual Tensor metric_times(const Tensor& direction, const Metric& metric) const {
    return transposed_jacobian_times(metric(jacobian_times(direction), 0));
  }
  /// Jᵀ D J v for a diagonal matrix D, given as [rows, outputs]. On the CPU it reads each row's
  /// activations from memory only once.
  [[nodiscard]] virtual Tensor gauss_newton_times(const Tensor& direction,
                                                  const Tensor& diagonal) const {
    return transposed_jacobian_times(jacobian_times(direction).mul_(diagonal));
  }
};

/// The architecture of a multilayer perceptron with a linear last layer. The caller owns the
/// weights, as one flat tensor: for each layer, a row-major [inputs, outputs] matrix and then a
/// bias.
///
///     const Mlp mlp(/*inputs=*/11, MlpOptions{}, /*outputs=*/3);
///     const Tensor weights = mlp.initial_weights(Random(seed, "policy"), /*output_gain=*/0.01);
///     const Tensor means = mlp.forward(weights, observations);  // [rows, 11] to [rows, 3]
class Mlp {
 public:
  struct Layer {
    Tensor weight;
    Tensor bias;
  };

  /// Throws InputError if training on `rows` rows at once would exceed the host's memory limit.
  Mlp(int64_t inputs, const MlpOptions& options, int64_t outputs, int64_t rows = 1);

  /// The size of every layer: {inputs, hidden..., outputs}.
  [[nodiscard]] const std::vector<int64_t>& widths() const { return widths_; }
  [[nodiscard]] Activation activation() const { return activation_; }
  /// The length of the flat weight tensor, biases included.
  [[nodiscard]] int64_t size() const;

  /// Orthogonal initialisation with zero biases, as float32 on the CPU. The gain is √2 for hidden
  /// layers and `output_gain` for the last.
  [[nodiscard]] Tensor initial_weights(Random random, double output_gain) const;
  /// Each layer's matrix and bias, as views that share memory with `weights`.
  [[nodiscard]] std::vector<Layer> layers(const Tensor& weights) const;

  /// Maps [rows, inputs] to [rows, outputs]. Autograd can differentiate it to any order.
  [[nodiscard]] Tensor forward(const Tensor& weights, const Tensor& inputs) const;
  /// A forward pass without an autograd graph. For float32 on the CPU it runs on `pool`, and its
  /// results are bitwise identical for any number of threads.
  [[nodiscard]] std::unique_ptr<MlpPass> pass(const Tensor& weights, const Tensor& inputs,
                                              ThreadPool& pool) const;

  /// Copies `weights` to host memory, for use without LibTorch.
  [[nodiscard]] Network network(const Tensor& weights) const;
  void visit(const State& state, const Tensor& weights) const;

 private:
  std::vector<int64_t> widths_;
  Activation activation_;
};

}  // namespace keel
