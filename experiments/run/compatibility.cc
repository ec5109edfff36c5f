#include <keel/experiments/run/compatibility.h>

#include <keel/core/text.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/envs/task.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/settings/difference.h>

namespace keel {
namespace {

// A stored copy of a model may not load. A config has already checked its own model's checksum.
ConfigSources with_model_of(const Config& wanted, Setting stored) {
  if (stored.find("env.model") != nullptr && has_model(wanted.resolved())) {
    for (const char* const key : {"env.model", "env.model_checksum"})
      stored.set(key, *wanted.resolved().find(key));
  }
  return {.stored = stored};
}

void require_same_names(const char* noun, const std::vector<std::string>& wanted,
                        const std::vector<std::string>& earlier) {
  if (wanted.empty() || earlier.empty()) return;
  const auto numbered = [&](const std::vector<std::string>& names) {
    Setting map;
    for (size_t i = 0; i < names.size(); ++i)
      map.set(concat(noun, ' ', i + 1), Setting::of(names[i]));
    return map;
  };
  require_same(numbered(wanted), numbered(earlier), {Role::kTraining}, "the stored run");
}

}  // namespace

Config resumed_config(ConfigSources sources, const std::filesystem::path& folder,
                      const Registry& registry) {
  require_run(folder);
  // A script may have started the run from another's config.yaml, and so names that again.
  if (!sources.stored.children.empty())
    sources.file =
        sources.trusted ? sources.stored : sources.stored.from(Setting::Origin::kUntrusted);
  sources.stored = run_settings(folder);
  Config config(sources, registry);
  require_same_run(config, sources.stored);
  return config;
}

Config stored_config(const Setting& stored, const Config& wanted) {
  return Config(with_model_of(wanted, stored), wanted.registry());
}

void require_same_run(const Config& wanted, const Setting& stored) {
  for (const Difference& change :
       differences(wanted.resolved(), stored_config(stored, wanted).resolved())) {
    if (change.survives_resume()) continue;
    throw InputError(change.describe("the run") +
                     "; a run that has begun can change only its length and its schedules', and "
                     "options that do not affect what it learns");
  }
}

std::optional<Config> stored_task(const Setting& stored, const Config& wanted) {
  for (const ConfigSources& sources :
       {ConfigSources{.stored = stored}, with_model_of(wanted, stored)}) {
    try {
      return Config::partial({"env"}, sources, wanted.registry());
    } catch (const InputError&) {
      continue;
    }
  }
  return std::nullopt;
}

void require_same_observations(const Config& wanted, const Config& earlier) {
  require_same_names("observation", spaces_of(wanted.task()).observation_names,
                     spaces_of(earlier.task()).observation_names);
}

void require_same_interface(const Config& wanted, const Config& earlier) {
  require_same_observations(wanted, earlier);
  for (const Difference& change : differences(wanted.resolved(), earlier.resolved())) {
    if (change.role == Role::kInterface && change.key != "env.name" && change.first &&
        change.second)
      throw InputError(change.describe("the stored run"));
  }
  require_same_names("action", spaces_of(wanted.task()).action_names,
                     spaces_of(earlier.task()).action_names);
}

}  // namespace keel
