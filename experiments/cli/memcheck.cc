#include <iostream>

#include <keel/experiments/cli/support.h>
#include <keel/experiments/trainer.h>

namespace keel {

ExitStatus memcheck_command(const Arguments& arguments) {
  const LeakReport report =
      memcheck(read_config(arguments), {arguments.warm_up, arguments.repeats});
  std::cout << (arguments.json ? report.json() + '\n' : report.text());
  return report.leaks() ? kMemoryGrew : kDone;
}

}  // namespace keel
