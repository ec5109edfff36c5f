#pragma once

#include <algorithm>
#include <array>

#include <keel/core/collectives.h>
#include <keel/core/host_batch.h>

namespace keel {

/// Whether the batch's rewards, on any rank, can show that one action is better than another.
/// Rewards that are all alike still can if episodes terminate, unless they are 0.
inline bool has_reward_signal(const HostBatch& batch, Collectives& ranks) {
  const auto [lowest, highest] = std::ranges::minmax(batch.rewards);
  const bool ends = std::ranges::count(batch.endings, Ending::kTerminated) > 0;
  std::array<double, 1> found{lowest != highest || (ends && highest != 0) ? 1.0 : 0.0};
  ranks.sum(found);
  return found[0] > 0;
}

}  // namespace keel
