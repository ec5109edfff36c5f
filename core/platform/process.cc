#include <keel/core/platform/process.h>

#include <fcntl.h>
#include <sys/prctl.h>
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
namespace {

// Runs between fork and exec, where allocating is unsafe. Returns only on failure. posix_spawn
// would do, but has no way to tie the child's life to its parent's.
void become(char* const* words, int input, const std::filesystem::path& log, pid_t parent) {
  std::signal(SIGTERM, SIG_DFL);
  if (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent) return;
  dup2(input, STDIN_FILENO);
  if (!log.empty()) {
    const int output = open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (output < 0) return;
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
  }
  execvp(words[0], words);
}

}  // namespace

Process::Process(const std::vector<std::string>& arguments, const std::filesystem::path& log) {
  // A socket, because writing to a pipe that the child has closed would raise SIGPIPE.
  std::array<int, 2> input{};
  std::array<int, 2> failure{};  // It carries errno, or closes at a successful exec.
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input.data()) != 0 ||
      pipe2(failure.data(), O_CLOEXEC) != 0) {
    throw Error(concat("cannot start ", arguments[0], ": ", std::strerror(errno)));
  }
  std::vector<char*> words(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) words[i] = const_cast<char*>(arguments[i].c_str());
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ == 0) {
    become(words.data(), input[0], log, parent);
    _exit(::write(failure[1], &errno, sizeof(int)) < 0 ? 1 : 127);
  }
  int error = id_ < 0 ? errno : 0;
  close(input[0]);
  close(failure[1]);
  const bool started = id_ > 0 && read(failure[0], &error, sizeof(error)) <= 0;
  close(failure[0]);
  input_ = input[1];
  if (started) return;
  close(input_);
  if (id_ > 0) reap(true);
  throw InputError(concat("cannot start ", arguments[0], ": ", std::strerror(error)));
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
