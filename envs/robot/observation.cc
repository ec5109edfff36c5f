#include <keel/envs/robot/observation.h>

#include <algorithm>
#include <cmath>

namespace keel {

Observation::Observation(OptionReader& reader, Signals& signals)
    : quantity(signals.read_entry(reader, "observation")) {
  reader.add("clip", clip, "The values are clipped to this");
  if (reader.has("noise"))
    reader.add("noise", noise, "Uniform noise within plus or minus this", between(0, 1e100));
  if (reader.has("history"))
    reader.add("history", history, "How many steps' values, newest first",
               between(1, kLongestHistory));
  if (std::string only; reader.has("only")) {
    reader.add("only", only, "Who sees it", {"critic", "policy"});
    audience = only == "critic" ? Audience::kCritic : Audience::kPolicy;
  }
  if (audience == Audience::kCritic && noise > 0) reader.warn("noise", "the critic sees no noise");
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
  }
}

void ObservationVector::update(const Program::Memory& memory, bool first, Random& random) {
  // The normaliser takes any variation for a signal, whatever its units. This much is rounding.
  constexpr double kRoundingError = 1e-13;
  auto out = values_.begin();
  for (const Observation* entry : entries_) {
    const Values now = entry->quantity.slot.in(memory);
    const auto end = out + std::ssize(now) * entry->history;
    std::shift_right(out, end, std::ssize(now));
    for (double value : now) {
      if (is_policys_ && entry->noise > 0) value += random.uniform(-entry->noise, entry->noise);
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
}

}  // namespace keel
