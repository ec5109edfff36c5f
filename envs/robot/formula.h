#pragma once

#include <map>
#include <string>

#include <keel/core/errors.h>
#include <keel/envs/robot/program.h>

namespace keel {

inline constexpr size_t kLongestFormula = 2000;
inline constexpr int kDeepestFormula = 50;

struct FormulaError : InputError {
  FormulaError(size_t at, const std::string& reason) : InputError(reason), position(at) {}
  size_t position;  ///< Of the character at fault, from 0.
};

using Names = std::map<std::string, Slot, std::less<>>;

/// Adds a formula to `program`, and returns where its value will be. Only if `names` has `dt`
/// can it look back.
/// docs/robot-reference.md has the language. Throws FormulaError.
Slot compile_formula(std::string_view text, const Names& names, Program& program);

/// Whether a formula would read `word` as one name.
bool is_name(std::string_view word);

}  // namespace keel
