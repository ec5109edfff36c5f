// Any bytes are a checkpoint or an InputError. scripts/fuzz runs this under libFuzzer.
#include <keel/io/formats/checkpoint.h>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  keel::seal_checkpoint(bytes);  // Or hardly any input would get past the checksum.
  static_cast<void>(keel::Checkpoint::decode(bytes, "a").encode());
  return 0;
} catch (const keel::InputError&) {
  return 0;
}
