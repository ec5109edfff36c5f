#pragma once

#include <exception>
#include <string>

namespace keel {

/// An exception's message without the stack trace that LibTorch appends, which buries the cause.
inline std::string cause_of(const std::exception& error) {
  const std::string message = error.what();
  return message.substr(0, message.find("\nException raised from"));
}

}  // namespace keel
