#include <keel/envs/robot/step_watch.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace keel {

StepWatch::StepWatch(const RobotOptions& options)
    : options_(options),
      is_needed_(options.revision != Revision::kFirst &&
                 options.costs.size() + options.terminations.size() > 0),
      peaks_(options.costs.size()),
      last_(peaks_) {
  if (!is_needed_) return;
  std::vector<Slot> watched;
  watched.reserve(options.costs.size() + options.terminations.size());
  for (const Term& cost : options.costs) watched.push_back(cost.quantity.slot);
  for (const Termination& rule : options.terminations) watched.push_back(rule.quantity.slot);
  formulas_ = options.signals.program.part_for(watched, /*over_time=*/false);
  for (const auto& entry : options.signals.readings) {
    if (!formulas_.needs(entry.second)) continue;
    const mjtStage stage = entry.first.stage(*options.model);
    (stage == mjSTAGE_ACC ? forces_ : states_).push_back(&entry);
    reads_bodies_ |= stage == mjSTAGE_VEL;
  }
}

void StepWatch::begin() {
  stayed_healthy_ = true;
  std::ranges::fill(peaks_, -kInfinity);
}

void StepWatch::settle(const Program::Memory& memory) {
  for (size_t i = 0; i < last_.size(); ++i) last_[i] = options_.costs[i].measure(memory);
}

void StepWatch::visit(const State& state) {
  if (is_needed_ && std::ranges::count(options_.costs, Term::Form::kRate, &Term::form) > 0)
    state.add("last_costs", last_);
}

void StepWatch::read(const Readings& readings, const mjModel& model, const mjData& data,
                     Program::Memory& memory) const {
  const Signals& signals = options_.signals;
  for (const auto* const entry : readings) {
    entry->first.read(model, data, signals.action.in(memory), signals.target.in(memory),
                      entry->second.in(memory));
  }
}

void StepWatch::read_forces(const mjModel& model, const mjData& data,
                            Program::Memory& memory) const {
  read(forces_, model, data, memory);
}

const Quantity* StepWatch::end_step(const mjModel& model, const mjData& data,
                                    Program::Memory& memory) {
  read(states_, model, data, memory);
  double& healthy = memory[options_.signals.healthy.offset];
  healthy = stayed_healthy_ ? 1 : 0;
  formulas_.run(memory);
  for (const Termination& rule : options_.terminations) {
    for (const double value : rule.quantity.slot.in(memory)) {
      if (std::isnan(value)) return &rule.quantity;
      stayed_healthy_ &= rule.is_healthy(value);
    }
  }
  if (!stayed_healthy_ && std::exchange(healthy, 0) != 0) formulas_.run(memory);
  for (size_t i = 0; i < peaks_.size(); ++i) {
    const Term& cost = options_.costs[i];
    double value = cost.measure(memory);
    if (cost.form == Term::Form::kRate)
      value = (value - std::exchange(last_[i], cost.measure(memory))) / model.opt.timestep;
    if (std::isnan(cost.weight * value)) return &cost.quantity;
    peaks_[i] = std::max(peaks_[i], cost.weight * value);
  }
  return nullptr;
}

}  // namespace keel
