#pragma once

#include <keel/experiments/config.h>
#include <keel/memory/leak_finder.h>
#include <keel/samplers/evaluation.h>

namespace keel {

struct TrainingAssembly;

/// Trains a policy, an epoch at a time. It writes no files of its own accord; a `TrainingRun` adds
/// the run's folder, with logs and checkpoints.
///
///     keel::Trainer trainer(keel::Config::preset("trpo", "Hopper-v5"));
///     while (!trainer.finished()) std::cout << trainer.run_epoch()["return_mean"] << '\n';
///
/// Use it from one thread. The memory guard counts the whole process, so between epochs keep no new
/// tensors, and make or destroy no other trainer, unless `memory.check` is `off`. During its calls
/// LibTorch has one thread and the run's own random state. Between them, both are as you set them.
class Trainer {
 public:
  /// This many refused batches in a row end the run with Error.
  static constexpr int kMostRefusals = 3;

  /// With `ranks` (see `join_ranks`), every rank must make the same calls.
  explicit Trainer(const Config& config, Collectives* ranks = nullptr);
  /// The same, and the trainer keeps `ranks`: `Trainer trainer(config, join_ranks())`.
  Trainer(const Config& config, std::unique_ptr<Collectives> ranks);
  /// From objects: `Trainer trainer({.task = my_task}, {"algo.name=ppo"})`.
  explicit Trainer(const TrainerParts& parts, const Config::Overrides& overrides = {},
                   Collectives* ranks = nullptr)
      : Trainer(Config::of(parts, overrides), ranks) {}
  ~Trainer();

  /// Collects a batch, updates the policy, evaluates it if that is due, and checks memory. Throws
  /// MemoryError if a check that is set to `assert` fails. docs/runs.md lists the metrics.
  Metrics run_epoch();
  /// Whether `total_steps` or `evaluation.stop_at_return` has been reached.
  [[nodiscard]] bool finished() const;
  /// Plays the current policy, as `keel eval` would.
  Evaluation evaluate(int64_t episodes, bool stochastic = false);

  /// Everything that a resume needs: weights, optimisers, normalisers, environments and counters.
  /// Under MPI, only rank 0's result has all ranks' environments.
  [[nodiscard]] Arrays state();
  /// Throws InputError, and changes nothing, if an array is missing or has another shape.
  void restore(const Arrays& state);
  /// The same through a checkpoint file, which `keel eval` and `keel export` also read. `load` also
  /// refuses a file whose task, policy, critic or normalisation gave its weights another meaning.
  /// If the file does not fit a fresh trainer, it first supplies the sampler's and the networks'
  /// options that the config left to a preset or a default. An earlier `policy()` then dangles.
  void save(const std::filesystem::path& file);
  void load(const std::filesystem::path& file);

  /// Starts from the weights and normalisers of a checkpoint, or of a run's newest one, as
  /// `keel train --init` does. Counters, optimisers and episodes stay fresh, so call it before the
  /// first epoch. The networks take the stored shapes where the config did not set them, so an
  /// earlier `policy()` may dangle. Throws InputError, and changes nothing, if the policy does not
  /// fit. A critic that does not fit keeps its initial weights, with a notice on standard error.
  void initialize_from(const std::filesystem::path& source);

  /// Whether it is still in the state that its config alone gives.
  [[nodiscard]] bool is_fresh() const { return epoch_ == 0 && !loaded_; }
  [[nodiscard]] int64_t epoch() const { return epoch_; }
  [[nodiscard]] int64_t steps() const;
  /// The best periodic evaluation so far that kept the algorithm's limits and in which no episode
  /// diverged, or minus infinity.
  [[nodiscard]] double best_return() const { return best_return_; }
  /// Why the last batch was refused, or nothing.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }
  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] const Policy& policy() const;
  [[nodiscard]] at::Device device() const;
  [[nodiscard]] int threads() const;
  [[nodiscard]] Collectives& ranks() const;
  [[nodiscard]] const MemoryGuard& guard() const { return guard_; }
  [[nodiscard]] MemoryGuard& guard() { return guard_; }

 private:
  friend LeakReport memcheck(const Config& config, const LeakOptions& options);

  Metrics update();
  std::optional<Evaluation> evaluate_if_due();
  void visit(const State& state);
  void reshape_and_fill(const std::filesystem::path& source, bool resuming,
                        const std::function<void()>& fill);

  Config config_;
  std::unique_ptr<Collectives> owned_ranks_;
  std::unique_ptr<TrainingAssembly> assembly_;
  MemoryGuard guard_;
  int64_t epoch_ = 0;
  int64_t refusals_ = 0;
  bool loaded_ = false;
  double best_return_ = -kInfinity;
  std::string refusal_;
};

/// What `keel memcheck` runs: `find_leaks` over the environment, policy, sampler, value function,
/// update and evaluation of a config, and then over whole epochs, all on one thread.
LeakReport memcheck(const Config& config, const LeakOptions& options);
inline LeakReport memcheck(const Config& config) { return memcheck(config, {}); }

}  // namespace keel
