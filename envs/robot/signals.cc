#include <keel/envs/robot/signals.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include <keel/core/text.h>

namespace keel {
namespace {

bool is_finite(Slot slot, const Program::Memory& memory) {
  return std::ranges::all_of(slot.in(memory), [](double value) { return std::isfinite(value); });
}

}  // namespace

Signals::Signals(Model model, std::vector<double> start, double step_seconds, Revision revision)
    : action(program.allocate(model->nu)),
      target(program.allocate(model->nu)),
      time(program.allocate(1)),
      progress(program.constant(1)),
      healthy(program.allocate(1)),
      model_(std::move(model)),
      start_(std::move(start)),
      revision_(revision) {
  healthy.reads_health = true;
  names_ = {{"action", action},
            {"time", time},
            {"progress", progress},
            {"dt", program.constant(step_seconds)},
            {"pi", program.constant(std::numbers::pi)}};
}

Quantity Signals::read_formula(OptionReader& reader, const std::string& key) {
  // YAML takes an unquoted [a, b] for a list.
  const bool is_list = reader.given(key)->kind == Setting::Kind::kList;
  std::string text = reader.given(key)->describe();
  if (std::vector<std::string> items; is_list) reader.add(key, items, "A vector");
  if (!is_list) reader.add(key, text, "A formula");
  std::string spaced = text;
  std::ranges::replace_if(spaced, [](char letter) { return !is_name(concat('_', letter)); }, ' ');
  for (const auto word : std::views::split(spaced, ' ')) words_.emplace(word.begin(), word.end());
  try {
    return {.slot = compile_formula(text, names_, program), .formula = text};
  } catch (const FormulaError& error) {
    if (is_list) reader.refuse(key, error.what());
    reader.refuse(key, error.position, error.what());
  }
}

Quantity Signals::read_quantity(OptionReader& entry) {
  const bool has_formula = entry.has("value");
  if (has_formula == entry.has("read")) {
    entry.refuse("read", "give either a `read`, such as joint_position, or a formula as `value`");
  }
  if (has_formula) return read_formula(entry, "value");
  const Reading reading(entry, *model_, start_, revision_);
  if (reading.source == Reading::Source::kHealthy) return {healthy, reading};
  stage = std::max(stage, reading.stage(*model_));
  return {readings.emplace_back(reading, program.allocate(reading.size)).second, reading};
}

Quantity Signals::read_entry(OptionReader& entry, const std::string& role) {
  std::string name;
  if (entry.has("name")) entry.add("name", name, "For logs and messages");
  Quantity quantity = read_quantity(entry);
  quantity.name = name;
  const Setting& source = *entry.given(quantity.reading ? "read" : "value");
  quantity.label =
      concat(source.where(), "the ", role, ' ', name.empty() ? source.describe() : name);
  return quantity;
}

void Signals::read_signal(OptionReader& signals, const std::string& name) {
  Quantity quantity;
  if (signals.given(name)->kind == Setting::Kind::kMap) {
    signals.section(name, [&](OptionReader& entry) { quantity = read_quantity(entry); });
  } else {
    quantity = read_formula(signals, name);
  }
  quantity.name = name;
  define(signals, name, quantity.slot);
  named.push_back(std::move(quantity));
}

Slot Signals::add_input(const OptionReader& section, const std::string& name, size_t size) {
  const Slot slot = program.allocate(size);
  define(section, name, slot);
  return slot;
}

void Signals::define(const OptionReader& section, const std::string& name, Slot slot) {
  if (!is_name(name))
    section.refuse(name, "a name has only letters, digits and _, and starts with no digit");
  // Tasks often have a signal of this name, for the way that the robot has come.
  if (name == "progress" && names_.at(name).offset == progress.offset) names_.erase(name);
  if (!names_.emplace(name, slot).second)
    section.refuse(name, "formulas already know that name; choose another");
}

void Signals::read(const mjModel& model, const mjData& data, Program::Memory& memory) const {
  for (const auto& [reading, slot] : readings)
    reading.read(model, data, action.in(memory), target.in(memory), slot.in(memory));
  memory[healthy.offset] = 1;
}

bool Signals::readings_are_finite(const Program::Memory& memory) const {
  return std::ranges::all_of(readings,
                             [&](const auto& entry) { return is_finite(entry.second, memory); });
}

void Signals::blame(const Quantity& term, double value, const Program::Memory& memory) const {
  const auto first = std::ranges::find_if(
      named, [&](const Quantity& signal) { return !is_finite(signal.slot, memory); });
  throw InputError(concat(
      term.label, " is ", std::isnan(value) ? "NaN" : "infinite", ", ",
      format_fixed(memory[time.offset], 3), " s into an episode",
      first != named.end() ? concat(". The first signal that is not finite is ", first->name) : "",
      "; look for a division by 0, a root or power of a negative number, or an overflow"));
}

}  // namespace keel
