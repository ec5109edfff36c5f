#pragma once

#include <keel/envs/mujoco/mjcf.h>
#include <keel/envs/mujoco/mujoco_environment.h>
#include <keel/envs/mujoco/values.h>

namespace keel {

/// A task on one of Gymnasium's models. Its info values have the names that they have there.
class GymnasiumTask : public MujocoEnvironment {
 public:
  [[nodiscard]] Spaces spaces() const override {
    Spaces spaces = MujocoEnvironment::spaces();
    spaces.channels.info = info_names_;
    return spaces;
  }
  void report_channels(ChannelValues& values) const override { values.info = info_; }

 protected:
  GymnasiumTask(const char* model, int frame_skip, std::vector<std::string> info_names)
      : MujocoEnvironment(builtin_model(model), frame_skip),
        info_names_(std::move(info_names)),
        info_(info_names_.size()) {}

  /// For `score`, which has the terms at hand.
  void set_info(std::initializer_list<double> values) const { info_ = values; }

  /// A field with `width` numbers for each body, the world's first.
  [[nodiscard]] Values per_body(const mjtNum* field, size_t width) const {
    return {field, width * static_cast<size_t>(model().nbody)};
  }

 private:
  std::vector<std::string> info_names_;
  mutable std::vector<double> info_;
};

}  // namespace keel
