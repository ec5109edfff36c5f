#pragma once

#include <keel/experiments/stored_policy.h>

namespace keel {

/// `StoredPolicy::deploy`, with a robot's interface and controller.
DeployedPolicy deployment_of(const StoredPolicy& policy);

}  // namespace keel
