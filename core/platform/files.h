#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace keel {

/// An open file descriptor. Failures throw Error with the path and the system's reason.
class File {
 public:
  /// `flags` are those of open(2).
  File(std::filesystem::path path, int flags);
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// A path to this very file or folder, whatever it is renamed to, and whatever takes its name.
  [[nodiscard]] std::filesystem::path handle() const;
  void write(std::string_view bytes) const;
  /// Returns once what was written would survive a power cut.
  void sync() const;
  /// Takes an exclusive lock, which lasts until the process ends or closes the file.
  [[nodiscard]] bool try_lock() const;

 private:
  [[noreturn]] void fail(const char* action) const;

  std::filesystem::path path_;
  int descriptor_;
};

/// `path` for a message, with any `File::handle` in it replaced by the name that it now has.
std::string shown_path(const std::filesystem::path& path);

/// Throws InputError if `path` is missing, a folder, unreadable, or longer than `limit` bytes.
std::string read_file(const std::filesystem::path& path, size_t limit);

/// Where a write to `path` would go: the end of any symbolic links, even if nothing is there yet.
std::filesystem::path follow_links(std::filesystem::path path);

/// A name for a temporary file beside `path`. It is hidden, and none that a user would choose.
std::filesystem::path temporary_name(const std::filesystem::path& path);

/// Whatever happens, the file then holds either its old contents or all of `bytes`. A symbolic link
/// is written through.
void write_atomically(const std::filesystem::path& name, std::string_view bytes);

}  // namespace keel
