#pragma once

#include <functional>
#include <memory>

#include <keel/core/actor.h>
#include <keel/nn/distribution.h>
#include <keel/tensors/context.h>

namespace keel {

/// A distribution over actions for each observation, as a function of one flat parameter tensor.
/// A subclass needs only `forward`. The other virtual functions are fast paths, whose defaults go
/// through it.
class Policy {
 public:
  using Objective = std::function<Tensor(const Distribution&)>;
  using Product = std::function<Tensor(const Tensor&)>;

  explicit Policy(const Context& context) : context_(context) {}
  virtual ~Policy() = default;

  /// `observations` is [rows, observation size]. This must be twice differentiable in `parameters`
  /// and use no other tensor that lasts: it is called with trial parameters, and from several
  /// threads at once with a CPU copy.
  [[nodiscard]] virtual Distribution forward(const Tensor& parameters,
                                             const Tensor& observations) const = 0;

  /// `forward` without a graph.
  [[nodiscard]] virtual Distribution evaluate(const Tensor& parameters,
                                              const Tensor& observations) const;
  /// The gradient of a scalar `objective` at the current parameters, over this rank's rows.
  [[nodiscard]] virtual Tensor gradient(const Tensor& observations,
                                        const Objective& objective) const;
  /// v ↦ F v without autograd, for the mean Fisher matrix over these rows. Empty if there is none.
  [[nodiscard]] virtual Product closed_form_fisher(const Tensor& /*observations*/) const {
    return {};
  }
  /// A snapshot of the current parameters. It must not outlive the policy.
  [[nodiscard]] virtual std::unique_ptr<Actor> actor() const;
  virtual void visit(const State& state);

  /// Flat, float32, on the run's device and without a graph. Algorithms change it in place.
  [[nodiscard]] const Tensor& parameters() const { return parameters_; }

 protected:
  /// Call this once, from the constructor. It copies `initial` to the device.
  void set_parameters(const Tensor& initial);
  [[nodiscard]] const Context& context() const { return context_; }

 private:
  const Context& context_;
  Tensor parameters_;
};

}  // namespace keel
