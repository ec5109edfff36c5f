#pragma once

#include <keel/envs/robot/objects.h>
#include <keel/envs/robot/revision.h>

namespace keel {

/// What a robot's YAML adds to its model: a timestep, a free joint, a floor and actuators.
struct ModelEdits {
  /// Reads those keys, and applies them to `spec`. That is null if there is no model.
  void read(OptionReader& reader, mjSpec* spec, bool is_urdf = false);

  Revision revision = Revision::kCurrent;
  /// A copy of the edited model, before it is compiled. It has not read its meshes.
  std::shared_ptr<const mjSpec> source;
  std::vector<std::string> keys_without_controls;
  std::string free_body;
  bool floor = false;
  /// They come after the model's own.
  int actuators = 0;
};

}  // namespace keel
