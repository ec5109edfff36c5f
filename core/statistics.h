#pragma once

#include <functional>
#include <vector>

// Summaries of scores over seeds, after Agarwal et al. (2021).
namespace keel {

double mean(const std::vector<double>& values);
/// The mean after the lowest and highest quarters, rounded down, are left out.
double interquartile_mean(const std::vector<double>& values);

/// A 95% percentile interval from 10,000 resamples. The same values give the same interval.
std::pair<double, double> bootstrap_interval(
    const std::vector<double>& values,
    const std::function<double(const std::vector<double>&)>& statistic);

}  // namespace keel
