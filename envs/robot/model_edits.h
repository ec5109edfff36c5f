#pragma once

#include <keel/envs/robot/objects.h>

namespace keel {

/// What a robot's YAML adds to its model: a free joint, a floor and actuators. A URDF has none.
struct ModelEdits {
  /// Reads those keys, and applies them to `spec`. That is null if there is no model.
  void read(OptionReader& reader, mjSpec* spec);

  std::string free_body;
  bool floor = false;
  /// They come after the model's own.
  int actuators = 0;
};

}  // namespace keel
