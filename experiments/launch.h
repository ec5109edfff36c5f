#pragma once

#include <keel/experiments/registry.h>

namespace keel {

/// The whole `keel` command line, over the parts of `registry`. Returns the exit status.
int launch(int argc, char** argv, const Registry& registry = {});

}  // namespace keel
