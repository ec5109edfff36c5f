#pragma once

#include <filesystem>
#include <string>

namespace keel {

/// The file of the shared library or program that `constant` is part of.
std::filesystem::path library_holding(const void* constant);

/// Where libkeel_`name`.so would be: beside Keel's library.
std::filesystem::path plugin_file(const std::string& name);

/// Loads that plugin, for good, and returns one of its symbols.
/// MPI and OpenGL live in plugins, so that runs without them neither need nor load them.
/// Throws InputError, which begins with `purpose`, if the plugin or a library it needs is missing.
void* load_plugin(const std::string& name, const char* symbol, const std::string& purpose);

}  // namespace keel
