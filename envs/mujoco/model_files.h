#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <keel/envs/mujoco/mjcf.h>

namespace keel {

/// A user's model, compiled, with every file that MuJoCo read for it.
struct ModelFiles {
  /// `file` is MJCF, URDF or an .mjz archive. Throws InputError with MuJoCo's message.
  explicit ModelFiles(const std::filesystem::path& file, const SpecEdit& edit = {});

  /// The same wherever the files are. It leaves out those that the model names by an absolute path.
  [[nodiscard]] uint32_t checksum() const;

  Model model;
  /// What MuJoCo's compiler warned of.
  std::vector<std::string> warnings;
  /// Written under any folder by these relative names, the files are the same model. Those that it
  /// names by an absolute path are in `main`.files/, where loading looks for them first.
  std::map<std::filesystem::path, std::string> contents;
  std::filesystem::path main;
};

}  // namespace keel
