#pragma once

#include <ATen/ops/zeros_like.h>

#include <keel/core/options.h>
#include <keel/value_functions/value_function.h>

namespace keel {

/// No baseline at all. Returns are sums of rewards, cut off at a time limit or the batch's edge.
class ZeroBaseline : public ValueFunction {
 public:
  struct Options {
    void declare(OptionReader& /*reader*/) {}
  };

  ZeroBaseline(const Options& /*options*/, const Context& /*context*/) {}

  [[nodiscard]] Tensor predict(const States& states) const override {
    return at::zeros_like(states.times);
  }
  void fit(const States& /*states*/, const Tensor& /*returns*/, int64_t /*steps_taken*/) override {}
  [[nodiscard]] bool learns() const override { return false; }
};

}  // namespace keel
