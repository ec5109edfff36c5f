#pragma once

#include <mujoco/mujoco.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>

namespace keel {

/// A compiled model, which every instance of a task shares and none changes.
using Model = std::shared_ptr<const mjModel>;

/// One of Gymnasium's models, from the library, without the work that cannot change a trajectory.
Model builtin_model(const std::string& name);

/// A built-in model exactly as its file describes it, to compare with.
Model stock_model(const mjModel& builtin);

/// A user's MJCF file. Throws InputError with MuJoCo's message.
Model load_model(const std::filesystem::path& file);

/// A model with its includes and assets, by paths relative to a folder that holds them all. Files
/// that the model names by an absolute path are left out.
struct ModelFiles {
  explicit ModelFiles(const std::filesystem::path& file);

  /// The same wherever the files are.
  [[nodiscard]] uint32_t checksum() const;

  std::filesystem::path main;
  std::map<std::filesystem::path, std::string> contents;
};

}  // namespace keel
