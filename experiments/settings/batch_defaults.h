#pragma once

#include <keel/core/setting.h>

namespace keel {

/// The defaults that follow the batch which `given` asks for, as docs/simulators.md lists them.
Setting batch_defaults(const Setting& given);

}  // namespace keel
