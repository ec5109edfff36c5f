#include <keel/experiments/run_folder.h>

#include <fcntl.h>

#include <algorithm>
#include <iostream>

#include <keel/core/text.h>
#include <keel/envs/model_files.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCheckpoints = "checkpoints";
constexpr const char* kLock = ".lock";
constexpr const char* kModel = "model";
constexpr const char* kExtension = ".safetensors";
constexpr std::string_view kEpochPrefix = "epoch-";

// Newest first.
std::map<int64_t, fs::path, std::greater<>> list_checkpoints(const fs::path& folder) {
  std::map<int64_t, fs::path, std::greater<>> files;
  std::error_code none_yet;
  for (const auto& entry : fs::directory_iterator(folder / kCheckpoints, none_yet)) {
    const fs::path& file = entry.path();
    const std::string name = file.stem().string();
    if (file.extension() != kExtension || !name.starts_with(kEpochPrefix)) continue;
    if (const auto epoch = parse_integer(name.substr(kEpochPrefix.size()))) files[*epoch] = file;
  }
  return files;
}

fs::path best_checkpoint(const fs::path& folder) {
  return folder / kCheckpoints / concat("best", kExtension);
}

bool is_robot(const Setting& settings) {
  const Setting* const name = settings.find("env.name");
  return name != nullptr && name->text == "robot";
}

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

void compare(const Setting& saved, const Setting& wanted, const std::string& prefix) {
  const std::vector<std::string> free = {"total_steps", "threads",    "device",
                                         "evaluation",  "checkpoint", "memory"};
  for (const Setting& before : saved.children) {
    const std::string key = prefix + before.key;
    const Setting* const after = wanted.find(before.key);
    if (after == nullptr || std::ranges::find(free, key) != free.end()) continue;
    if (before.kind == Setting::Kind::kMap) {
      compare(before, *after, key + '.');
    } else if (before.describe() != after->describe()) {
      throw InputError(concat(key, " is ", after->describe(), ", but the run has ",
                              before.describe(), "; a run that has begun can change only ",
                              join(free)));
    }
  }
}

}  // namespace

Checkpoint make_checkpoint(Setting settings, Arrays state) {
  settings.erase("device");
  settings.erase("threads");
  return {to_yaml(settings), std::move(state)};
}

Setting settings_of(const Checkpoint& checkpoint, const fs::path& file) {
  Setting settings = parse_yaml(checkpoint.config, file.string());
  if (const Setting* const model = settings.find("env.model"); model && is_robot(settings)) {
    const fs::path run = absolute(file).lexically_normal().parent_path().parent_path();
    settings.set("env.model", Setting::of((run / model->text).string()));
  }
  return settings;
}

bool holds_run(const fs::path& folder) {
  return exists(folder / kConfigFile) || !list_checkpoints(folder).empty() ||
         exists(best_checkpoint(folder));
}

bool belongs_to_run(const fs::path& file) {
  for (fs::path entry = file; entry.has_relative_path(); entry = entry.parent_path()) {
    const std::string name = entry.filename();
    const bool is_reserved = name == kConfigFile || name == kProgressFile || name == kLock ||
                             name.starts_with("events.out.") || name == kCheckpoints ||
                             (name.starts_with(kModel) && is_directory(entry) && exists(file));
    if (is_reserved && holds_run(entry.parent_path())) return true;
  }
  return false;
}

void require_run(const fs::path& folder) {
  if (!exists(folder)) throw InputError(concat("there is no ", folder.string()));
  if (!exists(folder / kConfigFile)) {
    throw InputError(concat(folder.string(), " is not a run's folder: it has no ", kConfigFile));
  }
}

std::optional<std::pair<fs::path, Checkpoint>> newest_checkpoint(const fs::path& folder) {
  const auto files = list_checkpoints(folder);
  for (const auto& [epoch, file] : files) {
    try {
      return std::pair(file, Checkpoint::read(file));
    } catch (const DamagedCheckpoint& error) {
      if (epoch == files.rbegin()->first) {
        throw InputError(concat(error.what(), ", and there is no earlier checkpoint"));
      }
      std::cerr << concat("warning: ", error.what(), "; using the one before\n");
    }
  }
  const fs::path best = best_checkpoint(folder);
  if (exists(best)) return std::pair(best, Checkpoint::read(best));
  return std::nullopt;
}

void require_same_run(const Setting& saved, const Setting& wanted) { compare(saved, wanted, ""); }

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
  std::string number = std::to_string(epoch);
  number.insert(0, std::max<size_t>(6, number.size()) - number.size(), '0');
  write_atomically(path_ / kCheckpoints / concat(kEpochPrefix, number, kExtension),
                   make_checkpoint(settings_, state).encode());
  for (const auto& [other, file] : list_checkpoints(path_)) {
    // A later epoch can only be a damaged file that a resumed run skipped.
    if (other > epoch || keep-- <= 0) remove(file);
  }
}

void RunFolder::save_best(const Arrays& state) const {
  write_atomically(best_checkpoint(path_), make_checkpoint(settings_, state).encode());
}

}  // namespace keel
