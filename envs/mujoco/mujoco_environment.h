#pragma once

#include <mujoco/mujoco.h>

#include <vector>

#include <keel/core/options.h>
#include <keel/envs/environment.h>

// A program that includes this links keel::mujoco as well as keel::keel.
namespace keel {

/// A compiled model. All instances of a task should share one, and none may change it.
using MujocoModel = std::shared_ptr<const mjModel>;

/// Compiles an MJCF, URDF or .mjz file. Throws InputError with MuJoCo's message. A run keeps no
/// copy of the file, which counts as a part of your program.
MujocoModel load_mujoco_model(const std::filesystem::path& file);
/// The same for MJCF text.
MujocoModel parse_mujoco_model(const std::string& mjcf);

/// An environment that steps a MuJoCo model. A task supplies `randomize`, `observe` and `score`,
/// and gets the rest: divergence checks, exact resuming, and video. A task with state of its own
/// overrides `visit` too, and calls this one from it. examples/custom_mujoco_task.cc is a whole
/// task.
///
/// A step calls `control`, `advance` `frame_skip` times, `after_physics`, `track`, `observe` and
/// `score`. After `mj_step`, derived fields such as `xpos` and `sensordata` are one physics step
/// older than `qpos`. Call `mj_forward` in `after_physics` if they must be current.
class MujocoEnvironment : public Environment {
 public:
  /// There is an action for each control, bounded by its range if it has one.
  [[nodiscard]] Spaces spaces() const override;
  void reset(Random& random, std::span<double> observation) final;
  Step step(std::span<const double> action, Random& random, std::span<double> observation) final;
  void visit(const State& state) override;

  [[nodiscard]] const mjModel& model() const { return *model_; }
  [[nodiscard]] const mjData& data() const { return *data_; }
  [[nodiscard]] mjData& data() { return *data_; }
  [[nodiscard]] int frame_skip() const { return frame_skip_; }
  /// The simulated time that one action lasts.
  [[nodiscard]] double step_seconds() const { return model_->opt.timestep * frame_skip_; }

 protected:
  enum class Noise : uint8_t { kUniform, kNormal };

  /// `frame_skip` is the number of physics steps for each action.
  MujocoEnvironment(MujocoModel model, int frame_skip);

  /// Changes `data()`, which holds the model's default state, to an episode's first.
  virtual void randomize(Random& random) = 0;
  /// Applies an action. By default it becomes `ctrl`.
  virtual void control(std::span<const double> action);
  /// Takes physics step number `frame` of an action, counting from 0.
  virtual void advance(int /*frame*/) { mj_step(model_.get(), data_.get()); }
  /// Computes any derived fields that `mj_step` leaves out.
  virtual void after_physics() {}
  /// Fills `observation`, which arrives empty, with the same number of values every time.
  virtual void observe(std::vector<double>& observation) const = 0;
  /// The reward of the step just taken, and whether it ends the episode.
  [[nodiscard]] virtual Step score(std::span<const double> action) const = 0;
  /// Lists the quantities, such as a position, whose rates of change `score` reads through `rate`.
  virtual void track(std::vector<double>& /*quantities*/) const {}

  /// The change in a tracked quantity over the last step, per second.
  [[nodiscard]] double rate(size_t index = 0) const;
  /// Adds uniform noise within ±`scale` to every number of `qpos`, and noise of that scale to
  /// `qvel`.
  void perturb(Random& random, double scale, Noise velocity_noise = Noise::kUniform);
  /// Adds `values` to the end of an observation, clipped to `range`.
  static void append(std::vector<double>& observation, std::span<const double> values,
                     Interval range = {});

  [[nodiscard]] std::span<const double> positions() const {
    return {data_->qpos, static_cast<size_t>(model_->nq)};
  }
  [[nodiscard]] std::span<const double> velocities() const {
    return {data_->qvel, static_cast<size_t>(model_->nv)};
  }
  /// A body's x, y and z in the world. Throws InputError if the model has no body of that name.
  [[nodiscard]] std::span<const double> body_position(const char* name) const;

 private:
  [[nodiscard]] bool simulate();
  void refresh(std::span<double> observation);

  std::shared_ptr<void> handler_;  // Keeps Keel's handler of MuJoCo's errors in place.
  MujocoModel model_;
  std::unique_ptr<mjData, decltype(&mj_deleteData)> data_{nullptr, mj_deleteData};
  int frame_skip_;
  std::vector<double> observation_;
  std::vector<double> tracked_;
  std::vector<double> tracked_before_;
};

}  // namespace keel
