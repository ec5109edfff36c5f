#include <keel/algos/episode_cost.h>

#include <array>
#include <cmath>
#include <utility>

#include <keel/core/errors.h>

namespace keel {

void EpisodeCost::add(const HostBatch& batch, std::span<const float> column, Collectives& ranks) {
  std::array<double, 3> sums{};
  auto& [sum, magnitudes, costly_steps] = sums;
  for (const double cost : column) {
    sum += cost;
    magnitudes += std::abs(cost);
    costly_steps += cost != 0 ? 1 : 0;
  }
  ranks.sum(sums);
  if (!std::isfinite(magnitudes)) throw RefusedBatch("a cost is too large for float32");
  total_ += sum;
  magnitudes_ += magnitudes;
  costly_steps_ += costly_steps;
  add_lengths(batch, ranks);

  // A batch may hold only the start or the end of its episodes, so the mean spans an episode.
  const double kept = std::max(0.0, 1 - static_cast<double>(batch.rows_per_environment) / length());
  batches_ = kept * batches_ + 1;
  per_step_ += (sum / static_cast<double>(batch.rows * ranks.size()) - per_step_) / batches_;
}

void EpisodeCost::add_lengths(const HostBatch& batch, Collectives& ranks) {
  std::array<double, 4> sums{};
  auto& [ended, lengths, without_ending, ages] = sums;
  for (int64_t first = 0; first < batch.rows; first += batch.rows_per_environment) {
    const double ended_before = ended;
    double age = 0;
    for (int64_t row = first; row < first + batch.rows_per_environment; ++row) {
      age = batch.times[row] + 1;
      if (batch.endings[row] == Ending::kNone || batch.endings[row] == Ending::kCut) continue;
      const double length = std::exchange(age, 0);
      // One faulty environment's many short episodes would make every limit look kept.
      if (batch.endings[row] == Ending::kDiverged) continue;
      ended += 1;
      lengths += length;
    }
    without_ending += ended == ended_before ? 1 : 0;
    ages += age;
  }
  ranks.sum(sums);
  age_ = ages * static_cast<double>(batch.rows_per_environment) /
         static_cast<double>(batch.rows * ranks.size());

  // An environment in which no episode ended stands for the last estimate. The first estimate is
  // the time limit, unless that is so long that it stands for none.
  constexpr int64_t kNoLimit = 1'000'000'000;
  if (length_ == 0 && batch.time_limit < kNoLimit) length_ = static_cast<double>(batch.time_limit);
  if (length_ == 0) without_ending = 0;
  if (ended > 0) length_ = (lengths + without_ending * length_) / (ended + without_ending);
}

void EpisodeCost::visit(const State& state) {
  state.add("length", length_);
  state.add("per_step", per_step_);
  state.add("batches", batches_);
  state.add("total", total_);
  state.add("magnitudes", magnitudes_);
  state.add("costly_steps", costly_steps_);
}

}  // namespace keel
