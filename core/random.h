#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <keel/core/state.h>

namespace keel {

/// A stream of random numbers (xoshiro256++) that is the same under every standard library.
/// Use one per thread.
class Random {
 public:
  /// The arguments are hashed, so neighbouring seeds and indices give unrelated streams.
  Random(uint64_t seed, std::string_view purpose, uint64_t index = 0);

  uint64_t bits();
  /// In [low, high).
  double uniform(double low = 0, double high = 1);
  /// Mean 0, variance 1.
  double normal();
  /// In [0, count).
  int64_t below(int64_t count);

  bool operator==(const Random&) const = default;
  /// Saves or loads the place in the stream.
  void visit(const State& state) { state.add("random", words_); }

 private:
  std::array<uint64_t, 4> words_{};
};

}  // namespace keel
