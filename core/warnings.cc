#include <keel/core/warnings.h>

#include <iostream>
#include <mutex>

namespace keel {
namespace {

std::mutex warning_mutex;
std::function<void(const std::string&)> warning_handler;

}  // namespace

void warn(const std::string& message) {
  const std::lock_guard lock(warning_mutex);
  if (warning_handler) return warning_handler(message);
  std::cerr << "warning: " + message + '\n';
}

void on_warning(std::function<void(const std::string&)> handler) {
  const std::lock_guard lock(warning_mutex);
  warning_handler = std::move(handler);
}

}  // namespace keel
