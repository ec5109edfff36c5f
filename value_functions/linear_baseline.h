#pragma once

#include <keel/core/options.h>
#include <keel/value_functions/value_function.h>

namespace keel {

/// Ridge regression on the observation, its square, and the time and its square and cube (Duan et
/// al., 2016). Each fit starts afresh from one batch.
class LinearBaseline : public ValueFunction {
 public:
  struct Options {
    double ridge = 1e-5;

    void declare(OptionReader& reader) {
      reader.add("ridge", ridge, "Penalty on the squared coefficients, per row", above(0));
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
