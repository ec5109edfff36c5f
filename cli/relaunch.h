#pragma once

#include <optional>

#include <keel/cli/arguments.h>

// `memcheck` runs itself again, in a new process, when this one will not do. Each of these returns
// that process's status, or nothing if it cannot: under MPI, or if the program gave `launch`
// another command line than its own.
namespace keel {

/// With `flag` added.
std::optional<ExitStatus> relaunch_with(const std::string& flag, const Arguments& arguments);

/// With keel::heap_tracking's wrapper of `malloc` preloaded. Nothing if that is not needed.
std::optional<ExitStatus> relaunch_with_heap_tracking(const Arguments& arguments);

}  // namespace keel
