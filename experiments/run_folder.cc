#include <keel/experiments/run_folder.h>

#include <fcntl.h>

#include <keel/core/text.h>
#include <keel/envs/model_files.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

namespace fs = std::filesystem;

void require_unused(const fs::path& folder) {
  if (exists(folder / kConfigFile)) {
    throw InputError(concat(folder.string(), " already holds a run; continue it with `keel resume ",
                            shell_quote(folder.string()), "`, or choose another --out"));
  }
  // A lock file marks a run that was killed before its config was written, and has nothing to lose.
  if (exists(folder) && !(is_directory(folder) && (is_empty(folder) || exists(folder / kLock)) &&
                          !exists(folder / kCheckpoints))) {
    throw InputError(concat(folder.string(), " is not an empty folder; choose another --out"));
  }
}

File lock_folder(const fs::path& folder) {
  try {
    create_directories(folder);
    File lock(folder / kLock, O_RDWR | O_CREAT);
    if (lock.try_lock()) return lock;
  } catch (const fs::filesystem_error& error) {
    throw InputError(concat("cannot make ", folder.string(), ": ", error.code().message()));
  } catch (const Error& error) {
    throw InputError(error.what());
  }
  throw InputError(concat("another process is writing ", folder.string(), "; stop it first"));
}

}  // namespace

RunFolder::RunFolder(const fs::path& folder) : path_(folder), lock_(lock_folder(folder)) {}

RunFolder RunFolder::create(const fs::path& folder, const Setting& settings) {
  require_unused(folder);
  RunFolder run(folder);
  require_unused(folder);  // Another process may have come and gone before the lock was taken.
  Setting own = settings;
  if (is_robot(settings)) {  // With its own copy, a run outlives edits to the model, and moves.
    const fs::path copy = absolute(folder) / kModel;
    const ModelFiles files(settings.find("env.model")->text);
    for (const auto& [name, bytes] : files.contents) {
      create_directories((copy / name).parent_path());
      write_atomically(copy / name, bytes);
    }
    own.set("env.model", Setting::of(copy / files.main));
  }
  run.write_config(own);
  return run;
}

RunFolder RunFolder::open(const fs::path& folder) {
  require_run(folder);
  return RunFolder(folder);
}

void RunFolder::write_config(const Setting& settings) {
  settings_ = settings;
  if (is_robot(settings)) {
    settings_.set("env.model", Setting::of(fs::relative(settings.find("env.model")->text, path_)));
  }
  write_atomically(path_ / kConfigFile, to_yaml(settings_));
  create_directories(path_ / kCheckpoints);
}

void RunFolder::save(const Arrays& state, int64_t epoch, int keep) const {
  write_atomically(epoch_checkpoint(path_, epoch), make_checkpoint(settings_, state).encode());
  for (const auto& [other, file] : list_checkpoints(path_)) {
    // A later epoch can only be a damaged file that a resumed run skipped.
    if (other > epoch || keep-- <= 0) remove(file);
  }
}

void RunFolder::save_best(const Arrays& state) const {
  write_atomically(best_checkpoint(path_), make_checkpoint(settings_, state).encode());
}

}  // namespace keel
