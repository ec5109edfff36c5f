#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace keel {

/// A child process, started without a shell, so its arguments stay text. It gets SIGTERM if the
/// thread that started it dies.
class Process {
 public:
  /// Looks `arguments[0]` up on the PATH, and throws InputError if it cannot start. If `log` is
  /// given, the child's output is appended to it.
  explicit Process(const std::vector<std::string>& arguments,
                   const std::filesystem::path& log = {});
  /// Asks a child that still runs to stop, and waits for it.
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Writes to its standard input. Returns false if it no longer reads.
  [[nodiscard]] bool write(std::string_view bytes) const;
  /// Its exit status, or 128 plus the signal that ended it, once it has ended.
  std::optional<int> poll() { return reap(false); }
  /// Closes its standard input and waits.
  int wait();
  void terminate() const;

 private:
  std::optional<int> reap(bool block);

  pid_t id_ = 0;
  int input_ = -1;
  std::optional<int> status_;
};

}  // namespace keel
