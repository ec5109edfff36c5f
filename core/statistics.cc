#include <keel/core/statistics.h>

#include <algorithm>
#include <numeric>

#include <keel/core/random.h>

namespace keel {

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double interquartile_mean(const std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  const auto quarter = std::ssize(sorted) / 4;
  return mean({sorted.begin() + quarter, sorted.end() - quarter});
}

std::pair<double, double> bootstrap_interval(
    const std::vector<double>& values,
    const std::function<double(const std::vector<double>&)>& statistic) {
  constexpr size_t kResamples = 10000;
  Random random(0, "bootstrap");
  std::vector<double> results(kResamples);
  std::vector<double> resample(values.size());
  for (double& result : results) {
    for (double& value : resample) value = values[random.below(std::ssize(values))];
    result = statistic(resample);
  }
  std::ranges::sort(results);
  return {results[kResamples / 40], results[kResamples - 1 - kResamples / 40]};
}

}  // namespace keel
