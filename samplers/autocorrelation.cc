#include <keel/samplers/autocorrelation.h>

#include <algorithm>
#include <cmath>

namespace keel {

// It is 1 less half the mean squared change over the variance. The median ignores the few numbers
// that are all noise, such as contact forces, or that never move, such as a goal.
std::optional<double> measure_autocorrelation(const HostBatch& batch, Collectives& ranks) {
  const size_t width = batch.observations.size() / batch.rows;
  std::vector<double> all(3 * width + 1);
  const std::span sums = std::span(all).first(width);
  const std::span squares = std::span(all).subspan(width, width);
  const std::span changes = std::span(all).subspan(2 * width, width);
  double& pairs = all.back();
  for (int64_t row = 0; row < batch.rows; ++row) {
    const bool goes_on = batch.endings[row] == Ending::kNone;
    const std::span now = batch.observations.subspan(row * width, width);
    const std::span next = goes_on ? batch.observations.subspan((row + 1) * width, width) : now;
    pairs += goes_on ? 1 : 0;
    for (size_t i = 0; i < width; ++i) {
      const double value = now[i];
      sums[i] += value;
      squares[i] += value * value;
      changes[i] += (next[i] - value) * (next[i] - value);
    }
  }
  ranks.sum(all);
  if (pairs == 0) return 0;  // Nothing outlasts an episode of one step.

  constexpr double kRoundingError = 1e-10;
  const double rows = static_cast<double>(batch.rows) * ranks.size();
  std::vector<double> each;
  for (size_t i = 0; i < width; ++i) {
    const double variance = (squares[i] - sums[i] * sums[i] / rows) / rows;
    if (variance > kRoundingError * squares[i] / rows)
      each.push_back(1 - changes[i] / pairs / (2 * variance));
  }
  if (each.empty()) return std::nullopt;
  std::ranges::sort(each);
  // A number that is white noise may be a distraction, or the fastest part of the task. Counting it
  // as the fastest of the others keeps any amount of distraction from making a slow task look fast.
  constexpr double kStandardErrors = 5;
  const auto is_white = [&](double it) {
    return std::abs(it) * std::sqrt(pairs) < kStandardErrors;
  };
  if (const auto fastest = std::ranges::find_if_not(each, is_white); fastest != each.end())
    std::fill(each.begin(), fastest, *fastest);
  return std::max(0.0, (each[(each.size() - 1) / 2] + each[each.size() / 2]) / 2);
}

}  // namespace keel
