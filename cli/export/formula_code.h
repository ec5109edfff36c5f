#pragma once

#include <string>

#include <keel/envs/robot/program.h>

namespace keel {

/// Writes some of a robot's formulas as C in float32, over an array `m` of the numbers that they
/// use.
class FormulaCode {
 public:
  FormulaCode(const Program& program, Program::Part part);

  /// Marks a slot that the caller's own code uses. Call it before the others.
  void keep(Slot slot);
  [[nodiscard]] size_t place_of(Slot slot) const;
  [[nodiscard]] std::vector<double> initial_memory() const;
  /// The statements of `Program::run`, and of `Program::remember`.
  [[nodiscard]] std::string run() const { return statements(part_.instructions); }
  [[nodiscard]] std::string remember() const;
  /// Declares the functions of libm that those call, if any.
  [[nodiscard]] std::string declarations() const;

 private:
  [[nodiscard]] std::string statements(const std::vector<Program::Instruction>& all) const;

  const Program& program_;
  Program::Part part_;
};

}  // namespace keel
