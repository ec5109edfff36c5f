#pragma once

#include <limits>
#include <span>
#include <vector>

#include <keel/core/state.h>

namespace keel {

/// Running means and variances, in float64. Rows are tallied apart from the statistics, which
/// change only in `merge`. No result depends on the units of a value.
class Normalizer {
 public:
  /// Normalised values are clipped to plus or minus this.
  static constexpr double kClip = 10;

  /// Sums over some rows: their count, deviations from the current mean, and squared deviations,
  /// and with `spike_shrinkage` absolute deviations. Tallies add up element by element.
  using Tally = std::vector<double>;

  /// If it is not `enabled`, it only rounds to float32. `spike_shrinkage` is the exponent of a
  /// factor that scales down heavy-tailed values, as docs/algorithms.md describes.
  Normalizer(int64_t size, bool enabled, double spike_shrinkage = 0);

  /// (raw - mean) * scale, clipped.
  void apply(std::span<const double> raw, std::span<float> normalized) const;

  [[nodiscard]] Tally empty_tally() const {
    return Tally(1 + 2 * mean_.size() + absolute_deviation_.size());
  }
  void count(std::span<const double> row, Tally& tally) const;
  void merge(const Tally& tally);
  /// By how much merging that tally into `before` has lowered the normalised mean of its rows.
  [[nodiscard]] std::vector<double> drift_from(const Normalizer& before, const Tally& tally) const;
  /// Takes the statistics of `rows`, until the first `merge` replaces them.
  void calibrate(const std::vector<std::vector<double>>& rows);

  [[nodiscard]] bool has_merged() const { return count_ > 0; }
  [[nodiscard]] bool enabled() const { return enabled_; }
  [[nodiscard]] const std::vector<double>& mean() const { return mean_; }
  /// 1 / standard deviation, times any shrinkage factor, or 0 for a value that has never changed.
  [[nodiscard]] const std::vector<double>& scale() const { return scale_; }
  void visit(const State& state);

 private:
  void update_scale();

  bool enabled_;
  double spike_shrinkage_;
  double count_ = 0;
  double epsilon_ = 0;  ///< Added to every variance. Only a format 1 checkpoint sets it.
  /// A deviation under this share of the mean is none: an export's float32 inputs could not show
  /// it.
  double resolution_ = std::numeric_limits<float>::epsilon();
  std::vector<double> mean_;
  std::vector<double> variance_;
  /// The mean of |value - mean|. Empty without `spike_shrinkage`.
  std::vector<double> absolute_deviation_;
  std::vector<double> scale_;
};

}  // namespace keel
