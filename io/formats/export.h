#pragma once

#include <string>

#include <keel/core/network.h>
#include <keel/core/spaces.h>

namespace keel {

/// All that lies between a raw observation and the action that the task receives.
struct DeployedPolicy {
  std::string task;
  Spaces spaces;
  /// The network sees (observation - mean) * scale, in float64, clipped to plus or minus `clip`.
  std::vector<double> mean;
  std::vector<double> scale;
  double clip = kInfinity;
  /// Gives the action before clipping, or the logits of a choice.
  Network network;
  /// For a robot, the JSON of `describe_interface`.
  std::string interface{};
  /// For a robot, the C code that follows `@_act` in its header.
  std::string controller{};
};

/// A graph from "observation", float32 [batch, size], to "action": float32 [batch, size], or for a
/// discrete task int64 [batch], or with several choices [batch, size]. Each image is one more
/// input, of its own name, type and shape, and then come any "action_mask" and "state". That has
/// an output "next_state". A robot's interface is the metadata property "keel".
std::string to_onnx(const DeployedPolicy& policy);

/// C99 in float32 alone. Every name starts with `name`, made into an identifier. Throws InputError
/// for a policy with images.
std::string to_c_header(const DeployedPolicy& policy, const std::string& name);

}  // namespace keel
