#pragma once

#include <keel/core/collectives.h>
#include <keel/core/metrics.h>
#include <keel/core/spaces.h>
#include <keel/samplers/tallies.h>

namespace keel {

/// Adds up the episodes that end in a batch.
class EpisodeTotals {
 public:
  EpisodeTotals(const Channels& channels, int64_t environments);

  void begin_batch() { tallies_.reset(std::vector<double>(kFirstChannel + columns_.size())); }
  void add(int64_t environment, double total_reward, int64_t length,
           std::span<const double> channel_sums);
  void add_divergence(int64_t environment) { tallies_[environment][kDivergences] += 1; }
  /// Their statistics, over all ranks.
  Metrics end_batch(Collectives& ranks);

 private:
  // The channels' sums follow these.
  enum Total : uint8_t {
    kEpisodes,
    kReturns,
    kLengths,
    kDivergences,
    kWithChannels,
    kFirstChannel
  };

  std::vector<std::string> columns_;
  Tallies tallies_;
};

}  // namespace keel
