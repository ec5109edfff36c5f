#pragma once

#include <mujoco/mujoco.h>

#include <filesystem>
#include <memory>
#include <string>

namespace keel {

/// A compiled model, which every instance of a task shares and none changes.
using Model = std::shared_ptr<const mjModel>;

/// One of Gymnasium's models, from the library.
Model builtin_model(const std::string& name);

/// A user's MJCF file. Throws InputError with MuJoCo's message.
Model load_model(const std::filesystem::path& file);

/// Copies a model, with its includes and assets, into `folder`, and returns the main file's path
/// relative to it. Files that the model names by an absolute path stay where they are.
std::filesystem::path copy_model(const std::filesystem::path& file,
                                 const std::filesystem::path& folder);

}  // namespace keel
