#pragma once

#include <keel/experiments/assembly.h>
#include <keel/io/formats/checkpoint.h>
#include <keel/io/formats/export.h>

namespace keel {

/// The policy and observation normaliser of a checkpoint. Nothing else is put on the device.
class StoredPolicy {
 public:
  /// `source` is a checkpoint, or a run for its newest one. Overrides may change what leaves its
  /// weights their meaning. It makes no Python task until `evaluate`, which may need it `trusted`.
  static std::unique_ptr<StoredPolicy> open(const std::filesystem::path& source,
                                            const Config::Overrides& overrides,
                                            const Registry& registry, bool trusted = false);
  /// The same for a checkpoint that was read from `file`.
  static std::unique_ptr<StoredPolicy> open(const Checkpoint& checkpoint,
                                            const std::filesystem::path& file,
                                            const Config::Overrides& overrides,
                                            const Registry& registry, bool trusted = false);
  StoredPolicy(const Config& config, const Checkpoint& checkpoint);

  /// Takes the weights of another checkpoint of the same run.
  void load(const Checkpoint& checkpoint);
  Evaluation evaluate(const Evaluator::Request& request);
  /// Throws InputError if overrides have changed the task.
  void require_trained_task() const;
  /// Throws InputError for a custom policy, whose forward pass Keel cannot write down, and if
  /// overrides have changed the task.
  [[nodiscard]] DeployedPolicy deploy() const;

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] const Spaces& spaces() const { return assembly_.context.spaces; }
  [[nodiscard]] int64_t steps() const { return steps_; }
  [[nodiscard]] double episode_length() const { return episode_length_; }
  [[nodiscard]] const Context& context() const { return assembly_.context; }
  [[nodiscard]] const Policy& policy() const { return *assembly_.policy; }
  [[nodiscard]] const Actor& actor() const { return *assembly_.actor; }
  [[nodiscard]] const Normalizer& normalizer() const { return normalizer_; }

 private:
  Config config_;
  ActingAssembly assembly_;
  Normalizer normalizer_;
  int64_t steps_ = 0;
  double episode_length_ = 0;
};

}  // namespace keel
