#include <keel/envs/mujoco/error_scope.h>

#include <atomic>
#include <mutex>

#include <keel/core/errors.h>
#include <keel/envs/mujoco/mjcf.h>

namespace keel {
namespace {

thread_local int open_scopes = 0;
constinit std::atomic<mjfLogHandler> programs_handler = nullptr;
constinit std::mutex handler_mutex;
constinit int handler_holders = 0;

void handle_message(const mjLogMessage* message) {
  if (open_scopes == 0) {
    if (const mjfLogHandler next = programs_handler) next(message);
  } else if (message->level == mjLOG_ERROR) {
    throw Error("MuJoCo: " + with_advice(message->subject));
  }
}

void release_handler(void* /*token*/) {
  const std::lock_guard lock(handler_mutex);
  if (--handler_holders > 0) return;
  // The program may have set another since.
  if (const mjfLogHandler last = mju_setLogHandler(programs_handler); last != handle_message) {
    mju_setLogHandler(last);
  }
}

}  // namespace

std::shared_ptr<void> hold_mujoco_handler() {
  const std::lock_guard lock(handler_mutex);
  if (handler_holders++ == 0) {
    const mjfLogHandler earlier = mju_setLogHandler(handle_message);
    if (earlier != handle_message) programs_handler = earlier;
  }
  return {nullptr, release_handler};
}

MujocoErrorScope::MujocoErrorScope(std::shared_ptr<void> handler) : handler_(std::move(handler)) {
  ++open_scopes;
}

MujocoErrorScope::~MujocoErrorScope() { --open_scopes; }

}  // namespace keel
