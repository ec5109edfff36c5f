#pragma once

#include <span>

#include <keel/core/random.h>

// Drawing one action on the host. Without `noise`, each takes the most likely action.
namespace keel {

/// It takes its standard normal numbers from `normals`, unless that is empty.
void sample_gaussian(std::span<const float> mean, std::span<const float> log_std, Random* noise,
                     std::span<const float> normals, std::span<float> action);
/// `logits` has as many numbers for each element of `action`.
void sample_choices(std::span<const float> logits, Random* noise, std::span<float> action);

}  // namespace keel
