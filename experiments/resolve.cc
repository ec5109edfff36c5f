#include <keel/experiments/resolve.h>

#include <keel/core/text.h>
#include <keel/experiments/settings/batch_defaults.h>
#include <keel/experiments/settings/presets.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

Setting preset_for(const Setting& given, const Registry& registry) {
  const auto text = [&](const char* key, const char* otherwise = "") {
    return lowercase_at(given, key, otherwise);
  };
  Setting own;
  std::string presets_of;
  for (const auto& algorithm : registry.algorithms()) {
    if (lowercase(algorithm.name) != text("algo.name")) continue;
    own = parse_yaml(algorithm.other_defaults, "");
    presets_of = algorithm.presets_of;
  }
  const std::string algorithm = presets_of.empty() ? text("algo.name") : presets_of;
  const bool takes_preset = parse_bool(text("preset")).value_or(true);
  const Setting task = takes_preset ? preset_settings(algorithm, text("env.name")) : Setting();
  const Setting recurrent = recurrent_defaults(given, !task.children.empty());
  // Keel does not measure a tensor simulator's observations, and a recurrent policy's say little of
  // the task's state.
  const bool is_fixed = !task.children.empty() || !recurrent.children.empty() ||
                        text("env.name").starts_with("tensors:");
  Setting tuned = is_fixed ? fixed_settings(algorithm) : Setting();
  tuned.merge(recurrent);
  tuned.merge(task.children.empty() ? batch_defaults(given, is_fixed) : task);
  // What was tuned for one type of model says nothing of another.
  if (text("policy.type", "mlp") != "mlp") tuned.erase("policy");
  if (text("value_function.type", "mlp") != "mlp") tuned.erase("value_function");
  // Nor does a noise schedule suit a policy whose noise is a network output.
  if (parse_bool(text("policy.state_dependent_std")).value_or(false))
    tuned.erase("policy.log_std_steps");

  Setting settings;
  settings.merge(presets_of.empty() ? own : tuned);
  settings.merge(presets_of.empty() ? tuned : own);
  // A bonus for entropy needs noise whose level is learned, as do a cost's limit and perhaps a
  // user's algorithm. But a final level asks for a schedule.
  const std::string name = text("algo.name");
  const bool learns_noise = is_fixed || parse_number(text("algo.entropy_bonus")).value_or(0) > 0 ||
                            (name != "trpo" && name != "npg" && name != "vpg" && name != "ppo");
  const bool has_final_level = parse_number(text("policy.final_log_std")) ||
                               settings.find("policy.final_log_std") != nullptr;
  if (learns_noise && !has_final_level && text("policy.type", "mlp") == "mlp")
    settings.set("policy.log_std_steps", Setting::of("0"));
  return settings.from(Setting::Origin::kPreset);
}

}  // namespace

Setting resolve(const ConfigSources& sources, const Registry& registry) {
  using enum Setting::Origin;
  Setting given = sources.inherited.from(kPreset);
  given.merge(sources.stored.from(sources.trusted ? kUser : kUntrusted));
  for (Setting layer : {sources.file, sources.overrides}) {
    // A heading with nothing under it leaves its section alone.
    for (Setting& section : layer.children) {
      if (section.kind == Setting::Kind::kEmpty) section.kind = Setting::Kind::kMap;
    }
    given.merge(layer);
  }
  // A stored run states every option, so no preset of today shows through it.
  Setting settings = sources.stored.children.empty() ? preset_for(given, registry) : Setting();
  settings.merge(given);
  return settings;
}

}  // namespace keel
