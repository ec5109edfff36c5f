#include <keel/experiments/settings/batch_defaults.h>

#include <algorithm>

#include <keel/core/spaces.h>
#include <keel/core/text.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/samplers/sampler_options.h>

namespace keel {
namespace {

int64_t count_at(const Setting& given, const char* key) {
  return std::clamp<int64_t>(parse_integer(lowercase_at(given, key)).value_or(0), 0, 1LL << 40);
}

bool has_trust_region(const std::string& algorithm) {
  return algorithm == "trpo" || algorithm == "npg" || algorithm == "cpo" ||
         algorithm == "trpo_lagrangian";
}

}  // namespace

std::string lowercase_at(const Setting& given, const char* key, const char* otherwise) {
  return lowercase(given.find(key) != nullptr ? given.find(key)->text : otherwise);
}

Setting recurrent_defaults(const Setting& given, bool is_tuned) {
  const int64_t width = count_at(given, "policy.recurrent");
  if (width == 0) return {};
  Setting defaults =
      parse_overrides({concat("value_function={minibatch: 256, recurrent: ", width, '}'),
                       "policy.cancel_drift=true"});
  const std::string algorithm = lowercase_at(given, "algo.name");
  if (algorithm == "ppo") defaults.merge(parse_overrides({"algo.minibatch=256"}));
  if (is_tuned) return defaults;
  const int64_t rows = std::clamp<int64_t>(128 * count_at(given, "sampler.envs"), 2048, 8192);
  const int64_t envs = count_at(given, "sampler.batch_steps") % 16 == 0 ? 16 : 8;
  defaults.merge(parse_overrides({concat("sampler={envs: ", envs, ", batch_steps: ", rows, '}')}));
  if (has_trust_region(algorithm))
    defaults.merge(parse_overrides({"algo={gae_lambda: 0.9, cg_damping: 0.03}"}));
  return defaults;
}

Setting batch_defaults(const Setting& given, bool is_fixed) {
  constexpr int64_t kLarge = 8192;
  constexpr int64_t kEpochs = 120;
  const auto text = [&](const char* key) { return lowercase_at(given, key); };
  const auto count = [&](const char* key) { return count_at(given, key); };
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
  if (!has_trust_region(algorithm)) return defaults;
  defaults.merge(parse_overrides({concat("algo.fisher_stride=", rows / kLarge)}));
  if (is_fixed) {
    defaults.merge(parse_overrides(
        {concat("algo={gae_lambda: 0.9, max_kl: ", rows < 4 * kLarge ? "0.03" : "0.05", '}')}));
  }
  return defaults;
}

}  // namespace keel
