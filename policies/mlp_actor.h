#pragma once

#include <memory>
#include <vector>

#include <keel/core/actor.h>
#include <keel/core/network.h>

namespace keel {

/// What a policy network's outputs mean.
enum class Head : uint8_t {
  kMean,           ///< A Gaussian's mean. Its log-std is a parameter of its own.
  kMeanAndLogStd,  ///< The means, and then the log-stds.
  kLogits,
};

/// An actor in Eigen, which takes a tenth of LibTorch's time for one observation.
std::unique_ptr<Actor> make_mlp_actor(const Network& network, Head head,
                                      std::vector<float> log_std);

}  // namespace keel
