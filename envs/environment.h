#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include <keel/core/random.h>
#include <keel/core/spaces.h>
#include <keel/core/state.h>

namespace keel {

/// The outcome of one action.
struct Step {
  double reward = 0;
  /// The task itself has ended, as when the robot falls. No further reward can follow.
  bool terminated = false;
  /// The episode was cut short, so the return is bootstrapped from its last observation. Keel
  /// applies `env.max_episode_steps` to an `Environment` itself.
  bool truncated = false;
  /// The simulation blew up. The reward, observation and channels are ignored, and the episode
  /// ends.
  bool diverged = false;
};

/// One step's values of a task's `Channels`, each list in the order of its names.
struct ChannelValues {
  std::vector<double> costs;
  std::vector<double> info;
  std::vector<double> critic_observation;
  std::vector<uint8_t> images{};  ///< The bytes of each in turn, in row-major order.
  /// An entry for each choice of each action in turn: 0 if the next step may not take it.
  std::vector<uint8_t> action_mask{};
};

/// One instance of a task. Keel makes many, and steps them on different threads, so they must share
/// nothing that changes. They must take all their randomness from `random`, or a seed will not
/// repeat a run. `check_environment` tests these rules.
class Environment {
 public:
  virtual ~Environment() = default;

  /// The same for every instance, and for its whole life.
  [[nodiscard]] virtual Spaces spaces() const = 0;
  /// Clears all state from the previous episode, starts a new one, and fills `observation`.
  virtual void reset(Random& random, std::span<double> observation) = 0;
  /// Applies `action`, which Keel has clipped to the action space, and fills `observation`.
  virtual Step step(std::span<const double> action, Random& random,
                    std::span<double> observation) = 0;
  /// Gives the channels that `spaces` declares, for the step just taken. The lists arrive empty,
  /// and each must get one finite number for each of its names:
  ///
  ///     values.costs = {speed_ > 2 ? 1.0 : 0.0};
  ///
  /// A task with a critic's observation, images or an action mask is also asked after `reset`. Only
  /// those are then read.
  virtual void report_channels(ChannelValues& /*values*/) const {}
  /// For a curriculum: the share of training done, from 0 to 1. An instance that is trained on gets
  /// it before its first reset and before each batch. Any other should act as at 1.
  virtual void set_progress(double /*share*/) {}
  /// Saves or loads all the state that later steps depend on, so that a run resumes exactly.
  /// If there is none, override it with an empty body.
  virtual void visit(const State& state) { state.undeclared(); }
};

class TensorSimulator;
class VectorEnvironment;

/// The `max_episode_steps` of a task that ends its episodes by itself, or never.
inline constexpr int64_t kNoTimeLimit = 1'000'000'000'000'000;

/// A task with its options applied: the means to make its instances.
struct Task {
  std::function<std::unique_ptr<Environment>()> make{};
  int64_t max_episode_steps = kNoTimeLimit;
  /// For messages. The registry fills it in if it is empty.
  std::string name{};
  /// If these are given, Keel makes no instance merely to ask for them.
  std::optional<Spaces> spaces{};
  /// For a batched simulator (see vector_environment.h): makes one with `count` environments, which
  /// Keel then trains on. `make` may be left empty. Evaluation then plays its episodes in turn, on
  /// a second simulator with a `count` of 1.
  std::function<std::unique_ptr<VectorEnvironment>(int64_t count, int64_t max_episode_steps)>
      make_vector{};
  /// Instead of both, for a simulator whose steps are tensors (see tensor_simulator.h): gives the
  /// one instance, which must have `count` environments. It needs `spaces`.
  std::function<std::unique_ptr<TensorSimulator>(int64_t count, int64_t max_episode_steps)>
      make_tensor_simulator{};
};

}  // namespace keel
