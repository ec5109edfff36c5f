#pragma once

#include <keel/core/setting.h>

namespace keel {

/// The defaults that follow the batch which `given` asks for, as docs/simulators.md lists them.
/// `is_fixed` says that `fixed_settings` lie beneath them.
Setting batch_defaults(const Setting& given, bool is_fixed);

/// Those of a recurrent policy, as docs/recurrent.md lists them, for a task that has a preset or
/// not.
Setting recurrent_defaults(const Setting& given, bool is_tuned);

/// The text of `key` in lower case, or `otherwise`. A wrong value is refused later, by its option.
std::string lowercase_at(const Setting& given, const char* key, const char* otherwise = "");

}  // namespace keel
