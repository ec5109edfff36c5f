#include <keel/envs/mjcf.h>

#include <crc32c/crc32c.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <mutex>
#include <utility>

#include <keel/core/embedded.h>
#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/envs/contact_pairs.h>

namespace keel {
namespace {

namespace fs = std::filesystem;

// By default an engine error exits the process, and a log file appears in the working directory.
// Warnings are dropped here because the environment reads their counters after every step.
void turn_errors_into_exceptions() {
  static std::once_flag once;
  std::call_once(once, [] {
    mju_setLogHandler([](const mjLogMessage* message) {
      if (message->level == mjLOG_ERROR) throw Error(concat("MuJoCo: ", message->subject));
    });
  });
}

bool can_make_contact(const mjModel& model) {
  if (model.npair > 0 || model.nflex > 0) return true;
  int types = 0;
  int affinities = 0;
  for (int geom = 0; geom < model.ngeom; ++geom) {
    types |= model.geom_contype[geom];
    affinities |= model.geom_conaffinity[geom];
  }
  return (types & affinities) != 0;
}

// Each of these leaves every bit of a trajectory as it was. Islands and the midphase look idle on
// small models too, but without them some trajectories differ in rare states.
void disable_idle_stages(mjModel& model) {
  const auto all_zero = [](const mjtNum* values, mjtSize count) {
    return std::all_of(values, values + count, [](mjtNum value) { return value == 0; });
  };
  int& flags = model.opt.disableflags;
  if (!can_make_contact(model)) flags |= mjDSBL_CONTACT;
  if (model.neq == 0) flags |= mjDSBL_EQUALITY;
  if (model.nsensor == 0) flags |= mjDSBL_SENSOR;
  if (all_zero(model.dof_frictionloss, model.nv) &&
      all_zero(model.tendon_frictionloss, model.ntendon)) {
    flags |= mjDSBL_FRICTIONLOSS;
  }
}

std::shared_ptr<mjModel> compile(const std::string& name) {
  turn_errors_into_exceptions();
  std::array<char, 1024> error{};
  mjModel* const model = mj_loadXML(name.c_str(), nullptr, error.data(), error.size());
  if (model == nullptr) {
    std::string message = error.data();
    std::ranges::replace(message, '\n', ' ');
    throw InputError(message.substr(0, message.find_last_not_of(' ') + 1));
  }
  return {model, mj_deleteModel};
}

// The built-in models that are in use, by name.
struct Builtins {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<const mjModel>> models;
};

Builtins& builtins() {
  static Builtins shared;
  return shared;
}

std::shared_ptr<mjSpec> parse_builtin(const std::string& name) {
  turn_errors_into_exceptions();
  std::array<char, 1024> error{};
  const std::string text(embedded_file(name));
  mjSpec* const spec = mj_parseXMLString(text.c_str(), nullptr, error.data(), error.size());
  if (spec == nullptr) throw Error(concat(name, ": ", error.data()));
  return {spec, mj_deleteSpec};
}

std::shared_ptr<mjModel> compile_spec(mjSpec& spec) {
  mjModel* const model = mj_compile(&spec, nullptr);
  if (model == nullptr) throw Error(concat("MuJoCo: ", mjs_getError(&spec)));
  return {model, mj_deleteModel};
}

// A MuJoCo resource provider that reads from disk and remembers what it read. It is the only way
// to learn every file that a model uses, however the model names it.
class FileRecorder {
 public:
  static std::map<fs::path, std::string> files_of(const fs::path& model) {
    static std::mutex one_model;
    const std::lock_guard lock(one_model);
    static const mjpResourceProvider kProvider = make_provider();
    [[maybe_unused]] static const int kSlot = mjp_registerResourceProvider(&kProvider);
    files().clear();
    compile(concat(kPrefix, ':', model.string()));
    return std::exchange(files(), {});
  }

 private:
  static constexpr const char* kPrefix = "keel";

  static std::map<fs::path, std::string>& files() {
    static std::map<fs::path, std::string> contents;
    return contents;
  }

  static mjpResourceProvider make_provider() {
    mjpResourceProvider provider{};
    provider.prefix = kPrefix;
    provider.open = [](mjResource* resource) {
      const std::string name = resource->name;
      const fs::path path = fs::path(name.substr(name.find(':') + 1)).lexically_normal();
      if (!is_regular_file(path)) return 0;
      std::ifstream stream(path, std::ios::binary);
      static std::mutex assets;  // MuJoCo loads them on several threads.
      const std::lock_guard lock(assets);
      resource->data = &files()
                            .try_emplace(path, std::istreambuf_iterator<char>(stream),
                                         std::istreambuf_iterator<char>())
                            .first->second;
      return 1;
    };
    provider.read = [](mjResource* resource, const void** buffer) {
      const auto& bytes = *static_cast<const std::string*>(resource->data);
      *buffer = bytes.data();
      return static_cast<int>(bytes.size());
    };
    provider.close = [](mjResource*) {};
    return provider;
  }
};

}  // namespace

Model builtin_model(const std::string& name) {
  const std::lock_guard lock(builtins().mutex);
  std::weak_ptr<const mjModel>& in_use = builtins().models[name];
  if (Model shared = in_use.lock()) return shared;

  const std::shared_ptr<mjSpec> spec = parse_builtin(name);
  std::shared_ptr<mjModel> model = compile_spec(*spec);
  if (mjModel* const listed = with_listed_pairs(*model, *spec)) model.reset(listed, mj_deleteModel);
  disable_idle_stages(*model);
  in_use = model;
  return model;
}

Model stock_model(const mjModel& builtin) {
  const std::lock_guard lock(builtins().mutex);
  for (const auto& [name, model] : builtins().models) {
    if (model.lock().get() == &builtin) return compile_spec(*parse_builtin(name));
  }
  throw Error("that is not a built-in model");
}

Model load_model(const fs::path& file) {
  if (!is_regular_file(file)) throw InputError(concat("there is no file ", file.string()));
  const std::shared_ptr<mjModel> model = compile(file.string());
  disable_idle_stages(*model);
  return model;
}

ModelFiles::ModelFiles(const fs::path& file) : main(absolute(file).lexically_normal()) {
  auto files = FileRecorder::files_of(main);
  fs::path root = main.parent_path();
  for (const auto& [path, bytes] : files) {
    while (*path.lexically_relative(root).begin() == "..") root = root.parent_path();
  }
  for (auto& [path, bytes] : files) contents[path.lexically_relative(root)] = std::move(bytes);
  main = main.lexically_relative(root);
}

uint32_t ModelFiles::checksum() const {
  std::string all;
  for (const auto& [path, bytes] : contents) all += bytes;
  std::erase(all, '\r');  // Git may change line ends on the way to another machine.
  return crc32c::Crc32c(all);
}

}  // namespace keel
