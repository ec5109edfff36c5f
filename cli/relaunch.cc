#include <keel/cli/relaunch.h>

#include <fcntl.h>
#include <unistd.h>

#include <fstream>

#include <keel/core/platform/files.h>
#include <keel/core/platform/plugin.h>
#include <keel/core/platform/process.h>
#include <keel/core/text.h>
#include <keel/memory/heap.h>
#include <keel/memory/ledger.h>

namespace keel {
namespace {

// Set in a process whose wrapper is preloaded, to the LD_PRELOAD that the user had.
constexpr const char* kEarlierPreload = "KEEL_EARLIER_PRELOAD";

std::optional<ExitStatus> relaunch(const std::vector<std::string>& variables,
                                   const std::vector<std::string>& flags,
                                   const Arguments& arguments) {
  std::vector<std::string> words;
  std::ifstream own("/proc/self/cmdline");
  for (std::string word; std::getline(own, word, '\0');) words.push_back(word);
  const auto command = std::ranges::find(words, "memcheck");
  const bool is_launcher =
      command - words.begin() == 1 || arguments.self.size() > 1;  // The latter is Python.
  if (command == words.end() || !is_launcher || arguments.ranks.size() > 1) return std::nullopt;
  words.insert(command + 1, flags.begin(), flags.end());
  words[0] = arguments.self.size() > 1 ? arguments.self[0] : concat("/proc/", getpid(), "/exe");
  words.insert(words.begin(), variables.begin(), variables.end());
  words.insert(words.begin(), "env");
  const int status = Process(words).wait();
  return status <= kMemoryGrew ? static_cast<ExitStatus>(status) : kFailed;
}

}  // namespace

std::optional<ExitStatus> relaunch_with(const std::string& flag, const Arguments& arguments) {
  return relaunch({}, {flag}, arguments);
}

std::optional<ExitStatus> relaunch_with_heap_tracking(const Arguments& arguments) {
  if (const char* const earlier = std::getenv(kEarlierPreload)) {
    setenv("LD_PRELOAD", earlier, 1);  // Any child must start without the wrapper.
    unsetenv(kEarlierPreload);
    return std::nullopt;
  }
  const std::filesystem::path wrapper = plugin_file("heap");
  if (Ledger::sees_heap() || !heap_responds() || !exists(wrapper)) return std::nullopt;
  // LD_PRELOAD cannot hold a path with a space or a colon. The wrapper finds its libraries from its
  // folder, so that is what gets another name.
  const File folder(wrapper.parent_path(), O_RDONLY | O_DIRECTORY);
  const std::string handle = concat("/proc/", getpid(), "/fd/", folder.handle().filename().string(),
                                    '/', wrapper.filename().string());
  const char* const earlier = std::getenv("LD_PRELOAD") != nullptr ? std::getenv("LD_PRELOAD") : "";
  return relaunch(
      {concat(kEarlierPreload, '=', earlier), concat("LD_PRELOAD=", handle, ' ', earlier)}, {},
      arguments);
}

}  // namespace keel
