#pragma once

#include <filesystem>

#include <keel/core/errors.h>
#include <keel/core/state.h>

namespace keel {

inline constexpr int kCheckpointFormat = 3;

/// The file is not what was written. An older checkpoint may still be whole.
class DamagedCheckpoint : public InputError {
 public:
  using InputError::InputError;
};

/// A safetensors file with a format version and a checksum. docs/runs.md gives the layout.
struct Checkpoint {
  std::string config;  ///< YAML
  Arrays arrays;
  std::string mujoco{};  ///< The version that it was written under.
  int64_t format = kCheckpointFormat;

  [[nodiscard]] std::string encode() const;
  /// Throws DamagedCheckpoint, or InputError for a whole file of a later format.
  static Checkpoint decode(std::string_view bytes, const std::string& name);
  static Checkpoint read(const std::filesystem::path& file);
};

/// A plain safetensors file. `metadata` is a JSON object of strings.
std::string encode_safetensors(const Arrays& arrays, std::string_view metadata);

/// Writes the checksum into an encoded file, if it begins as a checkpoint does.
void seal_checkpoint(std::string& bytes);

}  // namespace keel
