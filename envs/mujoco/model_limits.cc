#include <keel/envs/mujoco/model_limits.h>

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include <keel/core/text.h>

namespace keel {
namespace {

// The product of the numbers in a tag's `count`.
double count_in(std::string_view tag) {
  std::string words(tag);
  std::ranges::replace_if(words, [](char c) { return c == '=' || c == '"' || c == '\''; }, ' ');
  std::istringstream stream(words);
  double product = 1;
  bool counting = false;
  for (std::string word; stream >> word;) {
    const auto number = parse_number(word);
    if (counting && number) product *= *number;
    counting = word == "count" || (counting && number);
  }
  return product;
}

}  // namespace

// MuJoCo expands these while it parses, so they have to be found in the text.
double count_copies(std::string_view mjcf) {
  std::vector<double> open = {1};
  double total = 0;
  for (size_t at = 0; (at = mjcf.find('<', at)) != std::string_view::npos;) {
    const size_t end = mjcf.find(mjcf.substr(at).starts_with("<!--") ? "-->" : ">", at);
    const std::string_view tag = mjcf.substr(at, end - at);
    at = end;
    const bool replicates = tag.starts_with("<replicate");
    if (replicates || tag.starts_with("<flexcomp") || tag.starts_with("<composite")) {
      const double copies = open.back() * count_in(tag);
      total += std::max(0.0, copies - (open.size() > 1 ? open.back() : 0));
      if (replicates && !tag.ends_with('/')) open.push_back(copies);
    } else if (tag.starts_with("</replicate") && open.size() > 1) {
      open.pop_back();
    }
  }
  return total;
}

}  // namespace keel
