#pragma once

#include <mujoco/mujoco.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace keel {

inline constexpr const char* kArenaAdvice = R"(raise the model's arena with <size memory="..."/>)";

/// One of MuJoCo's messages on one line, with `kArenaAdvice` if that applies.
std::string with_advice(const std::string& error);

/// A compiled model, which every instance of a task shares and none changes.
using Model = std::shared_ptr<const mjModel>;

using Data = std::unique_ptr<mjData, decltype(&mj_deleteData)>;
inline Data make_data(const mjModel& model) { return {mj_makeData(&model), mj_deleteData}; }

/// One of Gymnasium's models, from the library, without the work that cannot change a trajectory.
Model builtin_model(const std::string& name);

/// A built-in model exactly as its file describes it, to compare with.
Model stock_model(const mjModel& builtin);

std::vector<mjsElement*> elements_of(mjSpec& spec, mjtObj type);

/// Changes a model between parsing and compiling.
using SpecEdit = std::function<void(mjSpec&)>;

/// Compiles a user's model, whose files are in `files`, and adds MuJoCo's warnings to `warnings`.
/// Throws InputError with MuJoCo's message.
Model compile_file(const std::filesystem::path& file, const mjVFS& files,
                   std::vector<std::string>& warnings, const SpecEdit& edit = {});

}  // namespace keel
