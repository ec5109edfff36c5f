#include <keel/io/render/display.h>

#include <keel/core/platform/plugin.h>

namespace keel {

std::unique_ptr<Display> Display::open(const mjModel& model, bool window) {
  using Open = Display* (*)(const mjModel&, bool);
  const auto open_display = reinterpret_cast<Open>(
      load_plugin("display", "keel_open_display", "drawing needs the EGL and GLFW plugin"));
  return std::unique_ptr<Display>(open_display(model, window));
}

}  // namespace keel
