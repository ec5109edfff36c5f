#include <keel/experiments/diagnosis.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <keel/core/text.h>
#include <keel/samplers/reward_signal.h>

namespace keel {
namespace {

constexpr int64_t kPatience = 40;  // Epochs
constexpr double kPoorFit = 0.05;

// A Gaussian has this much for each action if its deviation is 0.01.
constexpr double kCollapsedGaussian = -3.19;
constexpr double kCollapsedChoice = 0.01;

std::string reason_for_rejection(const Metrics& epoch) {
  if (epoch["cg_non_positive"] == 1) return "the Fisher matrix's curvature is NaN or not positive";
  if (epoch["cg_iterations"] == 0) return "the gradient is zero, as it is if rewards never differ";
  return "no step length improved the objective within the KL limit";
}

}  // namespace

Diagnosis::Diagnosis(const Spaces& spaces)
    : is_discrete_(spaces.choices > 0),
      collapsed_entropy_(static_cast<double>(spaces.action.size()) *
                         (is_discrete_ ? kCollapsedChoice : kCollapsedGaussian)) {}

// An easy task is learned within the first few epochs, so only the lowest of those shows its start.
bool Diagnosis::has_stalled() const {
  constexpr double kDeviations = 4;
  if (returns_ < 2 * kWindow) return false;
  const double mean = std::reduce(last_returns_.begin(), last_returns_.end()) / kWindow;
  double squares = 0;
  for (const double score : last_returns_) squares += (score - mean) * (score - mean);
  return mean - lowest_early_return_ <= kDeviations * std::sqrt(squares / (kWindow - 1));
}

std::optional<std::string> Diagnosis::reason_for_stall(double entropy) const {
  if (!has_signal_) {
    return "no reward has ever varied, so no action looks better than another. Check the task's "
           "reward, or add one for progress towards its goal";
  }
  if (epochs_ < kPatience || !has_stalled()) return std::nullopt;
  if (entropy < collapsed_entropy_) {
    return concat("the action noise has collapsed, so the policy tries nothing new. ",
                  is_discrete_ ? "Set algo.entropy_bonus, to 0.1 for example"
                               : "Raise policy.initial_log_std",
                  ", or take smaller steps");
  }
  if (poor_fits_ < kPatience / 2) return std::nullopt;
  return "the value function explains nothing of the returns. The observations may lack what the "
         "reward depends on, or the reward may be mostly noise";
}

std::vector<std::string> Diagnosis::add(const HostBatch& batch, const Metrics& epoch, Stage stage,
                                        Collectives& ranks) {
  std::vector<std::string> reasons;
  rejections_ = epoch["rejected"] == 1 ? rejections_ + 1 : 0;
  if (rejections_ == kWindow)
    reasons.push_back(
        concat("the last ", kWindow, " updates took no step: ", reason_for_rejection(epoch)));
  if (!stage.began_untrained || has_explained_) return reasons;

  has_signal_ = has_signal_ || has_reward_signal(batch, ranks);
  poor_fits_ = epoch["explained_variance"] < kPoorFit ? poor_fits_ + 1 : 0;
  if (const double score = epoch["return_mean"]; std::isfinite(score)) {
    if (returns_ < kWindow) lowest_early_return_ = std::min(lowest_early_return_, score);
    last_returns_[returns_++ % kWindow] = score;
  }
  if (++epochs_ < (stage.is_last_epoch ? kWindow : kPatience)) return reasons;
  const auto reason = reason_for_stall(epoch["entropy"]);
  has_explained_ = reason.has_value();
  if (reason)
    reasons.push_back(concat("after ", epochs_, " epochs the run is not learning: ", *reason));
  return reasons;
}

}  // namespace keel
