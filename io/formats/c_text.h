#pragma once

#include <string>
#include <vector>

// Pieces of a generated C header, in which `@` stands for the prefix of every name.
namespace keel {

/// Letters, digits and underscores can neither end a comment nor start a directive.
std::string c_identifier(std::string text);
/// A float literal. C has none for infinity, so that becomes the largest float.
std::string c_float(double value);
/// Defines the array of floats `@_name`.
std::string c_table(const std::string& name, const std::vector<double>& values);
std::string c_table(const std::string& name, const std::vector<float>& values);

}  // namespace keel
