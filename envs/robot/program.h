#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace keel {

/// Where a vector lives in a Program's memory.
struct Slot {
  size_t offset = 0;
  size_t size = 0;
  bool reads_health = false;  ///< Whether it depends on the reading `healthy`.

  [[nodiscard]] Slot part(size_t first, size_t count) const {
    return {offset + first, count, reads_health};
  }
  template <typename Memory>
  [[nodiscard]] auto in(Memory& memory) const {
    return std::span(memory).subspan(offset, size);
  }
};

/// A robot's formulas, compiled to instructions over one array of numbers. Environments share the
/// program, and each has its own copy of the memory. Running it allocates nothing.
class Program {
 public:
  enum class Operation : uint8_t {
    // On each number, with a scalar broadcast:
    kCopy,
    kNegate,
    kAbs,
    kExp,
    kSqrt,
    kSin,
    kCos,
    kTanh,
    kFloor,
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kPower,
    kAtan2,
    kLesser,
    kGreater,
    kBelow,
    kAtMost,
    kAbove,
    kAtLeast,
    kEqual,
    kUnequal,
    kWhere,
    // From a vector to one number:
    kSum,
    kMin,
    kMax,
  };
  using Memory = std::vector<double>;
  struct Instruction {
    Operation operation;
    Slot out, a, b, c;
  };
  /// What it takes to compute some values.
  struct Part {
    [[nodiscard]] bool needs(Slot slot) const;
    void run(Memory& memory) const;

    std::vector<Instruction> instructions;
    std::vector<Instruction> carried;  ///< Those of `remember`.
    std::vector<bool> used;            ///< For each number of the memory.
  };

  static constexpr size_t kMostNumbers = 1'000'000;

  Program();

  /// Room for an input. This and the next five throw InputError past `kMostNumbers` in all.
  Slot allocate(size_t size);
  Slot constant(double value);
  /// The caller has checked that the arguments have one size, or a size of 1.
  Slot apply(Operation operation, Slot a, Slot b = {}, Slot c = {});
  Slot concatenate(const std::vector<Slot>& parts);
  /// What `value` was at the last `remember`. Before the first, it is `value` itself.
  Slot previous(Slot value);
  /// For each number, the calls of `remember` since it was last nonzero, or in all.
  Slot steps_since(Slot condition);

  /// What each episode starts from.
  [[nodiscard]] const Memory& initial_memory() const { return memory_; }
  /// All that `remember` writes. It is empty if no formula looks back.
  [[nodiscard]] std::vector<Slot> remembered() const;

  /// It is 1 once `remember` has been called.
  [[nodiscard]] Slot started() const { return started_; }
  /// `over_time` includes what their `previous` values will be computed from.
  [[nodiscard]] Part part_for(const std::vector<Slot>& values, bool over_time) const;

  /// Computes every formula from the inputs. It may be repeated within a step.
  void run(Memory& memory) const;
  /// Ends a step.
  void remember(Memory& memory) const;

 private:
  static void execute(const Instruction& instruction, double* memory);

  Memory memory_;
  Slot started_;
  std::vector<Instruction> instructions_;
  std::vector<Instruction> carried_;  // Copies from this step to the next.
};

}  // namespace keel
