#pragma once

#include <keel/nn/state_network.h>
#include <keel/optimizers/adam.h>
#include <keel/optimizers/minibatches.h>
#include <keel/tensors/replay.h>
#include <keel/value_functions/value_function.h>

namespace keel {

/// A multilayer perceptron that predicts the return from the observation, behind any
/// convolutions and GRU. Each fit continues from the current weights, with minibatch Adam steps on
/// the mean squared error.
class MlpValueFunction : public ValueFunction {
 public:
  struct Options {
    MlpOptions network{.hidden = {128, 128}};
    AdamOptions adam{};
    MinibatchOptions minibatches{.epochs = 4};
    int recurrent = 0;

    void declare(OptionReader& reader);
  };

  MlpValueFunction(const Options& options, const Context& context);

  [[nodiscard]] Tensor predict(const States& states) const override;
  void fit(const States& states, const Tensor& returns, int64_t steps_taken) override;
  [[nodiscard]] int64_t heads() const override { return context_.value_heads; }
  [[nodiscard]] int64_t memory_size() const override { return network_.memory_size(); }
  [[nodiscard]] Tensor memory_after(const States& states) const override {
    return network_.pass(weights_, states, context_.pool)->memory();
  }
  void visit(const State& state) override;

 private:
  void descend(const States& states, const Tensor& targets, const Tensor& orders);

  const Context& context_;
  StateNetwork network_;
  Tensor weights_;
  Adam adam_;
  Minibatches minibatches_;
  int64_t minibatch_;
  Replay replay_{context_, "the value function's steps", adam_.state()};
};

}  // namespace keel
