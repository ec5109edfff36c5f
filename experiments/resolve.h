#pragma once

#include <keel/experiments/registry.h>

namespace keel {

/// All that a config is made from. Each tree outranks those before it.
struct ConfigSources {
  /// The options that come with the weights which a new run starts from.
  Setting inherited{};
  /// A stored run's settings, as the current format has them.
  Setting stored{};
  Setting file{};
  Setting overrides{};
  /// Whether the Python that `stored` names may be imported and called.
  bool trusted = false;
};

/// Lays the sources over the algorithm's defaults and the task's preset, or with no preset those
/// defaults that follow the batch's size. It reads no file. Every config comes about in this way,
/// whether from a command, a file, C++ or Python.
Setting resolve(const ConfigSources& sources, const Registry& registry);

}  // namespace keel
