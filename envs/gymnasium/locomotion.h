#pragma once

#include <keel/envs/gymnasium/gymnasium_task.h>

// The options and reward terms that several tasks share, under Gymnasium's names.
namespace keel {

inline void declare_reset_noise(OptionReader& reader, double& scale) {
  reader.add("reset_noise_scale", scale, "Size of the noise on the first state", at_least(0));
}

struct BodyOptions {
  double ctrl_cost_weight;
  double reset_noise_scale;
  bool exclude_current_positions = true;

  void declare(OptionReader& reader) {
    reader.add("ctrl_cost_weight", ctrl_cost_weight, "Cost of the squared action");
    declare_reset_noise(reader, reset_noise_scale);
    reader.as(Role::kInterface)
        .add("exclude_current_positions_from_observation", exclude_current_positions,
             "Hide where on the floor the robot is");
  }

  [[nodiscard]] double cost(Values action) const {
    return ctrl_cost_weight * sum_of_squares(action);
  }
  /// `positions`, less the `floor_axes` leading ones if those are hidden.
  [[nodiscard]] Values visible(Values positions, size_t floor_axes) const {
    return positions.subspan(exclude_current_positions ? floor_axes : 0);
  }
};

struct RunningOptions : BodyOptions {
  double forward_reward_weight = 1;

  void declare(OptionReader& reader) {
    reader.add("forward_reward_weight", forward_reward_weight, "Reward for forward velocity");
    BodyOptions::declare(reader);
  }
};

struct HealthOptions {
  Interval z_range;
  double reward = 1;
  bool terminate = true;

  void declare(OptionReader& reader) {
    reader.add("healthy_reward", reward, "Reward for each step that ends healthy");
    reader.add("terminate_when_unhealthy", terminate, "End the episode when unhealthy");
    reader.add("healthy_z_range", z_range, "Healthy heights of the torso");
  }

  [[nodiscard]] double bonus(bool healthy) const { return healthy ? reward : 0; }
  [[nodiscard]] Step step(bool healthy, double other_rewards) const {
    return {.reward = other_rewards + bonus(healthy), .terminated = terminate && !healthy};
  }
};

/// The options of a robot that stays upright in a plane: its positions begin x, z, angle.
struct UprightOptions {
  RunningOptions running;
  HealthOptions health;
  Interval angle_range;

  void declare(OptionReader& reader) {
    running.declare(reader);
    health.declare(reader);
    reader.add("healthy_angle_range", angle_range, "Healthy angles of the torso");
  }

  [[nodiscard]] bool upright(Values positions) const {
    return health.z_range.surrounds(positions[1]) && angle_range.surrounds(positions[2]);
  }
};

/// A robot that is rewarded for the rate of its first position, and sees its joints. It tracks its
/// positions on the floor.
class Runner : public GymnasiumTask {
 protected:
  struct Build {
    const char* model;
    int frame_skip;
    size_t floor_axes = 1;
    Noise velocity_noise = Noise::kUniform;
    Interval seen_velocities{};
  };

  Runner(const Build& build, const RunningOptions& options, std::vector<std::string> info_names)
      : GymnasiumTask(build.model, build.frame_skip, std::move(info_names)),
        build_(build),
        options_(options) {}

  void randomize(Random& random) override {
    perturb(random, options_.reset_noise_scale, build_.velocity_noise);
  }

  void track(std::vector<double>& quantities) const override {
    append(quantities, positions().first(build_.floor_axes));
  }

  void observe(std::vector<double>& observation) const override {
    append(observation, options_.visible(positions(), build_.floor_axes));
    append(observation, velocities(), build_.seen_velocities);
  }

  [[nodiscard]] double forward_reward() const { return options_.forward_reward_weight * rate(); }
  [[nodiscard]] double control_cost(Values action) const { return options_.cost(action); }

 private:
  Build build_;
  RunningOptions options_;
};

}  // namespace keel
