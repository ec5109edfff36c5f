#include <keel/experiments/stored_policy.h>

#include <keel/core/text.h>
#include <keel/envs/mujoco/model_files.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/experiments/run/migration.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/policies/mlp_policy.h>

namespace keel {
namespace {

// Trying a policy on a changed model needs no checksum from the user.
void accept_model(Setting& settings, const std::filesystem::path& model) {
  try {
    settings.set("env.model_checksum", Setting::of(concat(ModelFiles(model).checksum())));
  } catch (const InputError&) {
    settings.erase("env.model_checksum");  // The config will say why it does not load.
  }
}

}  // namespace

std::unique_ptr<StoredPolicy> StoredPolicy::open(const std::filesystem::path& source,
                                                 const Config::Overrides& overrides,
                                                 const Registry& registry) {
  const Setting changes = parse_overrides(overrides);
  const std::vector<std::string> allowed = {"seed", "device", "threads", "env"};
  for (const Setting& change : changes.children) {
    if (std::ranges::find(allowed, change.key) != allowed.end()) continue;
    throw InputError(
        concat(change.key, " cannot change for a stored policy; only ", join(allowed), " can"));
  }
  const auto [file, checkpoint] = find_checkpoint(source);
  Setting settings = settings_of(checkpoint, file);
  if (changes.find("env.model") != nullptr) {
    if (has_model(settings)) accept_model(settings, changes.find("env.model")->text);
  } else if (settings.find("env.model_checksum") != nullptr &&
             !std::filesystem::exists(settings.find("env.model")->text)) {
    throw InputError(
        concat(file.string(),
               " is a robot's, and has left its run's model folder behind; add env.model=PATH"));
  }
  settings.merge(changes);
  return std::make_unique<StoredPolicy>(Config(Config::ActingOnly(), settings, registry),
                                        checkpoint);
}

StoredPolicy::StoredPolicy(const Config& config, const Checkpoint& checkpoint)
    : config_(config),
      assembly_(config, nullptr, 1),
      normalizer_(assembly_.context.spaces.observation.size(),
                  config.run().sampler.normalize_observations,
                  config.run().sampler.spike_shrinkage) {
  load(checkpoint);
}

void StoredPolicy::load(const Checkpoint& checkpoint) {
  State::load(migrated(checkpoint.arrays), [this](const State& state) {
    assembly_.policy->visit(state.scope("policy"));
    normalizer_.visit(state.scope("sampler/observation_normalizer"));
    state.add("sampler/steps", steps_);
  });
  assembly_.actor = assembly_.policy->actor();
}

Evaluation StoredPolicy::evaluate(const Evaluator::Request& request) {
  return assembly_.evaluator.run(*assembly_.actor, normalizer_, request);
}

DeployedPolicy StoredPolicy::deploy() const {
  const auto* const policy = dynamic_cast<const MlpPolicy*>(assembly_.policy.get());
  if (policy == nullptr) throw InputError("only a policy of type mlp can be exported");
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
