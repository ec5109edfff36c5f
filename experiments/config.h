#pragma once

#include <keel/experiments/resolve.h>
#include <keel/memory/guard.h>
#include <keel/memory/leak_finder.h>
#include <keel/samplers/sampler_options.h>

namespace keel {

/// The parts of a run as objects, for a program that has no use for names. A part that is left
/// empty is chosen by the options, as usual: TRPO, with `mlp` networks. The others are named
/// `custom`. Each is a factory as the `Registry` takes them, so it may have options.
struct TrainerParts {
  Task task{};
  std::optional<Registry::Factory<Registry::Maker<Algorithm, Agent>>> algorithm{};
  std::optional<Registry::Factory<Registry::Maker<Policy, Context>>> policy{};
  std::optional<Registry::Factory<Registry::Maker<ValueFunction, Context>>> value_function{};

  /// Keel's own parts, and these.
  [[nodiscard]] Registry registry() const;
};

/// A run's settings, checked and with every default filled in, and the means to make its parts.
/// Every way of making one throws InputError for bad input, naming the key. Overrides are written
/// as on the command line: "algo.max_kl=0.02". docs/options.md lists the keys.
class Config {
 public:
  using Overrides = std::vector<std::string>;

  /// The options of the run as a whole.
  struct Run {
    int64_t seed = 1;
    std::string device = "cpu";
    bool cuda_graphs = false;
    int threads = 0;  ///< 0 is `auto`.
    int64_t total_steps = 1000000;
    SamplerOptions sampler;
    int evaluate_every = 10;
    int evaluation_episodes = 10;
    std::optional<double> stop_at_return;
    int checkpoint_every = 50;
    int checkpoints_kept = 3;
    MemoryOptions memory;
  };

  /// What `keel train ALGO TASK` runs.
  static Config preset(const std::string& algorithm, const std::string& task,
                       const Overrides& overrides = {}, const Registry& registry = {});
  /// What `keel train FILE` runs. Keys that the file leaves out are as in `preset`.
  static Config load(const std::filesystem::path& file, const Overrides& overrides = {},
                     const Registry& registry = {});
  /// The defaults, with `parts` in them.
  static Config of(const TrainerParts& parts, const Overrides& overrides = {});
  /// If `help` is given, it receives a row for each option that the config has.
  explicit Config(const ConfigSources& sources, const Registry& registry = {},
                  std::vector<OptionHelp>* help = nullptr);
  /// Reads the keys of the whole run and `sections`, and leaves out a stored run's other sections,
  /// whose parts this program may not even know. It cannot be trained on.
  static Config partial(const std::vector<std::string>& sections, const ConfigSources& sources,
                        const Registry& registry);

  [[nodiscard]] const ConfigSources& sources() const { return sources_; }
  [[nodiscard]] const Run& run() const { return run_; }
  [[nodiscard]] const Task& task() const { return task_; }
  /// A copy of the one that it was made with.
  [[nodiscard]] const Registry& registry() const { return *registry_; }
  /// Every option with its value. Training on it repeats the run.
  [[nodiscard]] const Setting& resolved() const { return resolved_; }
  /// Settings that work but are probably mistakes. A `Trainer` prints them.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  friend struct ActingAssembly;
  friend struct TrainingAssembly;
  friend class StoredCritic;

  Config(ConfigSources sources, const Registry& registry, const std::vector<std::string>& sections,
         std::vector<OptionHelp>* help);

  void declare(OptionReader& reader, const std::vector<std::string>& sections);
  void declare_evaluation(OptionReader& reader);
  void reconcile_sections();

  std::shared_ptr<const Registry> registry_;
  ConfigSources sources_;
  Run run_;
  Task task_;
  Registry::Maker<Policy, Context> make_policy_;
  Registry::Maker<ValueFunction, Context> make_value_function_;
  Registry::Maker<Algorithm, Agent> make_algorithm_;
  Setting resolved_;
  std::vector<std::string> warnings_;
};

}  // namespace keel
