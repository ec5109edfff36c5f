#include <keel/samplers/evaluator.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>

namespace keel {
namespace {

// The numbers kept of each episode. Its channels' sums follow these, and then for each cost, the
// steps in which it is above 0 and its peak.
enum Outcome : uint8_t { kReturn, kLength, kDiverged, kUnfinished, kFirstSum };

void play(EnvironmentRunner& runner, const Actor& actor, const Normalizer& normalizer,
          const Evaluator::Request& request, int64_t cap, const std::atomic<bool>& failed,
          std::span<double> outcome) {
  std::vector<float> observation(runner.spaces().observation.size());
  std::vector<float> action(runner.spaces().action.size());
  std::vector<float> memory(actor.memory_size);
  const size_t costs = runner.spaces().channels.costs.size();
  const std::span extremes = outcome.last(2 * costs);
  const auto is_sound = [&] {
    return std::isfinite(runner.episode().total_reward()) &&
           std::ranges::all_of(runner.episode().observation(),
                               [](double value) { return std::isfinite(value); });
  };
  while (!failed && is_sound() && (!request.watch || request.watch(runner.environment()))) {
    normalizer.apply(runner.episode().observation(), observation);
    if (request.recording != nullptr) request.recording->before_step(runner);
    Step step = runner.step(actor, observation, request.stochastic ? &runner.random() : nullptr,
                            action, memory);
    for (size_t i = 0; i < costs; ++i) {
      const double cost = runner.episode().channels()[i];
      extremes[2 * i] += cost > 0 || step.diverged ? 1 : 0;
      if (cost > extremes[2 * i + 1] || runner.episode().length() == 1) extremes[2 * i + 1] = cost;
    }
    outcome[kDiverged] = step.diverged ? 1 : 0;
    outcome[kUnfinished] =
        !step.terminated && !step.truncated && runner.episode().length() >= cap ? 1 : 0;
    step.truncated |= outcome[kUnfinished] > 0;
    if (request.recording != nullptr) request.recording->after_step(runner, step);
    if (step.terminated || step.truncated) break;
  }
  outcome[kReturn] = is_sound() ? runner.episode().total_reward() : kMissing;
  outcome[kLength] = static_cast<double>(runner.episode().length());
  std::ranges::copy(runner.episode().channel_sums(), outcome.begin() + kFirstSum);
}

// Sums up episodes' outcomes, in the order in which they are added.
class Summary {
 public:
  explicit Summary(const Channels& channels)
      : costs_(channels.costs), columns_(channels.columns()), totals_(width()) {}

  [[nodiscard]] int64_t width() const {
    return kFirstSum + std::ssize(columns_) + 2 * std::ssize(costs_);
  }

  void add(std::span<const double> outcome) {  // Welford's update
    const auto seen = static_cast<double>(++result_.episodes);
    const double deviation = outcome[kReturn] - result_.return_mean;
    result_.return_mean += deviation / seen;
    squared_deviations_ += deviation * (outcome[kReturn] - result_.return_mean);
    result_.length_mean += (outcome[kLength] - result_.length_mean) / seen;
    const int64_t first = kFirstSum + std::ssize(columns_);
    for (int64_t i = 0; i < width(); ++i) {
      const bool is_peak = i > first && (i - first) % 2 == 1 && seen > 1;
      totals_[i] = is_peak ? std::max(totals_[i], outcome[i]) : totals_[i] + outcome[i];
    }
  }

  [[nodiscard]] Evaluation result() const {
    Evaluation result = result_;
    const auto episodes = static_cast<double>(result.episodes);
    result.return_std = std::sqrt(squared_deviations_ / episodes);
    result.divergences = std::llround(totals_[kDiverged]);
    result.unfinished = std::llround(totals_[kUnfinished]);
    auto total = totals_.begin() + kFirstSum;
    for (const std::string& column : columns_) result.channels.set(column, *total++ / episodes);
    for (const std::string& cost : costs_) {
      result.channels.set("cost_share/" + cost, *total++ / totals_[kLength]);
      result.channels.set("cost_peak/" + cost, *total++);
    }
    return result;
  }

 private:
  std::vector<std::string> costs_;
  std::vector<std::string> columns_;
  std::vector<double> totals_;
  Evaluation result_;
  double squared_deviations_ = 0;
};

}  // namespace

std::string Evaluation::describe_cost(const std::string& name) const {
  return concat(format_fixed(channels["cost/" + name], 1), " an episode, in ",
                format_fixed(100 * channels["cost_share/" + name], 2),
                "% of steps, with a peak of ", format_fixed(channels["cost_peak/" + name], 3));
}

Evaluator::Evaluator(const Task& task, uint64_t seed, ThreadPool& pool, Collectives& ranks)
    : task_(task), seed_(seed), pool_(pool), ranks_(ranks) {}

void Evaluator::prepare() {
  const int count = task_.make ? pool_.threads() : 1;  // A VectorEnvironment stays on this thread.
  while (std::ssize(workers_) < count) workers_.emplace_back(task_, Random(seed_, "idle"));
}

// Episodes run in rounds, and each round is summed in episode order, so neither memory nor the
// result's last bits depend on how many there are or on who played them.
Evaluation Evaluator::run(const Actor& actor, const Normalizer& normalizer, const Request& request,
                          double training_length) {
  prepare();
  constexpr int64_t kRound = 256;
  Summary summary(workers_.front().spaces().channels);
  const int64_t width = summary.width();
  const int64_t cap = task_.max_episode_steps < kNoTimeLimit
                          ? task_.max_episode_steps
                          : std::max<int64_t>(kShortestCap, std::llround(2 * training_length));
  for (int64_t first = 0; first < request.episodes; first += kRound) {
    const int64_t count = std::min(kRound, request.episodes - first);
    std::vector<double> outcomes(width * count);
    std::atomic<int64_t> next = ranks_.rank();
    std::atomic<bool> failed = false;
    pool_.for_each(request.watch || request.recording != nullptr ? 1 : std::ssize(workers_),
                   [&](int64_t worker) {
                     EnvironmentRunner& runner = workers_[worker];
                     try {
                       for (int64_t i = 0;
                            (i = next.fetch_add(ranks_.size())) < count && !failed;) {
                         runner.restart(Random(seed_, request.purpose, first + i));
                         play(runner, actor, normalizer, request, cap, failed,
                              std::span(outcomes).subspan(width * i, width));
                       }
                     } catch (...) {
                       failed = true;
                       throw;
                     }
                   });
    ranks_.sum(outcomes);
    for (int64_t i = 0; i < count; ++i) summary.add(std::span(outcomes).subspan(width * i, width));
  }
  Evaluation result = summary.result();
  if (!std::isfinite(result.return_mean) && !request.lenient)
    throw Error(
        concat(task_.name, ": a reward or an observation in the evaluation is NaN or infinite"));
  if (result.unfinished > 0 && ranks_.rank() == 0 && !std::exchange(has_warned_, true)) {
    warn(concat(task_.name, " has no time limit, so the evaluation stopped ", result.unfinished,
                " of ", counted(result.episodes, "episode"), " after ", with_commas(cap),
                " steps; env.max_episode_steps sets a limit"));
  }
  return result;
}

}  // namespace keel
