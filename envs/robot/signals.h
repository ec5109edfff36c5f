#pragma once

#include <optional>
#include <set>

#include <keel/envs/robot/formula.h>
#include <keel/envs/robot/reading.h>

namespace keel {

/// A reading or a formula, with its place in the program's memory.
struct Quantity {
  Slot slot;
  std::optional<Reading> reading{};
  std::string formula{};
  std::string name{};   ///< Empty if the user gave none.
  std::string label{};  ///< For messages, as in "task.yaml:12: the reward track".
};

/// Everything that a robot's task computes from its simulation.
class Signals {
 public:
  Signals() = default;
  /// `start` is the `qpos` that episodes start from.
  Signals(Model model, std::vector<double> start, double step_seconds, Revision revision);

  /// Compiles an entry with a `read` or a `value`, and perhaps a `name`. `role` is for messages.
  Quantity read_entry(OptionReader& entry, const std::string& role);
  /// Compiles the entry `name` of the map `signals`, which later formulas may use.
  void read_signal(OptionReader& signals, const std::string& name);
  /// Makes room for numbers that the caller fills in, and that later formulas know by `name`.
  Slot add_input(const OptionReader& section, const std::string& name, size_t size);

  /// Whether any formula so far has that name in it.
  [[nodiscard]] bool is_used(const std::string& name) const { return words_.contains(name); }

  /// Takes every reading. `healthy` becomes 1.
  void read(const mjModel& model, const mjData& data, Program::Memory& memory) const;
  /// Whether every reading is finite. If so, anything else that is not is a formula's fault.
  [[nodiscard]] bool readings_are_finite(const Program::Memory& memory) const;
  /// Throws InputError, which names `term` and the signal where the trouble began.
  [[noreturn]] void blame(const Quantity& term, double value, const Program::Memory& memory) const;

  Program program;
  Slot action, target, time, progress, healthy;
  std::vector<std::pair<Reading, Slot>> readings;
  /// The entries of `signals`, in order.
  std::vector<Quantity> named;
  /// How much of the forward pass the readings need.
  mjtStage stage = mjSTAGE_NONE;

 private:
  Quantity read_quantity(OptionReader& entry);
  Quantity read_formula(OptionReader& reader, const std::string& key);
  void define(const OptionReader& section, const std::string& name, Slot slot);

  Model model_;
  std::vector<double> start_;
  Names names_;
  std::set<std::string> words_;
  Revision revision_ = Revision::kCurrent;
};

}  // namespace keel
