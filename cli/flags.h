#pragma once

#include <functional>
#include <string>
#include <vector>

namespace keel {

struct Flag {
  const char* name;   ///< Without its dashes.
  const char* value;  ///< What it takes, as in "FILE", or null for a switch.
  const char* help;
  std::function<void(const std::string&)> take;
};

/// Reads `arguments`, of which the first is the command's name, with getopt_long. It hands each
/// flag to its `take`, and returns the other words in order. The first flag is also `-h`. Throws
/// InputError.
std::vector<std::string> read_flags(std::vector<char*> arguments, const std::vector<Flag>& flags);

/// A line of help for each.
std::string describe_flags(const std::vector<Flag>& flags);

}  // namespace keel
