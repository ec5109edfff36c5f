#include <keel/samplers/episode_totals.h>

namespace keel {

EpisodeTotals::EpisodeTotals(const Channels& channels, int64_t environments)
    : columns_(channels.columns()), tallies_(environments) {}

void EpisodeTotals::add(int64_t environment, double total_reward, int64_t length,
                        std::span<const double> channel_sums) {
  std::vector<double>& totals = tallies_[environment];
  totals[kEpisodes] += 1;
  totals[kReturns] += total_reward;
  totals[kLengths] += static_cast<double>(length);
  if (!all_finite(channel_sums)) return;
  totals[kWithChannels] += 1;
  const std::span channels = std::span(totals).subspan(kFirstChannel);
  std::ranges::transform(channels, channel_sums, channels.begin(), std::plus());
}

Metrics EpisodeTotals::end_batch(Collectives& ranks) {
  const std::vector<double> totals = tallies_.sum(ranks);
  const auto mean = [&](size_t sum, Total count) {
    return totals[count] > 0 ? totals[sum] / totals[count] : kMissing;
  };
  Metrics metrics = {{"return_mean", mean(kReturns, kEpisodes)},
                     {"episode_length_mean", mean(kLengths, kEpisodes)},
                     {"episodes", totals[kEpisodes]},
                     {"divergences", totals[kDivergences]}};
  for (size_t i = 0; i < columns_.size(); ++i)
    metrics.set(columns_[i], mean(kFirstChannel + i, kWithChannels));
  return metrics;
}

}  // namespace keel
