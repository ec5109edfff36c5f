// The OpenGL plugin. Keel loads it only to draw.
#include <keel/io/render/display.h>

#define EGL_NO_X11
#define GLFW_INCLUDE_NONE
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLFW/glfw3.h>

#include <array>
#include <map>
#include <utility>
#include <vector>

#include <keel/core/errors.h>

namespace keel {
namespace {

// An OpenGL context with no window system: a GPU's if there is one, or else Mesa's in software.
class HeadlessContext {
 public:
  HeadlessContext() {
    std::array<EGLDeviceEXT, 16> devices{};
    EGLint count = 0;
    if (const auto query =
            reinterpret_cast<PFNEGLQUERYDEVICESEXTPROC>(eglGetProcAddress("eglQueryDevicesEXT"))) {
      query(devices.size(), devices.data(), &count);
    }
    for (int i = 0; i < count; ++i) {
      if (start(EGL_PLATFORM_DEVICE_EXT, devices[i])) return;
    }
    if (start(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY)) return;
    throw InputError(
        "video needs an EGL driver, and none started; install Mesa (conda-forge's mesalib, or "
        "Debian's libegl-mesa0), or use `./run eval`, which does");
  }

  ~HeadlessContext() {
    eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglTerminate(display_);
  }

  static bool present(const std::string& /*caption*/) { return true; }
  static std::vector<Display::Key> take_keys() { return {}; }
  static mjrRect viewport() { return {0, 0, Display::kWidth, Display::kHeight}; }
  static constexpr mjtFramebuffer kBuffer = mjFB_OFFSCREEN;

 private:
  bool start(EGLenum platform, void* device) {
    constexpr std::array kWanted = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE,
                                    EGL_OPENGL_BIT, EGL_NONE};
    display_ = eglGetPlatformDisplay(platform, device, nullptr);
    EGLConfig config = nullptr;
    EGLint found = 0;
    if (!eglInitialize(display_, nullptr, nullptr) || !eglBindAPI(EGL_OPENGL_API) ||
        !eglChooseConfig(display_, kWanted.data(), &config, 1, &found) || found == 0) {
      return false;
    }
    EGLContext context = eglCreateContext(display_, config, EGL_NO_CONTEXT, nullptr);
    return context != EGL_NO_CONTEXT &&
           eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, context);
  }

  EGLDisplay display_ = EGL_NO_DISPLAY;
};

class WindowContext {
 public:
  WindowContext() {
    if (glfwInit()) window_ = glfwCreateWindow(960, 720, "Keel", nullptr, nullptr);
    if (window_ == nullptr) {
      const char* reason = nullptr;
      glfwGetError(&reason);
      throw InputError(std::string("cannot open a window (") +
                       (reason != nullptr ? reason : "no display") +
                       "); `keel eval --video FILE` needs none");
    }
    glfwMakeContextCurrent(window_);
    glfwSetWindowUserPointer(window_, this);
    glfwSetKeyCallback(window_, on_key);
  }

  ~WindowContext() { glfwTerminate(); }

  bool present(const std::string& caption) {
    glfwSetWindowTitle(window_, caption.substr(0, caption.find('\n')).c_str());
    glfwSwapBuffers(window_);
    glfwPollEvents();
    return !glfwWindowShouldClose(window_) && glfwGetKey(window_, GLFW_KEY_ESCAPE) != GLFW_PRESS;
  }

  std::vector<Display::Key> take_keys() { return std::exchange(keys_, {}); }

  [[nodiscard]] mjrRect viewport() const {
    mjrRect area{};
    glfwGetFramebufferSize(window_, &area.width, &area.height);
    return area;
  }

  static constexpr mjtFramebuffer kBuffer = mjFB_WINDOW;

 private:
  static void on_key(GLFWwindow* window, int code, int /*scancode*/, int action, int modifiers) {
    using enum Display::Key;
    const bool shift = (modifiers & GLFW_MOD_SHIFT) != 0;
    const std::map<int, Display::Key> keys = {{GLFW_KEY_UP, kUp},
                                              {GLFW_KEY_DOWN, kDown},
                                              {GLFW_KEY_LEFT, shift ? kShiftLeft : kLeft},
                                              {GLFW_KEY_RIGHT, shift ? kShiftRight : kRight},
                                              {GLFW_KEY_SPACE, kSpace},
                                              {GLFW_KEY_ENTER, kEnter}};
    if (action == GLFW_RELEASE || !keys.contains(code)) return;
    static_cast<WindowContext*>(glfwGetWindowUserPointer(window))->keys_.push_back(keys.at(code));
  }

  GLFWwindow* window_ = nullptr;
  std::vector<Display::Key> keys_;
};

template <typename GlContext>
class Renderer : public Display {
 public:
  explicit Renderer(const mjModel& model) : model_(model) {
    constexpr int kMostGeoms = 10000;
    mjv_defaultOption(&options_);
    mjv_defaultScene(&scene_);
    mjv_makeScene(&model, &scene_, kMostGeoms);
    mjr_defaultContext(&context_);
    mjr_makeContext(&model, &context_, mjFONTSCALE_100);
    mjr_resizeOffscreen(kWidth, kHeight, &context_);
    mjr_setBuffer(GlContext::kBuffer, &context_);
    aim_camera();
  }

  ~Renderer() override {
    mjr_freeContext(&context_);
    mjv_freeScene(&scene_);
  }

  bool draw(mjData& data, const std::string& caption) override {
    const mjrRect area = gl_.viewport();
    mjv_updateScene(&model_, &data, &options_, nullptr, &camera_, mjCAT_ALL, &scene_);
    mjr_render(area, &scene_, &context_);
    if (!caption.empty()) {
      mjr_overlay(mjFONT_NORMAL, mjGRID_TOPLEFT, area, caption.c_str(), nullptr, &context_);
    }
    if (GlContext::kBuffer == mjFB_OFFSCREEN) {
      pixels_.resize(size_t{3} * kWidth * kHeight);
      mjr_readPixels(reinterpret_cast<unsigned char*>(pixels_.data()), nullptr, area, &context_);
    }
    return gl_.present(caption);
  }

  std::vector<Key> take_keys() override { return gl_.take_keys(); }
  [[nodiscard]] std::string_view pixels() const override { return pixels_; }

 private:
  // The model's own "track" camera, or else a view of the whole that follows a floating base.
  void aim_camera() {
    mjv_defaultFreeCamera(&model_, &camera_);
    camera_.fixedcamid = mj_name2id(&model_, mjOBJ_CAMERA, "track");
    if (camera_.fixedcamid >= 0) {
      camera_.type = mjCAMERA_FIXED;
    } else if (model_.njnt > 0 && model_.jnt_type[0] == mjJNT_FREE) {
      camera_.type = mjCAMERA_TRACKING;
      camera_.trackbodyid = model_.jnt_bodyid[0];
    }
  }

  GlContext gl_;
  const mjModel& model_;
  mjvOption options_{};
  mjvCamera camera_{};
  mjvScene scene_{};
  mjrContext context_{};
  std::string pixels_;
};

}  // namespace

extern "C" Display* keel_open_display(const mjModel& model, bool window) {
  if (window) return new Renderer<WindowContext>(model);
  return new Renderer<HeadlessContext>(model);
}

}  // namespace keel
