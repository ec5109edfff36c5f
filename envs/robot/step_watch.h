#pragma once

#include <keel/envs/robot/robot_options.h>

namespace keel {

/// Computes one environment's costs and terminations at every physics step of an action, from the
/// forces that acted in that step and the state that it left.
class StepWatch {
 public:
  /// `options` must outlive it.
  explicit StepWatch(const RobotOptions& options);

  [[nodiscard]] bool is_needed() const { return is_needed_; }
  /// Call it before an action's first physics step.
  void begin();
  /// Call it once an action or a reset is complete. The next rates start from there.
  void settle(const Program::Memory& memory);
  void visit(const State& state);
  /// The forward pass must be the one that the step integrates.
  void read_forces(const mjModel& model, const mjData& data, Program::Memory& memory) const;
  /// Call it after the step. Returns an entry whose value is NaN, or null.
  const Quantity* end_step(const mjModel& model, const mjData& data, Program::Memory& memory);

  [[nodiscard]] bool reads_forces() const { return !forces_.empty(); }
  /// Whether `end_step` needs the positions and velocities that MuJoCo derives.
  [[nodiscard]] bool reads_bodies() const { return reads_bodies_; }
  [[nodiscard]] bool stayed_healthy() const { return stayed_healthy_; }
  /// A cost's highest weighted value since `begin`.
  [[nodiscard]] double peak(size_t cost) const { return peaks_[cost]; }

 private:
  using Readings = std::vector<const std::pair<Reading, Slot>*>;

  void read(const Readings& readings, const mjModel& model, const mjData& data,
            Program::Memory& memory) const;

  const RobotOptions& options_;
  bool is_needed_;
  Program::Part formulas_;
  Readings forces_;
  Readings states_;
  bool reads_bodies_ = false;
  bool stayed_healthy_ = true;
  std::vector<double> peaks_;
  std::vector<double> last_;  // Each cost's measure one physics step ago, for its rate.
};

}  // namespace keel
