#include <keel/simulators/step_ledger.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace keel {

void StepLedger::Slot::begin_episode() {
  length = 0;
  total_reward = 0;
  std::ranges::fill(channel_sums, 0);
  is_whole = true;
}

StepLedger::StepLedger(const Channels& channels, HostBatch& batch, RunStatistics& statistics,
                       bool resets_in_next_step)
    : batch_(batch),
      statistics_(statistics),
      resets_in_next_step_(resets_in_next_step),
      channels_(channels.columns().size()),
      uses_(batch.rows),
      episodes_(channels, 1) {}

void StepLedger::start(std::span<const float> ages, std::span<const float> is_sound) {
  slots_.clear();
  for (size_t i = 0; i < ages.size(); ++i) {
    slots_.push_back({.length = std::llround(ages[i]),
                      .channel_sums = std::vector<double>(channels_),
                      .is_whole = ages[i] == 0,
                      .is_sound = is_sound[i] > 0});
  }
}

StepLedger::Plan StepLedger::write(std::span<const float> figures, Random random,
                                   Normalizer::Tally& returns) {
  episodes_.begin_batch();
  const size_t width = figures.size() / batch_.rows;
  const int64_t steps = batch_.rows_per_environment;
  for (int64_t i = 0; i < std::ssize(slots_); ++i) {
    for (int64_t step = 0; step < steps; ++step)
      write_row(slots_[i], i * steps + step,
                figures.subspan((step * slots_.size() + i) * width, width));
    Ending& last = batch_.endings[(i + 1) * steps - 1];
    if (last == Ending::kNone) last = Ending::kCut;
  }
  if (std::ranges::count(uses_, Use::kSuspect) > 0) {
    confine_suspects(batch_.rewards);
    for (const std::span cost : batch_.costs) confine_suspects(cost);
  }
  count_returns(returns);
  return fill_idle_rows(random);
}

void StepLedger::write_row(Slot& slot, int64_t row, std::span<const float> figures) {
  const auto is_sound = [](float value) { return std::abs(value) < kLargest; };
  const std::span channels = figures.subspan(kFirstChannel, channels_);
  const bool ended = figures[kTerminated] != 0 || figures[kTruncated] != 0;
  const bool next_is_sound = figures[figures.size() - 2] > 0;
  const bool is_reset = std::exchange(slot.awaits_reset, ended && resets_in_next_step_);
  const bool started_soundly = std::exchange(slot.is_sound, next_is_sound);
  const bool failed =
      !is_reset && !(started_soundly && is_sound(figures[kReward]) &&
                     std::ranges::all_of(channels.first(batch_.costs.size()), is_sound) &&
                     (ended ? figures.back() > 0 : next_is_sound));
  // A fault is counted once, however many steps it lasts.
  const bool was_failing = std::exchange(slot.has_failed, failed && !ended);
  if (failed && !was_failing) episodes_.add_divergence(0);
  if (failed) slot.is_whole = false;
  // An environment that fails again at once is broken, and says nothing of the policy.
  const bool is_broken = failed && (slot.probation > 0 || !started_soundly);
  if (!is_reset)
    slot.probation = failed                   ? kLeadUp
                     : ended && slot.is_whole ? 0
                                              : std::max<int64_t>(0, slot.probation - 1);

  uses_[row] = is_reset || (was_failing && ended) ? Use::kIdle : Use::kTrusted;
  batch_.times[row] = static_cast<float>(std::min(slot.length, batch_.time_limit - 1));
  batch_.rewards[row] = failed ? 0 : figures[kReward];
  for (size_t i = 0; i < batch_.costs.size(); ++i) batch_.costs[i][row] = failed ? 0 : channels[i];
  batch_.endings[row] = failed                      ? Ending::kDiverged
                        : figures[kTerminated] != 0 ? Ending::kTerminated
                        : ended                     ? Ending::kTimeLimit
                                                    : Ending::kNone;
  if (failed) mark_with_lead_up(row, is_broken ? Use::kIdle : Use::kSuspect);
  if (is_reset) return;

  ++slot.length;
  slot.total_reward += figures[kReward];
  for (size_t i = 0; i < channels_; ++i)
    slot.channel_sums[i] += std::isfinite(channels[i]) ? channels[i] : 0;
  if (ended && slot.is_whole) episodes_.add(0, slot.total_reward, slot.length, slot.channel_sums);
  if (ended) slot.begin_episode();
}

void StepLedger::mark_with_lead_up(int64_t row, Use use) {
  const int64_t first = std::max(row - kLeadUp, row - row % batch_.rows_per_environment);
  for (uses_[row] = use;
       row > first && batch_.endings[row - 1] == Ending::kNone && uses_[row - 1] != Use::kIdle;)
    uses_[--row] = use;
}

void StepLedger::confine_suspects(std::span<float> column) const {
  float lowest = 0;
  float highest = 0;
  for (int64_t row = 0; row < batch_.rows; ++row) {
    if (uses_[row] != Use::kTrusted) continue;
    lowest = std::min(lowest, column[row]);
    highest = std::max(highest, column[row]);
  }
  for (float& value : column) value = std::clamp(value, lowest, highest);
}

void StepLedger::count_returns(Normalizer::Tally& returns) {
  int64_t row = 0;
  for (Slot& slot : slots_) {
    for (int64_t step = 0; step < batch_.rows_per_environment; ++step, ++row) {
      if (uses_[row] == Use::kIdle) continue;
      slot.discounted_return = statistics_.discount * slot.discounted_return + batch_.rewards[row];
      statistics_.returns.count(batch_.rewards[row], slot.discounted_return, returns);
      if (batch_.endings[row] != Ending::kNone && batch_.endings[row] != Ending::kCut)
        slot.discounted_return = 0;
    }
  }
}

StepLedger::Plan StepLedger::fill_idle_rows(Random& random) {
  Plan plan;
  if (std::ranges::count(uses_, Use::kTrusted) < batch_.rows) {
    for (int64_t row = 0; row < batch_.rows; ++row) {
      if (uses_[row] == Use::kTrusted) plan.trusted.push_back(row);
    }
    plan.is_sound = !plan.trusted.empty();
  }
  const int64_t steps = batch_.rows_per_environment;
  batch_.originals.resize(batch_.rows);
  std::iota(batch_.originals.begin(), batch_.originals.end(), 0);
  for (int64_t i = 0, row = 0; i < std::ssize(slots_); ++i) {
    for (int64_t step = 0; step < steps; ++step, ++row) {
      plan.rows.push_back(step * std::ssize(slots_) + i);
      if (uses_[row] == Use::kIdle && plan.is_sound) {
        const int64_t source = plan.trusted[random.below(std::ssize(plan.trusted))];
        plan.rows.back() = source % steps * std::ssize(slots_) + source / steps;
        batch_.originals[row] = source;
        batch_.times[row] = batch_.times[source];
        batch_.rewards[row] = batch_.rewards[source];
        for (const std::span cost : batch_.costs) cost[row] = cost[source];
        batch_.endings[row] = std::max(batch_.endings[source], Ending::kCut);
      }
    }
  }
  return plan;
}

}  // namespace keel
