#include <keel/policies/sampling.h>

#include <algorithm>
#include <cmath>

#include <keel/nn/distribution.h>

namespace keel {
namespace {

float sample_categorical(std::span<const float> logits, Random* noise) {
  const auto best = std::ranges::max_element(logits);
  if (noise == nullptr) return static_cast<float>(best - logits.begin());
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - *best);
  double left = noise->uniform(0, total);
  size_t choice = 0;
  for (size_t i = 0; i < logits.size() && !(left < 0); ++i) {
    const float weight = std::exp(logits[i] - *best);
    if (weight > 0) choice = i;  // Even rounding must not lead to a masked one.
    left -= weight;
  }
  return static_cast<float>(choice);
}

}  // namespace

void sample_gaussian(std::span<const float> mean, std::span<const float> log_std, Random* noise,
                     std::span<const float> normals, std::span<float> action) {
  for (size_t i = 0; i < action.size(); ++i) {
    action[i] = mean[i];
    if (noise == nullptr) continue;
    const float deviation = std::exp(std::clamp(log_std[i], kMinLogStd, kMaxLogStd));
    action[i] += deviation * (normals.empty() ? static_cast<float>(noise->normal()) : normals[i]);
  }
}

void sample_choices(std::span<const float> logits, Random* noise, std::span<float> action) {
  const size_t width = logits.size() / action.size();
  for (size_t i = 0; i < action.size(); ++i)
    action[i] = sample_categorical(logits.subspan(i * width, width), noise);
}

}  // namespace keel
