#include <keel/envs/mujoco/mjcf.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include <keel/core/errors.h>
#include <keel/core/platform/embedded.h>
#include <keel/core/platform/plugin.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/contact_pairs.h>
#include <keel/envs/mujoco/error_scope.h>

namespace keel {
namespace {

namespace fs = std::filesystem;

std::string on_one_line(std::string message) {
  std::ranges::replace(message, '\n', ' ');
  return message.substr(0, message.find_last_not_of(' ') + 1);
}

// Those that ship with MuJoCo: beside the library in its wheel, and under bin/ in its archive.
void load_stock_plugins() {
  static std::once_flag once;
  std::call_once(once, [] {
    const fs::path folder = library_holding(mj_versionString()).parent_path();
    for (const char* const place : {"plugin", "../bin/mujoco_plugin"}) {
      if (is_directory(folder / place))
        mj_loadAllPluginLibraries((folder / place).c_str(), nullptr);
    }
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

}  // namespace

std::string with_advice(const std::string& error) {
  const bool needs_arena =
      error.find("out of memory") != std::string::npos || error.find("arena") != std::string::npos;
  if (error.find("balanceinertia") != std::string::npos) {
    return on_one_line(error) +
           R"(. Correct that link's inertia, or add <compiler balanceinertia="true"/> to the model; in a URDF, inside a <mujoco> element of <robot>)";
  }
  return concat(on_one_line(error), needs_arena ? concat("; ", kArenaAdvice) : "");
}

std::vector<mjsElement*> elements_of(mjSpec& spec, mjtObj type) {
  std::vector<mjsElement*> elements;
  for (mjsElement* each = mjs_firstElement(&spec, type); each != nullptr;
       each = mjs_nextElement(&spec, each))
    elements.push_back(each);
  return elements;
}

Model builtin_model(const std::string& name) {
  const MujocoErrorScope errors;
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
  const MujocoErrorScope errors;
  const std::lock_guard lock(builtins().mutex);
  for (const auto& [name, model] : builtins().models) {
    if (model.lock().get() == &builtin) return compile_spec(*parse_builtin(name));
  }
  throw Error("that is not a built-in model");
}

Model compile_file(const fs::path& file, const mjVFS& files, std::vector<std::string>& warnings,
                   const SpecEdit& edit) {
  const MujocoErrorScope errors;
  load_stock_plugins();
  std::array<char, 1024> error{};
  // mj_parse goes by the extension, and XML may have any.
  const std::unique_ptr<mjSpec, decltype(&mj_deleteSpec)> spec(
      file.extension() == ".mjz"
          ? mj_parse(file.c_str(), nullptr, &files, error.data(), error.size())
          : mj_parseXML(file.c_str(), &files, error.data(), error.size()),
      mj_deleteSpec);
  if (!spec) throw InputError(on_one_line(error.data()));
  if (edit) edit(*spec);
  const std::shared_ptr<mjModel> model(mj_compile(spec.get(), &files), mj_deleteModel);
  if (!model) throw InputError(with_advice(mjs_getError(spec.get())));
  for (int i = 0; i < mjs_numWarnings(spec.get()); ++i) {
    const std::string warning = "MuJoCo warns: " + on_one_line(mjs_getWarning(spec.get(), i));
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }
  if ((model->opt.enableflags & mjENBL_SLEEP) != 0) {
    model->opt.enableflags &= ~mjENBL_SLEEP;
    warnings.emplace_back(
        "its sleep flag is unsupported and has been switched off, because a checkpoint cannot hold "
        "which bodies are asleep");
  }
  disable_idle_stages(*model);
  return model;
}

}  // namespace keel
