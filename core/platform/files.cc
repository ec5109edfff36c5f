#include <keel/core/platform/files.h>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>
#include <utility>

#include <keel/core/checksum.h>
#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {

namespace fs = std::filesystem;

constexpr std::string_view kHandles = "/proc/self/fd/";

File::File(fs::path path, int flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail("open");
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File& File::operator=(File&& other) noexcept {
  path_.swap(other.path_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

fs::path File::handle() const { return concat(kHandles, descriptor_); }

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail("write");
    if (written > 0) bytes.remove_prefix(written);
  }
}

void File::sync() const {
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail("write");
}

// Some cluster file systems have no locks. Refusing to run there would help nobody.
bool File::try_lock() const {
  return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void File::fail(const char* action) const {
  const std::string reason = std::strerror(errno);
  throw Error(concat("cannot ", action, ' ', shown_path(path_), ": ", reason));
}

std::string shown_path(const fs::path& path) {
  std::error_code gone;
  const fs::path named = path.string().starts_with(kHandles) ? proximate(path, gone) : path;
  return gone ? path : named;
}

std::string read_file(const fs::path& path, size_t limit) {
  std::error_code ignored;
  if (is_directory(path, ignored))
    throw InputError(concat(path.string(), " is a folder, not a file"));
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw InputError(concat("cannot read ", path.string(), ": ", std::strerror(errno)));
  const auto require_within_limit = [&](uintmax_t size) {
    if (size <= limit) return;
    throw InputError(concat(shown_path(path), " is larger than the limit of ",
                            format_bytes(static_cast<double>(limit))));
  };
  if (is_regular_file(path, ignored)) require_within_limit(file_size(path));
  std::string bytes;
  std::array<char, 1 << 16> buffer{};
  while (stream.read(buffer.data(), buffer.size()), stream.gcount() > 0) {
    require_within_limit(bytes.append(buffer.data(), stream.gcount()).size());  // As for a pipe.
  }
  return bytes;
}

fs::path follow_links(fs::path path) {
  static_cast<void>(status(path));  // It throws if the links form a loop.
  while (is_symlink(path)) path = path.parent_path() / read_symlink(path);
  return path;
}

fs::path temporary_name(const fs::path& path) {
  return path.parent_path() / concat(".keel-", crc32c(path.filename().string()), ".partial");
}

void write_atomically(const fs::path& name, std::string_view bytes) {
  if (exists(name) && !is_regular_file(name)) {  // Renaming would replace a device or a pipe.
    File(name, O_WRONLY).write(bytes);
    return;
  }
  const fs::path path = follow_links(name);
  const fs::path partial = temporary_name(path);
  try {
    const File file(partial, O_WRONLY | O_CREAT | O_TRUNC);
    file.write(bytes);
    file.sync();
    rename(partial, path);
  } catch (...) {
    std::error_code ignored;
    remove(partial, ignored);
    throw;
  }
  File(absolute(path).parent_path(), O_RDONLY | O_DIRECTORY).sync();
}

}  // namespace keel
