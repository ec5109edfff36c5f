#include <keel/experiments/settings/batch_defaults.h>

#include <algorithm>

#include <keel/core/text.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/samplers/sampler_options.h>

namespace keel {

Setting batch_defaults(const Setting& given) {
  constexpr int64_t kLarge = 8192;
  constexpr int64_t kEpochs = 120;
  const auto text = [&](const char* key) {
    return given.find(key) != nullptr ? lowercase(given.find(key)->text) : "";
  };
  // A value that is wrong is refused later, by its option.
  const auto count = [&](const char* key) {
    return std::clamp<int64_t>(parse_integer(text(key)).value_or(0), 0, 1LL << 40);
  };
  const int64_t asked = count("sampler.batch_steps");
  const int64_t rows = asked > 0 ? asked : SamplerOptions::kFewestRows * count("sampler.envs");
  if (rows < kLarge && !text("env.name").starts_with("tensors:")) return {};
  Setting defaults = parse_overrides({"policy.cancel_drift=true"});
  if (rows < kLarge) return defaults;

  // With a quarter of these steps, the critic misleads the policy, and the noise falls too soon.
  constexpr int64_t kSteps = 384;
  const int64_t minibatch = std::max<int64_t>(512, 2 * rows / kSteps);
  const std::string descent =
      concat("={minibatch: ", minibatch,
             ", epochs: ", std::clamp<int64_t>(kSteps * minibatch / rows, 2, 5), '}');
  defaults.merge(
      parse_overrides({concat("total_steps=", std::max<int64_t>(1'000'000, kEpochs * rows)),
                       "value_function" + descent}));
  const std::string algorithm = text("algo.name");
  if (algorithm == "ppo") defaults.merge(parse_overrides({"algo" + descent}));
  if (algorithm == "trpo" || algorithm == "npg" || algorithm == "cpo" ||
      algorithm == "trpo_lagrangian") {
    defaults.merge(parse_overrides(
        {concat("algo={gae_lambda: 0.9, max_kl: ", rows < 4 * kLarge ? "0.03" : "0.05",
                ", fisher_stride: ", rows / kLarge, '}')}));
  }
  return defaults;
}

}  // namespace keel
