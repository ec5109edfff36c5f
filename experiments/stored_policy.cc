#include <keel/experiments/stored_policy.h>

#include <keel/core/text.h>
#include <keel/envs/mujoco/model_files.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/experiments/run/compatibility.h>
#include <keel/experiments/run/migration.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/settings/difference.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/policies/mlp_policy.h>

namespace keel {
namespace {

// Trying a policy on a changed model needs no checksum from the user.
void accept_model(Setting& settings, const std::filesystem::path& model) {
  try {
    settings.set("env.model_checksum", Setting::of(concat(ModelFiles(model).checksum())));
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the config will say why.
  }
}

}  // namespace

std::unique_ptr<StoredPolicy> StoredPolicy::open(const std::filesystem::path& source,
                                                 const Config::Overrides& overrides,
                                                 const Registry& registry, bool trusted) {
  const auto [file, checkpoint] = find_checkpoint(source);
  return open(checkpoint, file, overrides, registry, trusted);
}

std::unique_ptr<StoredPolicy> StoredPolicy::open(const Checkpoint& checkpoint,
                                                 const std::filesystem::path& file,
                                                 const Config::Overrides& overrides,
                                                 const Registry& registry, bool trusted) {
  ConfigSources sources{.stored = settings_of(checkpoint, file),
                        .overrides = parse_overrides(overrides),
                        .trusted = trusted};
  const Setting& stored = sources.stored;
  if (const Setting* const model = sources.overrides.find("env.model")) {
    if (has_model(stored)) accept_model(sources.overrides, model->text);
  } else if (has_model(stored) && !std::filesystem::exists(stored.find("env.model")->text)) {
    throw InputError(
        concat(file.string(),
               " is a robot's, and has left its run's model folder behind; add env.model=PATH"));
  }
  const Config config = Config::partial({"env", "sampler", "policy"}, sources, registry);
  require_same(config.resolved(),
               Config::partial({"sampler", "policy"}, {.stored = stored}, registry).resolved(),
               {Role::kPolicy}, "the stored policy");
  if (sources.overrides.find("env") != nullptr) {
    if (const auto earlier = stored_task(stored, config))
      require_same_observations(config, *earlier);
  }
  return std::make_unique<StoredPolicy>(config, checkpoint);
}

StoredPolicy::StoredPolicy(const Config& config, const Checkpoint& checkpoint)
    : config_(config),
      assembly_(config, nullptr, std::nullopt),
      normalizer_(assembly_.context.spaces.observation.size(),
                  config.run().sampler.normalizes_for_policy(),
                  config.run().sampler.spike_shrinkage) {
  load(checkpoint);
}

void StoredPolicy::load(const Checkpoint& checkpoint) {
  State::load(migrated(checkpoint), [this](const State& state) {
    assembly_.policy->visit(state.scope("policy"));
    normalizer_.visit(state.scope("sampler/observation_normalizer"));
    state.add("sampler/steps", steps_);
    state.add("sampler/episode_length", episode_length_);
  });
  assembly_.actor = assembly_.policy->actor();
}

Evaluation StoredPolicy::evaluate(const Evaluator::Request& request) {
  return assembly_.evaluator.run(*assembly_.actor, normalizer_, request, episode_length_);
}

void StoredPolicy::require_trained_task() const {
  if (const auto earlier = stored_task(config_.sources().stored, config_)) {
    require_same_interface(config_, *earlier);
    for (const Difference& change : differences(config_.resolved(), earlier->resolved())) {
      if (change.key.starts_with("env.") && change.role != Role::kOperation &&
          change.key != "env.model_checksum")
        throw InputError(change.describe("the stored run") +
                         "; an export describes the task as it was trained on");
    }
  }
}

DeployedPolicy StoredPolicy::deploy() const {
  const auto* const policy = dynamic_cast<const MlpPolicy*>(assembly_.policy.get());
  if (policy == nullptr)
    throw InputError(
        "this can export only a policy of type mlp; for a Python module, call keel.load(run, "
        "policy=module).export(file)");
  require_trained_task();
  const auto overflows = [](double value) {
    return std::abs(value) > std::numeric_limits<float>::max();
  };
  if (std::ranges::any_of(normalizer_.mean(), overflows) ||
      std::ranges::any_of(normalizer_.scale(), overflows)) {
    throw InputError("an observation's mean or scale is beyond float32, which exports use");
  }
  return {.task = config_.resolved().find("env.name")->text,
          .spaces = assembly_.context.spaces,
          .mean = normalizer_.mean(),
          .scale = normalizer_.scale(),
          .clip = normalizer_.enabled() ? Normalizer::kClip : kInfinity,
          .network = policy->deterministic_network()};
}

}  // namespace keel
