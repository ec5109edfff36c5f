#pragma once

#include <mujoco/mujoco.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace keel {

/// Draws a simulation, in a window or off screen. Use it from one thread.
class Display {
 public:
  static constexpr int kWidth = 640;
  static constexpr int kHeight = 480;
  /// `kShiftLeft` and `kShiftRight` are those arrows with Shift held.
  enum class Key : uint8_t { kUp, kDown, kLeft, kRight, kShiftLeft, kShiftRight, kSpace, kEnter };

  /// Throws InputError, with what to install, if OpenGL cannot start. `model` must outlive it.
  static std::unique_ptr<Display> open(const mjModel& model, bool window);
  virtual ~Display() = default;

  /// The first line of `caption` is also the window's title. Returns false once the user has closed
  /// the window.
  virtual bool draw(mjData& data, const std::string& caption) = 0;
  /// The steering keys pressed in the window since the last call.
  virtual std::vector<Key> take_keys() = 0;
  /// The last off-screen frame as RGB bytes, bottom row first.
  [[nodiscard]] virtual std::string_view pixels() const = 0;
};

}  // namespace keel
