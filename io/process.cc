#include <keel/io/process.h>

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {

Process::Process(const std::vector<std::string>& arguments, const std::filesystem::path& log) {
  // A socket, because writing to a pipe that the child has closed would raise SIGPIPE.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error(concat("cannot start ", arguments[0], ": ", std::strerror(errno)));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
  if (!log.empty()) {
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                     O_WRONLY | O_CREAT | O_APPEND, 0666);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }
  std::vector<char*> words(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) words[i] = const_cast<char*>(arguments[i].c_str());
  const int error =
      posix_spawnp(&id_, arguments[0].c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[0]);
  if (error != 0) {
    close(ends[1]);
    throw InputError(concat("cannot start ", arguments[0], ": ", std::strerror(error)));
  }
  input_ = ends[1];
}

Process::~Process() {
  terminate();
  wait();
}

bool Process::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = send(input_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) bytes.remove_prefix(sent);
  }
  return true;
}

int Process::wait() {
  if (input_ >= 0) close(std::exchange(input_, -1));
  return reap(true).value_or(1);
}

void Process::terminate() const {
  if (!status_) kill(id_, SIGTERM);
}

std::optional<int> Process::reap(bool block) {
  while (!status_) {
    int raw = 0;
    const pid_t ended = waitpid(id_, &raw, block ? 0 : WNOHANG);
    if (ended == 0) break;
    if (ended > 0) status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
    if (ended < 0 && errno != EINTR) status_ = 1;
  }
  return status_;
}

}  // namespace keel
