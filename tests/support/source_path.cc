#include "support/source_path.h"

namespace keel {

std::string source_path(const std::string& relative) { return KEEL_SOURCE_DIR "/" + relative; }

}  // namespace keel
