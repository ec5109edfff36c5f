#include <keel/experiments/run/progress.h>

#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <iostream>
#include <utility>

#include <keel/core/text.h>

namespace keel {
namespace {

constexpr size_t kBarWidth = 14;

std::string score(double value) {
  return std::isnan(value) ? "-" : format_fixed(value, std::abs(value) < 1000 ? 1 : 0);
}

std::string duration(double seconds) {
  const int64_t whole = std::llround(std::max(0.0, seconds));
  if (whole < 60) return concat(whole, 's');
  return whole < 3600 ? concat(whole / 60, 'm', whole % 60, 's')
                      : concat(whole / 3600, 'h', whole / 60 % 60, 'm');
}

// What is left of a terminal's line beside the bar. A line that wrapped could not be redrawn.
size_t room_for_text() {
  winsize window{};
  const size_t columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
  return std::max(columns == 0 ? 80 : columns, kBarWidth + 4) - kBarWidth - 4;
}

}  // namespace

Progress::Progress(int64_t first_step, int64_t total_steps)
    : first_step_(static_cast<double>(first_step)),
      total_steps_(static_cast<double>(total_steps)),
      bar_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() { end_line(); }

void Progress::show(const Metrics& epoch) {
  const bool evaluated = !std::isnan(epoch["eval_return"]);
  if (evaluated) last_evaluation_ = epoch["eval_return"];
  if (!std::isnan(epoch["return_mean"])) last_return_ = epoch["return_mean"];
  const double steps = epoch["steps"];
  if (since_start_.seconds() < next_show_ && !evaluated && steps < total_steps_) return;
  next_show_ = since_start_.seconds() + (bar_ ? 0.1 : 5);

  const double rate = (steps - first_step_) / since_start_.seconds();
  const std::string text =
      concat("return ", score(last_return_), "  eval ", score(last_evaluation_), "  ",
             with_commas(std::llround(rate)), " steps/s  ", format_bytes(epoch["memory_allocated"]),
             "  ", duration((total_steps_ - steps) / rate), " left");
  if (!bar_) {
    std::cerr << concat("epoch ", epoch["epoch"], "  steps ", with_commas(std::llround(steps)),
                        "  ", text, '\n');
    return;
  }
  std::string bar(static_cast<size_t>(kBarWidth * std::min(1.0, steps / total_steps_)), '=');
  bar.resize(kBarWidth, ' ');
  constexpr const char* kClearRest = "\033[K";
  std::cerr << concat("\r[", bar, "] ", text.substr(0, room_for_text()), kClearRest);
  line_open_ = true;
  if (steps >= total_steps_) end_line();
}

void Progress::note(const std::string& text) {
  end_line();
  std::cerr << text + '\n';
}

void Progress::end_line() {
  if (std::exchange(line_open_, false)) std::cerr << '\n';
}

}  // namespace keel
