#include <keel/core/batch.h>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {

std::span<const float> Batch::cost(const std::string& name) const {
  std::vector<std::string> names;
  for (const Cost& column : costs) {
    if (column.name == name) return column.values;
    names.push_back(column.name);
  }
  throw InputError(concat("the task has no cost named ", name, "; ",
                          names.empty() ? "it declares none" : suggest(name, names)));
}

}  // namespace keel
