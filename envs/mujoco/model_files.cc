#include <keel/envs/mujoco/model_files.h>

#include <algorithm>
#include <fstream>
#include <mutex>
#include <ranges>

#include <keel/core/checksum.h>
#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/model_limits.h>

namespace keel {
namespace {

namespace fs = std::filesystem;

fs::path absolute_files_folder(fs::path model) { return model += ".files"; }

bool is_mjcf(const std::string& bytes) { return bytes.find("<mujoco") != std::string::npos; }

// ROS names a mesh as package://NAME/PATH. The package's folder holds the model, or is beside one
// that does.
void find_packages(mjSpec& spec, const fs::path& folder) {
  constexpr std::string_view kScheme = "package://";
  for (mjsElement* mesh = mjs_firstElement(&spec, mjOBJ_MESH); mesh != nullptr;
       mesh = mjs_nextElement(&spec, mesh)) {
    const std::string name = mjs_getString(mjs_asMesh(mesh)->file);
    if (!name.starts_with(kScheme)) continue;
    const std::string whole = name.substr(kScheme.size());
    fs::path up;
    bool found = false;
    for (auto level = folder.begin(); level != folder.end() && !found; ++level, up /= "..") {
      for (const fs::path& path : {up / whole.substr(whole.find('/') + 1), up / whole}) {
        if (std::error_code unreadable; found || !is_regular_file(folder / path, unreadable))
          continue;
        mjs_setString(mjs_asMesh(mesh)->file, path.c_str());
        found = true;
      }
    }
  }
}

// Serves MuJoCo a model's files from disk, and keeps them. That is the only way to learn every file
// that a model uses, however it names them.
//
// MuJoCo resolves ".." before it asks for a file, which would hide a path that climbs out of a
// folder and comes back in by name. So it is told that the model's folder is /.keel/.up/.up/...,
// with an .up for each real folder. Those left in a name say how far the path climbed.
class FileServer {
 public:
  explicit FileServer(const fs::path& model) : model_(model) {
    folders_ = {{"/.keel", "/"}};
    for (const fs::path& name : model.parent_path().relative_path()) {
      folders_.push_back({folders_.back().alias / ".up", folders_.back().real / name});
    }
    highest_ = folders_.size() - 1;
    provider_.data = this;
    provider_.open = [](mjResource* file) { return server_of(*file).open(*file) ? 1 : 0; };
    provider_.close = [](mjResource* file) { server_of(*file).close(*file); };
    provider_.read = [](mjResource* file, const void** buffer) {
      const auto& bytes = *static_cast<const std::string*>(file->data);
      *buffer = bytes.data();
      return static_cast<int>(bytes.size());
    };
    // Different models share aliases, so MuJoCo's cache of assets must not go by them.
    provider_.modified = [](const mjResource*, const char*) { return 1; };
    provider_.mount = provider_.unmount = [](mjResource*) { return 1; };

    mj_defaultVFS(&file_system_);
    mj_mountVFS(&file_system_, folders_.front().alias.c_str(), &provider_);
    std::error_code unlisted;  // MuJoCo cannot mount "/" itself.
    for (const auto& top : fs::directory_iterator("/", unlisted)) {
      mj_mountVFS(&file_system_, top.path().c_str(), &provider_);
    }
  }
  ~FileServer() { mj_deleteVFS(&file_system_); }
  FileServer(const FileServer&) = delete;
  FileServer& operator=(const FileServer&) = delete;

  Model compile(std::vector<std::string>& warnings, const SpecEdit& edit) {
    try {
      Model model = compile_file(folders_.back().alias / model_.filename(), file_system_, warnings,
                                 [&](mjSpec& spec) {
                                   find_packages(spec, model_.parent_path());
                                   if (edit) edit(spec);
                                 });
      for (std::string& warning : warnings) warning = with_real_paths(warning);
      return model;
    } catch (const InputError& error) {
      throw InputError(refusal_.empty() ? with_real_paths(error.what()) : refusal_);
    }
  }

