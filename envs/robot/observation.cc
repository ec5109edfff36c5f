#include <keel/envs/robot/observation.h>

#include <algorithm>
#include <cmath>

namespace keel {

Observation::Observation(OptionReader& reader, Signals& signals)
    : quantity(signals.read_entry(reader, "observation")) {
  reader.add("clip", clip, "The values are clipped to this");
  if (reader.has("noise"))
    reader.add("noise", noise, "Uniform noise within plus or minus this", between(0, 1e100));
  if (reader.has("noise_std"))
    reader.add("noise_std", noise_std, "Gaussian noise with this standard deviation",
               between(0, 1e100));
  if (reader.has("bias"))
    reader.add("bias", bias, "An offset within plus or minus this, drawn for each episode",
               between(0, 1e100));
  if (reader.has("history"))
    reader.add("history", history, "How many steps' values, newest first",
               between(1, kLongestHistory));
  if (std::string only; reader.has("only")) {
    reader.add("only", only, "Who sees it", {"critic", "policy"});
    audience = only == "critic" ? Audience::kCritic : Audience::kPolicy;
  }
  if (audience == Audience::kCritic && is_noisy())
    reader.warn(noise > 0 ? "noise" : bias > 0 ? "bias" : "noise_std", "the critic sees no noise");
}

ObservationVector::ObservationVector(const std::vector<Observation>& entries,
                                     Observation::Audience audience)
    : is_policys_(audience == Observation::Audience::kPolicy) {
  constexpr auto kBoth = Observation::Audience::kBoth;
  if (!is_policys_ &&
      std::ranges::count(entries, kBoth, &Observation::audience) == std::ssize(entries))
    return;
  for (const Observation& entry : entries) {
    if (entry.audience != kBoth && entry.audience != audience) continue;
    entries_.push_back(&entry);
    values_.resize(values_.size() + entry.size());
    if (is_policys_ && entry.bias > 0) biases_.resize(biases_.size() + entry.quantity.slot.size);
  }
}

void ObservationVector::update(const Program::Memory& memory, bool first, Random& random) {
  // The normaliser takes any variation for a signal, whatever its units. This much is rounding.
  constexpr double kRoundingError = 1e-13;
  auto out = values_.begin();
  auto bias = biases_.begin();
  for (const Observation* entry : entries_) {
    const Values now = entry->quantity.slot.in(memory);
    const auto end = out + std::ssize(now) * entry->history;
    std::shift_right(out, end, std::ssize(now));
    for (double value : now) {
      if (is_policys_ && entry->noise > 0) value += random.uniform(-entry->noise, entry->noise);
      if (is_policys_ && entry->noise_std > 0) value += entry->noise_std * random.normal();
      if (is_policys_ && entry->bias > 0) {
        if (first) *bias = random.uniform(-entry->bias, entry->bias);
        value += *bias++;
      }
      value = std::clamp(value, entry->clip.low, entry->clip.high);
      *out++ = std::abs(value) < kRoundingError ? 0 : value;
    }
    for (; first && out != end; ++out) *out = *(out - std::ssize(now));
    out = end;
  }
}

void ObservationVector::visit(const State& state) {
  if (std::ranges::any_of(entries_, [](const Observation* entry) { return entry->history > 1; }))
    state.add("history", values_);
  if (!biases_.empty()) state.add("biases", biases_);
}

}  // namespace keel
