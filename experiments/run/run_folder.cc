#include <keel/experiments/run/run_folder.h>

#include <fcntl.h>

#include <keel/core/text.h>
#include <keel/envs/mujoco/model_files.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/experiments/run/compatibility.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

namespace fs = std::filesystem;

void require_unused(const fs::path& folder) {
  if (holds_run(folder)) throw FolderInUse(folder.string() + " already holds a run");
  // A run that was killed before its config was written leaves its lock, and has nothing to lose.
  const auto is_left_over = [&](const fs::path& file) {
    const fs::path name = file.filename();
    return exists(folder / kLock) &&
           (name == kLock || name == kModel || name.extension() == ".partial");
  };
  if (exists(folder) &&
      !(is_directory(folder) && std::all_of(fs::directory_iterator(folder), {}, is_left_over))) {
    throw FolderInUse(folder.string() + " is not an empty folder");
  }
}

void require_lock(const File& file, const fs::path& folder) {
  if (file.try_lock()) return;
  throw InputError(concat("another process is writing ", folder.string(), "; stop it first"));
}

// A folder that cannot be used is a fault of the command line, not of the run.
File open_or_refuse(const fs::path& path, int flags) {
  try {
    return {path, flags};
  } catch (const Error& error) {
    throw InputError(error.what());
  }
}

}  // namespace

RunFolder::RunFolder(const fs::path& folder)
    : name_(folder), folder_(open_or_refuse(folder, O_RDONLY | O_DIRECTORY)) {
  require_lock(folder_, name_);
  if (exists(path() / kLock)) lock_file();
}

void RunFolder::lock_file() {
  if (!lock_) require_lock(lock_.emplace(open_or_refuse(path() / kLock, O_RDWR | O_CREAT)), name_);
}

fs::path RunFolder::path() const {
  const auto has_a_name = [&] {
    std::error_code gone;
    return equivalent(read_symlink(folder_.handle()), folder_.handle(), gone);
  };
  const bool found = has_a_name();
  // A second look, since it may have been renamed between reading its name and using it.
  if (!found && !has_a_name()) {
    throw Error(concat("the run's folder, ", name_.string(), ", has been removed"));
  }
  return folder_.handle();
}

std::string RunFolder::name() const {
  std::error_code moved;
  return equivalent(name_, path(), moved) ? name_.string() : shown_path(path());
}

RunFolder RunFolder::create(const fs::path& folder) {
  require_unused(folder);
  std::vector<fs::path> made;
  for (fs::path path = absolute(folder); !exists(path); path = path.parent_path()) {
    made.push_back(path);
  }
  std::error_code error;
  create_directories(folder, error);
  if (error) throw InputError(concat("cannot make ", folder.string(), ": ", error.message()));
  RunFolder run(folder);
  run.made_ = made;
  run.lock_file();
  require_unused(folder);  // Another process may have come and gone before the lock was taken.
  return run;
}

void RunFolder::discard() const {
  std::error_code ignored;
  for (const char* const name : {kConfigFile, kCheckpoints, kModel, kLock}) {
    remove_all(path() / name, ignored);
  }
  for (const fs::path& folder : made_) remove(folder, ignored);
}

RunFolder RunFolder::open(const fs::path& folder) {
  require_run(folder);
  return RunFolder(folder);
}

fs::path RunFolder::own_copy(const fs::path& model) const {
  const ModelFiles files(model);
  // It is the run's own if it reads nothing outside the folder. A copy has all that it reads.
  fs::path own = relative(model, path());
  const auto is_here = [&](const auto& file) {
    const fs::path name =
        (own.parent_path() / file.first.lexically_relative(files.main.parent_path() / "."))
            .lexically_normal();
    return *name.begin() != ".." && exists(path() / name);
  };
  const auto depth = [](const fs::path& name) { return std::distance(name.begin(), name.end()); };
  if (depth(files.main) <= depth(own) && std::ranges::all_of(files.contents, is_here)) return own;
  // Earlier checkpoints may need an earlier copy.
  fs::path folder = kModel;
  for (int copy = 2; exists(path() / folder) && holds_run(path()); ++copy) {
    folder = concat(kModel, '-', copy);
  }
  for (const auto& [name, bytes] : files.contents) {
    create_directories((path() / folder / name).parent_path());
    write_atomically(path() / folder / name, bytes);
  }
  if (ModelFiles(path() / folder / files.main).contents != files.contents) {
    throw InputError(concat("a copy of ", model.string(), " reads other files than the original"));
  }
  return folder / files.main;
}

void RunFolder::require_self_contained(const Config& config, Arrays state) const {
  const fs::path file = best_checkpoint(name_);
  try {
    const Checkpoint stored =
        Checkpoint::decode(make_checkpoint(settings_, std::move(state)).encode(), file);
    require_same_run(config,
                     Config({.stored = settings_of(stored, file)}, config.registry()).resolved());
    require_same_run(config, run_settings(name_));
  } catch (const Error& error) {
    throw InputError(
        concat("the run could not be opened again, so it was not started: ", error.what()));
  }
}

void RunFolder::write_config(const Setting& settings, const Arrays* initial) {
  lock_file();
  settings_ = settings;
  if (has_model(settings)) {
    settings_.set("env.model", Setting::of(own_copy(settings.find("env.model")->text)));
  }
  if (initial != nullptr) write_checkpoint(path() / kInitial, *initial);
  write_atomically(path() / kConfigFile, to_yaml(settings_));
  create_directories(path() / kCheckpoints);
}

void RunFolder::write_checkpoint(const fs::path& file, const Arrays& state) const {
  create_directories(file.parent_path());  // A user may clear it out during the run.
  write_atomically(file, make_checkpoint(settings_, state).encode());
}

void RunFolder::save(const Arrays& state, int64_t epoch, int keep) const {
  write_checkpoint(epoch_checkpoint(path(), epoch), state);
  for (const auto& [other, file] : list_checkpoints(path())) {
    if (file != epoch_checkpoint(path(), other)) continue;  // A user has named it, to keep it.
    // A later epoch can only be a damaged file that a resumed run skipped.
    if (other > epoch || keep-- <= 0) remove(file);
  }
}

void RunFolder::record_alarm(const RecordedAlarm& alarm) const {
  fs::path start;
  for (const auto& [epoch, file] : list_checkpoints(path())) {
    // A heap that grows steadily will do so after a later checkpoint too.
    if (epoch <= alarm.latest_start() || alarm.is_about_heap()) start = file;
    if (epoch <= alarm.latest_start()) break;
  }
  remove(path() / kBeforeAlarm);
  write_atomically(path() / kAlarmFile, alarm.encode());
  if (!start.empty()) copy_file(start, path() / kBeforeAlarm);
}

void RunFolder::save_best(const Arrays& state) const {
  write_checkpoint(best_checkpoint(path()), state);
}

}  // namespace keel
