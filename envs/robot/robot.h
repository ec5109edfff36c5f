#pragma once

#include <keel/envs/mujoco/mujoco_environment.h>
#include <keel/envs/robot/delay_line.h>
#include <keel/envs/robot/randomizer.h>
#include <keel/envs/robot/step_watch.h>

namespace keel {

/// The task that a user describes in YAML. docs/robot-reference.md gives the order of a step.
class Robot : public MujocoEnvironment {
 public:
  explicit Robot(const std::shared_ptr<const RobotOptions>& options);

  [[nodiscard]] Spaces spaces() const override;
  void report_channels(ChannelValues& values) const override;
  void set_progress(double share) override;
  void visit(const State& state) override;

  [[nodiscard]] const RobotOptions& options() const { return *options_; }
  [[nodiscard]] const ObservationVector& policy_view() const { return policy_view_; }
  [[nodiscard]] const ObservationVector& critic_view() const { return critic_view_; }
  [[nodiscard]] Values value_of(Slot slot) const { return slot.in(memory_); }
  /// The last step's weighted rewards, costs and info values, in that order.
  [[nodiscard]] Values term_values() const { return term_values_; }
  /// Gives the first command these values from the next step on, in every episode. With none, it
  /// is drawn again as usual.
  void hold_command(std::vector<double> values);

 private:
  Robot(std::shared_ptr<const RobotOptions> options, Randomizer randomizer);

  void randomize(Random& random) override;
  void control(Values action) override;
  void advance(int frame) override;
  void after_physics() override;
  void observe(std::vector<double>& observation) const override {
    observation = policy_view_.values();
  }
  void track(std::vector<double>& quantities) const override;
  [[nodiscard]] Step score(Values action) const override;

  void watch_step();
  void compute_signals();
  bool draw_commands();
  void end_step(bool first);
  void reject(const Quantity& quantity, double value) const;
  [[nodiscard]] double now() const;

  std::shared_ptr<const RobotOptions> options_;
  Randomizer randomizer_;
  DelayLine delay_line_;
  StepWatch watch_;
  ObservationVector policy_view_;
  ObservationVector critic_view_;
  Program::Memory memory_;
  std::vector<const Term*> terms_;
  std::vector<double> measures_;
  mutable std::vector<double> term_values_;
  std::vector<double> command_times_;
  std::vector<double> held_command_;
  Random random_{0, "robot"};  // For commands, events and noise. Each episode seeds it.
  double progress_ = 1;
  bool draws_ = false;
  bool is_current_ = false;  // Whether `mj_step1`'s results are those of the present state.
  mutable bool diverged_ = false;
};

}  // namespace keel
