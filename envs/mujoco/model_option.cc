#include <keel/envs/mujoco/model_option.h>

#include <keel/core/errors.h>
#include <keel/core/platform/files.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/model_files.h>

namespace keel {
namespace {

ModelFiles load_files(const OptionReader& reader, const std::filesystem::path& file,
                      const SpecEdit& edit) {
  bool editing = false;
  try {
    return ModelFiles(file, [&](mjSpec& spec) {
      editing = true;
      edit(spec);
      editing = false;
    });
  } catch (const Error& error) {
    if (editing) throw;
    const std::string advice = concat(
        ". To open a stored run, add env.model=PATH with a model that MuJoCo ", mj_versionString(),
        " loads, or build Keel against the MuJoCo that the run was trained on");
    reader.refuse("model",
                  concat("it does not load: ", error.what(), is_stored(reader) ? advice : ""));
  }
}

// A URDF may have a <mujoco> element, but only inside its <robot>.
bool is_urdf(const std::filesystem::path& file) {
  const std::string text = read_file(file, std::numeric_limits<int>::max());
  return text.find("<robot") < text.find("<mujoco");
}

}  // namespace

Model read_model(OptionReader& reader, const std::function<void(mjSpec&, bool)>& edit) {
  std::filesystem::path file;  // A model is known by its checksum, wherever it is.
  reader.as(Role::kOperation)
      .add("model", file, "An MJCF or URDF file or an .mjz archive, relative to the config");
  std::optional<ModelFiles> files;
  if (!file.empty())
    files = load_files(reader, file, [&](mjSpec& spec) { edit(spec, is_urdf(file)); });
  const int64_t actual = files ? files->checksum() : 0;
  int64_t expected = actual;
  reader.add("model_checksum", expected, "Of the model's files. Keel fills it in, to notice edits");
  if (!files) return nullptr;
  if (expected != actual) {
    reader.refuse("model_checksum",
                  concat("the model's files have changed since. Restore them, or to go on with "
                         "these, add env.model_checksum=",
                         actual));
  }
  for (const std::string& warning : files->warnings) reader.warn("model", warning);
  return files->model;
}

bool is_stored(const OptionReader& reader) { return reader.given("model_checksum") != nullptr; }

bool has_model(const Setting& settings) {
  return settings.find("env.model") != nullptr && settings.find("env.model_checksum") != nullptr;
}

}  // namespace keel
