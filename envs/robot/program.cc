#include <keel/envs/robot/program.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <ranges>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {
namespace {

// These pass a NaN on, so that it is reported and not hidden.
double lesser(double a, double b) { return std::isnan(b) || b < a ? b : a; }
double greater(double a, double b) { return std::isnan(b) || b > a ? b : a; }

}  // namespace

Program::Program() : started_(allocate(1)) {}

Slot Program::allocate(size_t size) {
  if (memory_.size() + size > kMostNumbers) {
    throw InputError(concat("the task's formulas hold more numbers than the limit of ",
                            with_commas(kMostNumbers)));
  }
  memory_.resize(memory_.size() + size);
  return {memory_.size() - size, size};
}

Slot Program::constant(double value) {
  const Slot slot = allocate(1);
  memory_[slot.offset] = value;
  return slot;
}

Slot Program::apply(Operation operation, Slot a, Slot b, Slot c) {
  Slot out = allocate(operation >= Operation::kSum ? 1 : std::max({a.size, b.size, c.size}));
  out.reads_health = a.reads_health || b.reads_health || c.reads_health;
  instructions_.push_back({operation, out, a, b, c});
  return out;
}

Slot Program::concatenate(const std::vector<Slot>& parts) {
  Slot all = allocate(0);
  for (const Slot& part : parts) {
    all.size += apply(Operation::kCopy, part).size;
    all.reads_health |= part.reads_health;
  }
  return all;
}

Slot Program::previous(Slot value) {
  const Slot kept = allocate(value.size);
  carried_.push_back({Operation::kCopy, kept, value, {}, {}});
  return apply(Operation::kWhere, started_, kept, value);
}

Slot Program::steps_since(Slot condition) {
  const Slot kept = allocate(condition.size);
  const Slot zero = constant(0);
  const Slot going_on =
      apply(Operation::kWhere, started_, apply(Operation::kAdd, kept, constant(1)), zero);
  const Slot steps = apply(Operation::kWhere, condition, zero, going_on);
  carried_.push_back({Operation::kCopy, kept, steps, {}, {}});
  return steps;
}

std::vector<Slot> Program::remembered() const {
  std::vector<Slot> slots(carried_.size());
  std::ranges::transform(carried_, slots.begin(), &Instruction::out);
  if (!slots.empty()) slots.push_back(started_);
  return slots;
}

bool Program::Part::needs(Slot slot) const {
  const auto first = used.begin() + static_cast<int64_t>(slot.offset);
  return std::count(first, first + static_cast<int64_t>(slot.size), true) > 0;
}

void Program::Part::run(Memory& memory) const {
  for (const Instruction& instruction : instructions) execute(instruction, memory.data());
}

Program::Part Program::part_for(const std::vector<Slot>& values, bool over_time) const {
  Part part{{}, {}, std::vector<bool>(memory_.size())};
  const auto use = [&](Slot slot) {
    std::fill_n(part.used.begin() + static_cast<int64_t>(slot.offset), slot.size, true);
  };
  const auto needed = [&](const std::vector<Instruction>& all) {
    std::vector<Instruction> some;
    for (const Instruction& step : std::views::reverse(all)) {
      if (!part.needs(step.out)) continue;
      for (const Slot slot : {step.out, step.a, step.b, step.c}) use(slot);
      some.push_back(step);
    }
    std::ranges::reverse(some);
    return some;
  };
  std::ranges::for_each(values, use);
  for (std::vector<bool> before; before != part.used;) {
    before = part.used;
    part.instructions = needed(instructions_);
    if (over_time) part.carried = needed(carried_);
  }
  return part;
}

void Program::run(Memory& memory) const {
  for (const Instruction& instruction : instructions_) execute(instruction, memory.data());
}

void Program::remember(Memory& memory) const {
  for (const Instruction& copy : carried_) execute(copy, memory.data());
  memory[started_.offset] = 1;
}

void Program::execute(const Instruction& instruction, double* memory) {
  const auto& [operation, out, a, b, c] = instruction;
  const auto at = [memory](const Slot& slot, size_t i) {
    return memory[slot.offset + (slot.size > 1 ? i : 0)];
  };
  const auto each = [&](auto function, const auto&... slots) {
    for (size_t i = 0; i < instruction.out.size; ++i)
      memory[instruction.out.offset + i] = function(at(slots, i)...);
  };
  const auto compare = [&](auto holds) {
    each([&](double x, double y) { return std::isunordered(x, y) ? NAN
                                          : holds(x, y)          ? 1.0
                                                                 : 0.0; },
         instruction.a, instruction.b);
  };
  const auto reduce = [&](auto combine) {
    const double* const first = memory + instruction.a.offset;
    memory[instruction.out.offset] =
        std::accumulate(first + 1, first + instruction.a.size, *first, combine);
  };
  // clang-format off
  switch (operation) {
    case Operation::kCopy: return each(std::identity(), a);
    case Operation::kNegate: return each(std::negate(), a);
    case Operation::kAbs: return each([](double x) { return std::abs(x); }, a);
    case Operation::kExp: return each([](double x) { return std::exp(x); }, a);
    case Operation::kSqrt: return each([](double x) { return std::sqrt(x); }, a);
    case Operation::kSin: return each([](double x) { return std::sin(x); }, a);
    case Operation::kCos: return each([](double x) { return std::cos(x); }, a);
    case Operation::kTanh: return each([](double x) { return std::tanh(x); }, a);
    case Operation::kFloor: return each([](double x) { return std::floor(x); }, a);
    case Operation::kAdd: return each(std::plus(), a, b);
    case Operation::kSubtract: return each(std::minus(), a, b);
    case Operation::kMultiply: return each(std::multiplies(), a, b);
    case Operation::kDivide: return each(std::divides(), a, b);
    case Operation::kPower:
      return each([](double x, double y) { return y == 2 ? x * x : std::pow(x, y); }, a, b);
    case Operation::kAtan2: return each([](double y, double x) { return std::atan2(y, x); }, a, b);
    case Operation::kLesser: return each(lesser, a, b);
    case Operation::kGreater: return each(greater, a, b);
    case Operation::kBelow: return compare(std::less());
    case Operation::kAtMost: return compare(std::less_equal());
    case Operation::kAbove: return compare(std::greater());
    case Operation::kAtLeast: return compare(std::greater_equal());
    case Operation::kEqual: return compare(std::equal_to());
    case Operation::kUnequal: return compare(std::not_equal_to());
    case Operation::kWhere:
      return each([](double x, double y, double z) { return std::isnan(x) ? x : x != 0 ? y : z; },
                  a, b, c);
    case Operation::kSum: return reduce(std::plus());
    case Operation::kMin: return reduce(lesser);
    case Operation::kMax: return reduce(greater);
  }
  // clang-format on
}

}  // namespace keel
