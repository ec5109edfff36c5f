#pragma once

#include <vector>

#include <keel/envs/environment.h>

namespace keel {

/// An environment in the middle of an episode. It applies the time limit and clips actions.
class EnvironmentRunner {
 public:
  EnvironmentRunner(const Task& task, Random random);

  void reset();
  /// Resets on a new random stream.
  void restart(Random random);
  /// After a divergence the reward is 0, and the observation is the last one before it.
  Step step(std::span<const float> action);

  /// Raw, not normalised.
  [[nodiscard]] std::span<const double> observation() const { return observation_; }
  [[nodiscard]] int64_t length() const { return length_; }
  [[nodiscard]] double total_reward() const { return total_reward_; }
  [[nodiscard]] const Spaces& spaces() const { return spaces_; }
  [[nodiscard]] Random& random() { return random_; }
  [[nodiscard]] Environment& environment() { return *environment_; }
  void visit(const State& state);

 private:
  std::unique_ptr<Environment> environment_;
  Spaces spaces_;
  int64_t limit_;
  Random random_;
  std::vector<double> observation_;
  std::vector<double> next_observation_;
  std::vector<double> action_;
  int64_t length_ = 0;
  double total_reward_ = 0;
};

}  // namespace keel