  // The lowest folder that no relative path left.
  [[nodiscard]] const fs::path& root() const { return folders_[highest_].real; }

  std::map<fs::path, std::string> files;

 private:
  struct Folder {
    fs::path alias;
    fs::path real;
  };

  static FileServer& server_of(const mjResource& file) {
    return *static_cast<FileServer*>(file.provider->data);
  }

  bool open(mjResource& file) {
    const fs::path name = fs::path(file.name).lexically_normal();
    fs::path path = absolute_files_folder(model_) / name.relative_path();
    size_t level = folders_.size() - 1;
    bool is_relative = false;
    for (size_t i = 0; i < folders_.size(); ++i) {
      if (!name.string().starts_with((folders_[i].alias / "").string())) break;
      path = folders_[i].real / name.lexically_relative(folders_[i].alias);
      level = i;
      is_relative = true;
    }
    std::error_code missing;
    const fs::path source = is_relative || exists(path, missing) ? path : name;
    std::ifstream stream;
    if (is_regular_file(source, missing)) stream.open(source, std::ios::binary);
    if (!stream.is_open()) return false;

    const std::lock_guard lock(mutex_);  // MuJoCo loads assets on several threads.
    highest_ = std::min(highest_, level);
    using Bytes = std::istreambuf_iterator<char>;
    std::string& bytes = files.try_emplace(path, Bytes(stream), Bytes()).first->second;
    if (is_mjcf(bytes) && !admit(source, bytes)) return false;
    file.data = &bytes;
    return true;
  }

  void close(mjResource& file) {
    const std::lock_guard lock(mutex_);
    if (file.data != nullptr && is_mjcf(*static_cast<const std::string*>(file.data))) --depth_;
    file.data = nullptr;
  }

  // An exception cannot pass through MuJoCo, so a refusal waits until the compile has failed.
  bool admit(const fs::path& file, const std::string& mjcf) {
    copies_ += std::max(1.0, count_copies(mjcf));
    if (refusal_.empty() && depth_ >= kDeepestModel) {
      refusal_ = concat(file.string(), " names itself, or its files nest deeper than the limit of ",
                        kDeepestModel);
    } else if (refusal_.empty() && copies_ > kMostModelCopies) {
      refusal_ = concat(file.string(),
                        " takes the model's files and counted copies (replicate, "
                        "flexcomp) past the limit of ",
                        with_commas(kMostModelCopies));
    }
    depth_ += refusal_.empty() ? 1 : 0;
    return refusal_.empty();
  }

  [[nodiscard]] std::string with_real_paths(std::string message) const {
    for (const auto& [alias, real] : std::views::reverse(folders_)) {
      message = replace_all(message, (alias / "").string(), (real / "").string());
    }
    return message;
  }

  fs::path model_;
  std::vector<Folder> folders_;  // From "/" down to the model's.
  size_t highest_;
  mjpResourceProvider provider_{};
  mjVFS file_system_{};
  std::mutex mutex_;
  int depth_ = 0;
  double copies_ = 0;
  std::string refusal_;
};

}  // namespace

ModelFiles::ModelFiles(const fs::path& file, const SpecEdit& edit) {
  if (!is_regular_file(file)) throw InputError(concat("there is no file ", file.string()));
  const fs::path whole = absolute(file).lexically_normal();
  FileServer server(whole);
  model = server.compile(warnings, edit);
  for (auto& [path, bytes] : server.files) {
    contents[path.lexically_relative(server.root())] = std::move(bytes);
  }
  main = whole.lexically_relative(server.root());
}

uint32_t ModelFiles::checksum() const {
  const std::string left_out = absolute_files_folder(main) / "";
  std::string all;
  for (const auto& [path, bytes] : contents) {
    if (!path.string().starts_with(left_out)) all += bytes;
  }
  std::erase(all, '\r');  // Git may change line ends on the way to another machine.
  return crc32c(all);
}

}  // namespace keel
