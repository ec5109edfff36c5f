#include <keel/experiments/warm_start.h>

#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/experiments/run/compatibility.h>
#include <keel/experiments/run/migration.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/settings/difference.h>

namespace keel {
namespace {

constexpr const char* kCriticNormalizer = "sampler/critic_normalizer/mean";
constexpr const char* kLogStd = "policy/log_std";

// Throws InputError, and changes nothing, if the critic does not fit.
void load_critic(const Critic& critic, Sampler& sampler, Arrays stored) {
  const State::Visit visit = [&](const State& state) {
    critic.function().visit(state.scope(critic.scope()));
    sampler.statistics.visit_critic_normalizer(state.scope("sampler"));
  };
  const Arrays fresh = State::save(visit);
  if (fresh.contains(kCriticNormalizer) != stored.contains(kCriticNormalizer)) {
    throw InputError("in only one of the two runs does it have observations of its own");
  }
  for (const auto& [name, array] : fresh) {
    if (name.find("/adam/") != std::string::npos) stored[name] = array;
  }
  State::load(stored, visit);
}

Setting stored_sections(const std::vector<std::string>& names, const Setting& stored,
                        const Registry& registry) {
  return Config::partial(names, {.stored = stored}, registry).resolved();
}

void load_policy(TrainingAssembly& assembly, const Config& config, const Setting& stored,
                 Arrays arrays) {
  if (const auto earlier = stored_task(stored, config)) require_same_interface(config, *earlier);
  const Setting policy = stored_sections({"sampler", "policy"}, stored, config.registry());
  require_same(config.resolved(), policy, {Role::kPolicy}, "the stored run");
  const State::Visit visit = [&](const State& state) {
    assembly.policy->visit(state.scope("policy"));
    assembly.sampler.statistics.visit_normalizers(state.scope("sampler"));
  };
  // The noise goes on from its stored level, unless the user asks for another start.
  for (const Difference& change : differences(config.resolved(), policy)) {
    if (change.key == "policy.initial_log_std" && arrays.contains(kLogStd))
      arrays[kLogStd] = State::save(visit)[kLogStd];
  }
  State::load(arrays, visit);
  assembly.actor = assembly.policy->actor();
}

}  // namespace

Setting inherited_options(const std::filesystem::path& source, const Registry& registry) {
  const auto [file, checkpoint] = find_checkpoint(source);
  const Setting stored = settings_of(checkpoint, file);
  Setting inherited;
  const auto inherit = [&](const Setting& options) {
    for (const Setting& section : options.children) {
      for (const Setting& option : section.children) {
        const Role role = option.role.value_or(section.role.value_or(Role::kTraining));
        if (role == Role::kPolicy || role == Role::kCritic || role == Role::kStart)
          inherited.set(concat(section.key, '.', option.key), option);
      }
    }
  };
  try {
    inherit(stored_sections({"sampler", "policy"}, stored, registry));
  } catch (const InputError& unknown) {
    throw InputError(concat("the policy of ", source.string(),
                            " needs the program that trained it: ", unknown.what()));
  }
  try {
    inherit(stored_sections({"value_function"}, stored, registry));
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): such a critic starts afresh.
  }
  inherited.erase("value_function.type");  // A user's own critic may not be at hand.
  return inherited;
}

void warm_start(TrainingAssembly& assembly, const Config& config,
                const std::filesystem::path& source) {
  const auto [file, checkpoint] = find_checkpoint(source);
  const Setting stored = settings_of(checkpoint, file);
  const Arrays arrays = migrated(checkpoint);
  try {
    load_policy(assembly, config, stored, arrays);
  } catch (const InputError& misfit) {
    throw InputError(
        concat("cannot start from the policy of ", file.string(), ": ", misfit.what()));
  }
  for (const Critic& critic : assembly.critics) {
    try {
      require_same(config.resolved(),
                   stored_sections({"sampler", "value_function"}, stored, config.registry()),
                   {Role::kCritic}, "the stored run");
      load_critic(critic, assembly.sampler, arrays);
    } catch (const InputError& misfit) {
      if (assembly.ranks.rank() > 0) continue;
      warn(concat("the ", critic.name().empty() ? "" : critic.name() + ' ',
                  "critic starts afresh: ", misfit.what()));
    }
  }
}

bool started_from(const std::filesystem::path& run, const std::filesystem::path& source) {
  const auto policy_of = [](const std::filesystem::path& file) {
    Arrays arrays = exists(file) ? find_checkpoint(file).second.arrays : Arrays();
    std::erase_if(arrays, [](const auto& array) {
      return !array.first.starts_with("policy/") || array.first == kLogStd;
    });
    return arrays;
  };
  return policy_of(run / kInitial) == policy_of(source);
}

}  // namespace keel
