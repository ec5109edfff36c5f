#pragma once

#include <keel/core/platform/process.h>
#include <keel/io/render/display.h>

namespace keel {

/// Renders frames off screen and hands them to ffmpeg, which picks the format from the file's name.
class Video {
 public:
  /// `step_seconds` is the simulated time between calls of `record`.
  Video(const std::filesystem::path& file, const mjModel& model, double step_seconds);

  /// Skips frames as needed to stay at or under 50 a second.
  void record(mjData& data, const std::string& caption);
  /// Throws Error if ffmpeg failed.
  void finish();

 private:
  std::filesystem::path file_;
  int stride_;
  int64_t steps_ = 0;
  std::unique_ptr<Display> display_;
  std::unique_ptr<Process> encoder_;
};

}  // namespace keel
