#pragma once

#include <string>

#include <keel/envs/environment.h>

// How Keel itself uses a Task.
namespace keel {

/// One instance. Throws InputError if its spaces are not those that the task states.
std::unique_ptr<Environment> make_environment(const Task& task);
Spaces spaces_of(const Task& task);
/// Throws InputError, naming the task, if `actual` differs from the spaces that it states.
void require_stated_spaces(const Task& task, const Spaces& actual);

/// Empties `values`, and has `environment` fill them.
void read_channels(const Environment& environment, const Channels& channels, bool after_reset,
                   ChannelValues& values);
/// A sentence on the first list of the wrong size or value that is not finite, or else nothing.
std::string channel_fault(const Channels& channels, const ChannelValues& values, bool after_reset);

}  // namespace keel
