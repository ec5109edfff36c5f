#pragma once

#include <keel/envs/robot/signals.h>

namespace keel {

/// An entry of `rewards`, `costs` or `info`: one number for each step.
struct Term {
  enum class Form : uint8_t { kSum, kRate, kSquare, kDistance };

  /// `role` is "reward", "cost" or "info". Only a reward may lack a name.
  Term(OptionReader& reader, Signals& signals, const std::string& role,
       const std::vector<Term>& earlier);

  /// Before the weight. For `kRate`, it is the number whose rate of change counts.
  [[nodiscard]] double measure(const Program::Memory& memory) const;

  Quantity quantity;
  Form form = Form::kSum;
  double weight = 1;
  std::vector<double> target;
};

/// An entry of `terminations`.
struct Termination {
  Termination(OptionReader& reader, Signals& signals);

  [[nodiscard]] bool is_healthy(double value) const {
    return range ? range->surrounds(value) : value == 0;
  }

  Quantity quantity;
  /// Without one, the formula is the condition that ends an episode.
  std::optional<Interval> range;
};

}  // namespace keel
