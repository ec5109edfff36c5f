#pragma once

#include <keel/core/options.h>
#include <keel/value_functions/value_function.h>

namespace keel {

/// The linear feature baseline of Duan et al. (2016): ridge regression of the returns on [o, o², t,
/// t², t³, 1], where o is the observation clipped to ±10 and t is the episode's step count / 100.
/// Each fit uses only the current batch and replaces the previous coefficients.
class LinearBaseline : public ValueFunction {
 public:
  struct Options {
    double ridge = 1e-5;

    void declare(OptionReader& reader) {
      reader.add("ridge", ridge, "L2 penalty on the coefficients, added to the mean squared error",
                 above(0));
    }
  };

  LinearBaseline(const Options& options, const Context& context);

  [[nodiscard]] Tensor predict(const States& states) const override;
  void fit(const States& states, const Tensor& returns, int64_t steps_taken) override;
  void visit(const State& state) override { visit_tensor(state, "coefficients", coefficients_); }

 private:
  Options options_;
  const Context& context_;
  Tensor coefficients_;
};

}  // namespace keel
