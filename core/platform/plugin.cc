#include <keel/core/platform/plugin.h>

#include <dlfcn.h>

#include <filesystem>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {

std::filesystem::path library_holding(const void* constant) {
  Dl_info library{};
  return dladdr(constant, &library) != 0 ? library.dli_fname : "";
}

std::filesystem::path plugin_file(const std::string& name) {
  static const char kAnchor = 0;
  return library_holding(&kAnchor).replace_filename(concat("libkeel_", name, ".so"));
}

void* load_plugin(const std::string& name, const char* symbol, const std::string& purpose) {
  const std::filesystem::path file = plugin_file(name);
  if (!exists(file)) {
    throw InputError(
        concat(purpose, ", and this Keel was built without it (there is no ", file.string(), ")"));
  }
  void* const handle = dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* const address = handle != nullptr ? dlsym(handle, symbol) : nullptr;
  if (address == nullptr) throw InputError(concat(purpose, ", which did not load: ", dlerror()));
  return address;
}

}  // namespace keel
