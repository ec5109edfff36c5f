#include <keel/cli/export/formula_code.h>

#include <algorithm>
#include <map>

#include <keel/core/text.h>

namespace keel {
namespace {

using Operation = Program::Operation;

// A and B are the operands, and O is the result so far. A NaN passes on, as in Program.
const std::map<Operation, std::string_view> kExpressions = {
    {Operation::kCopy, "A"},
    {Operation::kNegate, "-A"},
    {Operation::kAbs, "A < 0.0f ? -A : A"},
    {Operation::kExp, "expf(A)"},
    {Operation::kSqrt, "sqrtf(A)"},
    {Operation::kSin, "sinf(A)"},
    {Operation::kCos, "cosf(A)"},
    {Operation::kTanh, "@_tanh(A)"},
    {Operation::kFloor, "floorf(A)"},
    {Operation::kAdd, "A + B"},
    {Operation::kSubtract, "A - B"},
    {Operation::kMultiply, "A * B"},
    {Operation::kDivide, "A / B"},
    {Operation::kPower, "powf(A, B)"},
    {Operation::kAtan2, "atan2f(A, B)"},
    {Operation::kLesser, "B != B || B < A ? B : A"},
    {Operation::kGreater, "B != B || B > A ? B : A"},
    {Operation::kBelow, "A != A || B != B ? A + B : (float)(A < B)"},
    {Operation::kAtMost, "A != A || B != B ? A + B : (float)(A <= B)"},
    {Operation::kAbove, "A != A || B != B ? A + B : (float)(A > B)"},
    {Operation::kAtLeast, "A != A || B != B ? A + B : (float)(A >= B)"},
    {Operation::kEqual, "A != A || B != B ? A + B : (float)(A == B)"},
    {Operation::kUnequal, "A != A || B != B ? A + B : (float)(A != B)"},
    {Operation::kWhere, "A != A ? A : A != 0.0f ? B : C"},
    {Operation::kSum, "i == 0 ? A : O + A"},
    {Operation::kMin, "i == 0 || A != A || A < O ? A : O"},
    {Operation::kMax, "i == 0 || A != A || A > O ? A : O"}};

}  // namespace

FormulaCode::FormulaCode(const Program& program, Program::Part part)
    : program_(program), part_(std::move(part)) {
  keep(program.started());
}

void FormulaCode::keep(Slot slot) {
  std::fill_n(part_.used.begin() + static_cast<int64_t>(slot.offset), slot.size, true);
}

size_t FormulaCode::place_of(Slot slot) const {
  const auto first = part_.used.begin();
  return std::count(first, first + static_cast<int64_t>(slot.offset), true);
}

std::vector<double> FormulaCode::initial_memory() const {
  std::vector<double> values;
  for (size_t i = 0; i < part_.used.size(); ++i) {
    if (part_.used[i]) values.push_back(program_.initial_memory()[i]);
  }
  return values;
}

std::string FormulaCode::statements(const std::vector<Program::Instruction>& all) const {
  const auto element = [&](Slot slot) {
    return concat("m[", place_of(slot), slot.size > 1 ? " + i]" : "]");
  };
  std::string text;
  for (const auto& [operation, out, a, b, c] : all) {
    // Only a constant has a value before the program has run.
    const bool squares =
        operation == Operation::kPower && b.size == 1 && program_.initial_memory()[b.offset] == 2;
    std::string value(squares ? "A * A" : kExpressions.at(operation));
    for (const auto& [letter, slot] : {std::pair{"A", a}, {"B", b}, {"C", c}, {"O", out}})
      value = replace_all(value, letter, element(slot));
    text += concat("  for (int i = 0; i < ", operation >= Operation::kSum ? a.size : out.size,
                   "; ++i) ", element(out), " = ", value, ";\n");
  }
  return text;
}

std::string FormulaCode::remember() const {
  return concat(statements(part_.carried), "  m[", place_of(program_.started()), "] = 1.0f;\n");
}

std::string FormulaCode::declarations() const {
  const std::string code = run();
  std::string text;
  for (const std::string name : {"expf", "sqrtf", "sinf", "cosf", "floorf", "powf", "atan2f"}) {
    if (code.find(name) == std::string::npos) continue;
    text +=
        concat("float ", name, name == "powf" || name == "atan2f" ? "(float, " : "(", "float);\n");
  }
  return text.empty() ? ""
                      : concat("#ifdef __cplusplus\n#include <math.h>\n#else\n", text, "#endif\n");
}

}  // namespace keel
