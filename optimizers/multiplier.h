#pragma once

#include <algorithm>
#include <cmath>

#include <keel/core/options.h>
#include <keel/core/state.h>

namespace keel {

struct MultiplierOptions {
  double ki = 0.04;
  double kp = 1;
  double kd = 0;

  void declare(OptionReader& reader) {
    reader.add("multiplier_ki", ki, "A multiplier's learning rate: the PID's integral gain",
               between(0, 1e6));
    reader.add("multiplier_kp", kp, "The PID's proportional gain, which damps oscillation",
               between(0, 1e6));
    reader.add("multiplier_kd", kd, "The PID's derivative gain, which resists a rising cost",
               between(0, 1e6));
  }
};

/// A Lagrange multiplier ν under PID control (Stooke et al., 2020, algorithm 2). The controller
/// sets log(1 + ν), so that the same gains suit a task that needs a large one.
class Multiplier {
 public:
  explicit Multiplier(const MultiplierOptions& gains) : gains_(gains) {}

  /// Takes the constraint's violation as a fraction of its limit, and returns ν.
  double update(double error) {
    constexpr double kLargest = 3;  // The reward keeps some weight, even if no policy is feasible.
    const double rise = std::max(0.0, error - last_error_);
    last_error_ = error;
    integral_ = std::clamp(integral_ + gains_.ki * error, 0.0, kLargest);
    return std::expm1(std::clamp(gains_.kp * error + integral_ + gains_.kd * rise, 0.0, kLargest));
  }

  void visit(const State& state) {
    state.add("integral", integral_);
    state.add("last_error", last_error_);
  }

 private:
  MultiplierOptions gains_;
  double integral_ = 0;
  double last_error_ = 0;
};

}  // namespace keel
