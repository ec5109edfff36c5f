#pragma once

#include <keel/core/random.h>
#include <keel/envs/robot/robot_controls.h>

namespace keel {

/// Turns one environment's actions into controls, each after its delay.
class DelayLine {
 public:
  /// `controls` must outlive it.
  DelayLine(const std::vector<Control>& controls, double timestep, int frame_skip);

  /// Draws an episode's delays. Until the first action arrives, the controls are at rest.
  void reset(Random& random);
  void push(std::span<const double> action);
  /// The latest action's controls, before any delay.
  [[nodiscard]] std::span<const double> targets() const {
    return std::span(past_).first(controls_.size());
  }
  /// Sets the controls for physics step `frame` of the latest action.
  void apply(int frame, mjtNum* ctrl) const;
  void visit(const State& state);

 private:
  const std::vector<Control>& controls_;
  double timestep_;
  int frame_skip_;
  bool any_delay_ = false;
  std::vector<int64_t> frames_;  // Each control's delay, in physics steps.
  std::vector<double> past_;     // The controls of the last few actions, newest first.
};

}  // namespace keel
