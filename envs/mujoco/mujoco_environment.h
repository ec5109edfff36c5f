#pragma once

#include <vector>

#include <keel/core/options.h>
#include <keel/envs/environment.h>
#include <keel/envs/mujoco/mjcf.h>

namespace keel {

using Values = std::span<const double>;

double sum_of_squares(Values values);
/// Adds `values` to the end of an observation, clipped to `range`.
void append(std::vector<double>& observation, Values values, Interval range = {});

/// Steps a MuJoCo model. A task adds how an episode starts, what is seen and what is earned.
class MujocoEnvironment : public Environment {
 public:
  [[nodiscard]] Spaces spaces() const override;
  void reset(Random& random, std::span<double> observation) final;
  Step step(Values action, Random& random, std::span<double> observation) final;
  void visit(const State& state) override;

  [[nodiscard]] const mjModel& model() const { return *model_; }
  [[nodiscard]] const mjData& data() const { return *data_; }
  [[nodiscard]] mjData& data() { return *data_; }
  [[nodiscard]] int frame_skip() const { return frame_skip_; }
  /// The simulated time that one action lasts.
  [[nodiscard]] double step_seconds() const { return model_->opt.timestep * frame_skip_; }

 protected:
  enum class Noise : uint8_t { kUniform, kNormal };

  MujocoEnvironment(Model model, int frame_skip);

  /// Moves the model's default state to an episode's first.
  virtual void randomize(Random& random) = 0;
  virtual void control(Values action);
  /// Computes any derived fields that `mj_step` leaves out.
  virtual void after_physics() {}
  virtual void observe(std::vector<double>& observation) const = 0;
  [[nodiscard]] virtual Step score(Values action) const = 0;
  /// Quantities whose rates of change `score` reads through `rate`.
  virtual void track(std::vector<double>& /*quantities*/) const {}

  /// The change in a tracked quantity over the last step, per second.
  [[nodiscard]] double rate(size_t index = 0) const;
  /// Adds noise of one scale to every position, uniformly, and to every velocity.
  void perturb(Random& random, double scale, Noise velocity_noise);
  [[nodiscard]] Values positions() const { return {data_->qpos, static_cast<size_t>(model_->nq)}; }
  [[nodiscard]] Values velocities() const { return {data_->qvel, static_cast<size_t>(model_->nv)}; }
  /// A field with `width` numbers for each body, the world's first.
  [[nodiscard]] Values per_body(const mjtNum* field, size_t width) const {
    return {field, width * static_cast<size_t>(model_->nbody)};
  }
  [[nodiscard]] Values body_position(const char* name) const;

 private:
  [[nodiscard]] bool simulate();
  void refresh(std::span<double> observation);

  std::shared_ptr<void> handler_;  // Keeps Keel's handler of MuJoCo's errors in place.
  Model model_;
  std::unique_ptr<mjData, decltype(&mj_deleteData)> data_{nullptr, mj_deleteData};
  int frame_skip_;
  std::vector<double> observation_;
  std::vector<double> tracked_;
  std::vector<double> tracked_before_;
};

}  // namespace keel
