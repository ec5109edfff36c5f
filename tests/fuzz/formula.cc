// Any bytes are a formula that runs, or a FormulaError. scripts/fuzz runs this under libFuzzer.
#include <keel/envs/robot/formula.h>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  keel::Program program;
  const keel::Names names = {
      {"x", program.allocate(3)}, {"action", program.allocate(12)}, {"dt", program.constant(0.02)}};
  keel::compile_formula({reinterpret_cast<const char*>(data), size}, names, program);
  keel::Program::Memory memory = program.initial_memory();
  program.run(memory);
  program.remember(memory);
  return 0;
} catch (const keel::FormulaError& error) {
  if (error.position > size) __builtin_trap();
  return 0;
}
