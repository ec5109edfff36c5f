#include <keel/experiments/warm_start.h>

#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/experiments/run/migration.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/settings/difference.h>
#include <keel/experiments/settings/meaning.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

constexpr const char* kCriticNormalizer = "sampler/critic_normalizer/mean";

// Throws InputError, and changes nothing, if the critic does not fit.
void load_critic(const Critic& critic, Sampler& sampler, Arrays stored) {
  const State::Visit visit = [&](const State& state) {
    critic.function().visit(state.scope(critic.scope()));
    sampler.visit_critic_normalizer(state.scope("sampler"));
  };
  const Arrays fresh = State::save(visit);
  if (fresh.contains(kCriticNormalizer) != stored.contains(kCriticNormalizer)) {
    throw InputError("only one of the two tasks has an observation for the critic");
  }
  for (const auto& [name, array] : fresh) {
    if (name.find("/adam/") != std::string::npos) stored[name] = array;
  }
  State::load(stored, visit);
}

}  // namespace

Config::Overrides inherited_shapes(const std::filesystem::path& source, const Setting& given,
                                   bool resuming) {
  const auto [file, checkpoint] = find_checkpoint(source);
  Setting stored = settings_of(checkpoint, file);
  const auto type_in = [](const Setting& settings, const std::string& section,
                          const std::string& otherwise) {
    const Setting* const type = settings.find(section + ".type");
    return type != nullptr ? lowercase(type->text) : otherwise;
  };
  // The policy's type is inherited too. The critic's is not, since this program may not have it.
  const std::string policy = type_in(stored, "policy", "");
  const bool same_policy = type_in(given, "policy", policy) == policy;
  const bool same_critic =
      type_in(given, "value_function", "mlp") == type_in(stored, "value_function", "");
  // A preset's schedule would replace the stored log-std at the first update.
  const std::string schedule = "policy.log_std_steps";
  if (policy == "mlp" && (!resuming || stored.find(schedule) == nullptr))
    stored.set(schedule, Setting::of("0"));
  Config::Overrides overrides;
  for (const Setting& section : stored.children) {
    for (const Setting& option : section.children) {
      const std::string key = concat(section.key, '.', option.key);
      const bool of_policy =
          shapes_the_policy(key) || key == schedule || (resuming && section.key == "policy");
      const bool wanted = (same_policy && of_policy) || (same_critic && shapes_a_critic(key)) ||
                          (resuming && section.key == "sampler");
      if (!wanted || given.find(key) != nullptr) continue;
      overrides.push_back(concat(
          key, '=', option.kind == Setting::Kind::kText ? option.text : to_flow_yaml(option)));
    }
  }
  return overrides;
}

void warm_start(TrainingAssembly& assembly, const Setting& settings,
                const std::filesystem::path& source) {
  const auto [file, checkpoint] = find_checkpoint(source);
  const Setting stored = settings_of(checkpoint, file);
  const Arrays arrays = migrated(checkpoint.arrays);
  try {
    if (const auto change = find_difference(settings, stored, shapes_the_policy))
      throw InputError(change->describe("the checkpoint"));
    State::load(arrays, [&](const State& state) {
      assembly.policy->visit(state.scope("policy"));
      assembly.sampler.visit_normalizers(state.scope("sampler"));
    });
  } catch (const InputError& misfit) {
    throw InputError(
        concat("cannot start from the policy of ", file.string(), ": ", misfit.what()));
  }
  assembly.actor = assembly.policy->actor();

  for (const Critic& critic : assembly.critics) {
    try {
      if (const auto change = find_difference(settings, stored, shapes_a_critic))
        throw InputError(change->describe("the checkpoint"));
      load_critic(critic, assembly.sampler, arrays);
    } catch (const InputError& misfit) {
      if (assembly.ranks.rank() > 0) continue;
      warn(concat("the ", critic.name().empty() ? "" : critic.name() + ' ',
                  "critic starts afresh: ", misfit.what()));
    }
  }
}

}  // namespace keel
