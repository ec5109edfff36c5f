#include <keel/envs/robot/terms.h>

#include <algorithm>
#include <cmath>

#include <keel/core/text.h>

namespace keel {

Term::Term(OptionReader& reader, Signals& signals, const std::string& role,
           const std::vector<Term>& earlier)
    : quantity(signals.read_entry(reader, role)) {
  const auto is_namesake = [&](const Term& other) { return other.quantity.name == quantity.name; };
  if (quantity.name.empty() && role != "reward") reader.refuse("name", "give one, for the logs");
  if (!quantity.name.empty() && std::ranges::any_of(earlier, is_namesake))
    reader.refuse("name", concat("another ", role, " has that name"));
  if (role == "info" && quantity.name.starts_with("reward/"))
    reader.refuse("name", "names that start so are for rewards");
  reader.add("as", form, "How the values become one number", {"sum", "rate", "square", "distance"});
  if (quantity.reading && quantity.reading->source == Reading::Source::kAction &&
      form == Form::kRate) {
    reader.warn("as",
                "that is the signed change in the actions' sum, which cancels over an episode. To "
                "penalise jerky actions, use value: sum((action - previous(action))^2)");
  }
  reader.add("weight", weight, "Negative for a penalty");
  reader.add("target", target, "Subtracted from the values first");
  if (target.size() > 1 && target.size() != quantity.slot.size)
    reader.refuse("target", concat("give one number, or ", quantity.slot.size));
  target.resize(quantity.slot.size, target.empty() ? 0 : target.front());
}

double Term::measure(const Program::Memory& memory) const {
  double sum = 0;
  for (size_t i = 0; i < target.size(); ++i) {
    const double value = memory[quantity.slot.offset + i] - target[i];
    sum += form >= Form::kSquare ? value * value : value;
  }
  return form == Form::kDistance ? std::sqrt(sum) : sum;
}

Termination::Termination(OptionReader& reader, Signals& signals)
    : quantity(signals.read_entry(reader, "termination")) {
  if (quantity.slot.reads_health)
    reader.refuse(quantity.reading ? "read" : "value",
                  "`healthy` cannot be used here, since terminations are what defines it");
  if (reader.has("range"))
    reader.add("range", range.emplace(), "The episode ends when a value leaves this");
  const bool is_condition =
      !quantity.reading || quantity.reading->source == Reading::Source::kContact;
  if (!range && !is_condition) reader.refuse("range", "give the healthy [low, high]");
}

}  // namespace keel
