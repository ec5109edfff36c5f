#include <keel/experiments/run/stored_run.h>

#include <mujoco/mujoco.h>

#include <algorithm>

#include <keel/core/platform/files.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/experiments/run/migration.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExtension = ".safetensors";
constexpr std::string_view kEpochPrefix = "epoch-";

// A run whose copy of its model was broken gets another when it resumes, which only its config
// names.
std::optional<std::string> newer_copy(const fs::path& run, const Setting& stored) {
  try {
    const Setting config = read_yaml(run / kConfigFile);
    const Setting* const model = config.find("env.model");
    const Setting* const checksum = config.find("env.model_checksum");
    if (model != nullptr && checksum != nullptr &&
        checksum->text == stored.find("env.model_checksum")->text) {
      return model->text;
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a checkpoint needs no config.
  }
  return std::nullopt;
}

}  // namespace

std::map<int64_t, fs::path, std::greater<>> list_checkpoints(const fs::path& folder) {
  std::map<int64_t, fs::path, std::greater<>> files;
  std::error_code none_yet;
  for (const auto& entry : fs::directory_iterator(folder / kCheckpoints, none_yet)) {
    const fs::path& file = entry.path();
    const std::string name = file.stem().string();
    if (file.extension() != kExtension || !name.starts_with(kEpochPrefix) || !exists(file))
      continue;
    const auto epoch = parse_integer(name.substr(kEpochPrefix.size()));
    if (epoch && (!files.contains(*epoch) || file == epoch_checkpoint(folder, *epoch)))
      files[*epoch] = file;
  }
  return files;
}

fs::path epoch_checkpoint(const fs::path& folder, int64_t epoch) {
  std::string number = std::to_string(epoch);
  number.insert(0, std::max<size_t>(6, number.size()) - number.size(), '0');
  return folder / kCheckpoints / concat(kEpochPrefix, number, kExtension);
}

fs::path best_checkpoint(const fs::path& folder) {
  return folder / kCheckpoints / concat("best", kExtension);
}

Checkpoint make_checkpoint(Setting settings, Arrays state) {
  settings.erase("device");
  settings.erase("threads");
  return {to_yaml(settings), std::move(state), mj_versionString()};
}

Setting settings_of(const Checkpoint& checkpoint, const fs::path& file) {
  Setting settings = migrated(parse_yaml(checkpoint.config, file.string()), checkpoint.format);
  if (has_model(settings)) {
    const fs::path named = absolute(file).lexically_normal();
    const bool in_a_run = named.parent_path().filename() == kCheckpoints;
    const fs::path run =
        (in_a_run ? named : follow_links(named)).lexically_normal().parent_path().parent_path();
    settings.set(
        "env.model",
        Setting::of(run / newer_copy(run, settings).value_or(settings.find("env.model")->text)));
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
                             name == kAlarmFile || name.starts_with("events.out.") ||
                             name.starts_with("progress-unreadable-") || name == kCheckpoints ||
                             (name.starts_with(kModel) && is_directory(entry) && exists(file));
    if (is_reserved && holds_run(entry.parent_path())) return true;
  }
  return false;
}

void require_run(const fs::path& folder) {
  if (!exists(folder)) throw InputError(concat("there is no ", folder.string()));
  if (!holds_run(folder)) {
    throw InputError(concat(folder.string(), " is not a run's folder: it has no ", kConfigFile,
                            " and no checkpoint"));
  }
}

std::optional<std::pair<fs::path, Checkpoint>> newest_checkpoint(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& [epoch, file] : list_checkpoints(folder)) files.push_back(file);
  if (exists(best_checkpoint(folder))) files.push_back(best_checkpoint(folder));
  for (size_t i = 0; i < files.size(); ++i) {
    try {
      return std::pair(files[i], Checkpoint::read(files[i]));
    } catch (const DamagedCheckpoint& error) {
      if (i + 1 == files.size()) {
        throw InputError(concat(error.what(), ", and there is no earlier checkpoint"));
      }
      warn(concat(error.what(), "; using ",
                  files[i + 1] == best_checkpoint(folder) ? "the best" : "the one before"));
    }
  }
  return std::nullopt;
}

std::pair<fs::path, Checkpoint> find_checkpoint(const fs::path& source) {
  if (is_regular_file(source)) return {source, Checkpoint::read(source)};
  require_run(source);
  auto newest = newest_checkpoint(source);
  if (!newest) throw InputError(concat(source.string(), " has no checkpoint yet"));
  return std::move(*newest);
}

Setting run_settings(const fs::path& folder) {
  const fs::path file = folder / kConfigFile;
  if (!exists(file) || is_empty(file)) {
    if (const auto newest = newest_checkpoint(folder))
      return settings_of(newest->second, newest->first);
  }
  return migrated(read_yaml(file), /*format=*/1);  // Only a file of an earlier format lacks a key.
}

ConfigSources read_sources(const std::vector<std::string>& words,
                           const std::vector<std::string>& overrides) {
  ConfigSources sources{.overrides = parse_overrides(overrides)};
  if (words.size() == 2) {
    sources.file.set("algo.name", Setting::of(words[0]));
    sources.file.set("env.name", Setting::of(words[1]));
    return sources;
  }
  const Setting settings = read_yaml(words.at(0));
  const auto is_a_runs = [&](const fs::path& file) {
    const fs::path folder = absolute(file).parent_path();
    // Only Keel writes env.spaces.
    return file.filename() == kConfigFile &&
           (settings.find("env.spaces") != nullptr || exists(folder / kProgressFile) ||
            !list_checkpoints(folder).empty() || exists(best_checkpoint(folder)));
  };
  if (is_a_runs(words[0]) || is_a_runs(follow_links(words[0]))) {
    sources.stored = migrated(settings, /*format=*/1);
  } else {
    sources.file = settings;
  }
  return sources;
}

fs::path unused_folder(const Setting& settings) {
  std::string name = concat(settings.find("algo.name")->text, '-', settings.find("env.name")->text,
                            "-seed", settings.find("seed")->text);
  std::ranges::replace_if(name, [](char letter) { return letter == '/' || letter == ':'; }, '-');
  fs::path folder = "runs/" + name;
  for (int copy = 2; exists(folder); ++copy) folder = concat("runs/", name, '-', copy);
  return folder;
}

}  // namespace keel
