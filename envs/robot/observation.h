#pragma once

#include <keel/core/random.h>
#include <keel/envs/robot/signals.h>

namespace keel {

/// An entry of `observations`.
struct Observation {
  enum class Audience : uint8_t { kBoth, kPolicy, kCritic };
  static constexpr int kLongestHistory = 1000;
  static constexpr int64_t kMostNumbers = 100'000;  ///< Of all entries together.

  Observation(OptionReader& reader, Signals& signals);

  [[nodiscard]] size_t size() const { return quantity.slot.size * history; }
  [[nodiscard]] bool is_noisy() const { return noise > 0 || noise_std > 0 || bias > 0; }

  Quantity quantity;
  Interval clip;
  double noise = 0;
  double noise_std = 0;
  double bias = 0;
  int history = 1;
  Audience audience = Audience::kBoth;
};

/// What the policy or the critic of one environment sees. The critic sees no noise.
class ObservationVector {
 public:
  /// `entries` must outlive it. The critic's is empty unless an entry is for only one of the two.
  ObservationVector(const std::vector<Observation>& entries, Observation::Audience audience);

  /// Takes the entries' current values. On an episode's `first` step they fill the whole history.
  void update(const Program::Memory& memory, bool first, Random& random);
  void visit(const State& state);

  [[nodiscard]] const std::vector<const Observation*>& entries() const { return entries_; }
  [[nodiscard]] const std::vector<double>& values() const { return values_; }

 private:
  bool is_policys_;
  std::vector<const Observation*> entries_;
  std::vector<double> values_;
  std::vector<double> biases_;  // Of the entries that have one, for this episode
};

}  // namespace keel
