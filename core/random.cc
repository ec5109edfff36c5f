#include <keel/core/random.h>

#include <bit>
#include <cmath>

namespace keel {
namespace {

// One step of SplitMix64 (Steele, Lea and Flood, 2014).
uint64_t mix(uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

}  // namespace

Random::Random(uint64_t seed, std::string_view purpose, uint64_t index) {
  uint64_t hash = mix(seed);
  for (const unsigned char letter : purpose) hash = mix(hash ^ letter);
  hash = mix(hash) ^ index;
  for (uint64_t& word : words_) word = hash = mix(hash);
}

uint64_t Random::bits() {
  auto& [a, b, c, d] = words_;
  const uint64_t result = std::rotl(a + d, 23) + a;
  const uint64_t shifted = b << 17;
  c ^= a;
  d ^= b;
  b ^= c;
  a ^= d;
  c ^= shifted;
  d = std::rotl(d, 45);
  return result;
}

double Random::uniform(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
}

// Marsaglia's polar method. Its second value is dropped, so that the words are the whole state.
double Random::normal() {
  while (true) {
    const double x = uniform(-1, 1);
    const double y = uniform(-1, 1);
    const double square = x * x + y * y;
    if (square > 0 && square < 1) return x * std::sqrt(-2 * std::log(square) / square);
  }
}

int64_t Random::below(int64_t count) {
  return static_cast<int64_t>(uniform() * static_cast<double>(count));
}

}  // namespace keel
