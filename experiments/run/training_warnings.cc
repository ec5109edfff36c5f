#include <keel/experiments/run/training_warnings.h>

#include <array>
#include <cmath>
#include <utility>

#include <keel/core/text.h>

namespace keel {
namespace {

constexpr std::array kCounted = {"episodes", "divergences", "rejected", "refused"};
constexpr double kRuinousKl = 1000;

double or_zero(double count) { return std::isnan(count) ? 0 : count; }

}  // namespace

TrainingWarnings::TrainingWarnings(const Table& earlier) : epochs_(std::ssize(earlier.rows)) {
  for (const char* const name : kCounted) {
    double total = 0;
    for (const double count : earlier.numbers(name, [](const std::string&) {}))
      total += or_zero(count);
    totals_.set(name, total);
  }
}

std::vector<std::string> TrainingWarnings::add(const Metrics& epoch) {
  ++epochs_;
  for (const char* const name : kCounted) totals_.set(name, totals_[name] + or_zero(epoch[name]));
  std::vector<std::string> warnings;
  const double diverged = epoch["divergences"] + or_zero(epoch["eval_divergences"]);
  if (diverged > 0 && !std::exchange(warned_of_divergence_, true)) {
    warnings.push_back(concat("the simulation diverged in ",
                              counted(std::llround(diverged), "episode"), " of epoch ",
                              epoch["epoch"], "; `keel check` may say why"));
  }
  if (epoch["kl"] > kRuinousKl && !std::exchange(warned_of_leap_, true)) {
    warnings.push_back(concat("the update of epoch ", epoch["epoch"], " has a KL divergence of ",
                              epoch["kl"],
                              ", which has probably ruined the policy; take smaller steps"));
  }
  return warnings;
}

std::vector<std::string> TrainingWarnings::summary() const {
  const auto total = [&](const char* name) { return std::llround(totals_[name]); };
  std::vector<std::string> sentences;
  if (total("divergences") > 0) {
    sentences.push_back(concat(with_commas(total("divergences")), " of ",
                               counted(total("episodes"), "training episode"), " diverged"));
  }
  // An occasional failed line search is normal.
  if (const int64_t idle = total("rejected") + total("refused");
      total("refused") > 0 || 2 * idle > epochs_) {
    sentences.push_back(
        concat(with_commas(idle), " of ", counted(epochs_, "update"), " took no step"));
  }
  return sentences;
}

}  // namespace keel
