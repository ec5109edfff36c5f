#include <keel/io/formats/tensorboard.h>

#include <fcntl.h>

#include <bit>
#include <chrono>
#include <cmath>

#include <keel/core/checksum.h>
#include <keel/core/text.h>
#include <keel/io/formats/protobuf.h>

// The field numbers are those of TensorFlow's event.proto and summary.proto.
namespace keel {
namespace {

std::chrono::microseconds now() {
  return duration_cast<std::chrono::microseconds>(
      std::chrono::system_clock::now().time_since_epoch());
}

Message event(int64_t step) {
  return Message().float64(1, std::chrono::duration<double>(now()).count()).integer(2, step);
}

std::string with_checksum(std::string_view bytes) {
  const uint32_t masked = std::rotr(crc32c(bytes), 15) + 0xa282ead8;
  return concat(bytes, bytes_of(&masked));
}

std::string record(const Message& message) {
  const uint64_t length = message.bytes().size();
  return with_checksum(bytes_of(&length)) + with_checksum(message.bytes());
}

// TensorBoard reads files in the order of their names.
std::string file_name() {
  const std::string time = std::to_string(now().count());
  return concat("events.out.tfevents.", time.substr(0, time.size() - 6), '.',
                time.substr(time.size() - 6), ".keel");
}

}  // namespace

EventLog::EventLog(const std::filesystem::path& folder, int64_t first_step)
    : file_(folder / file_name(), O_WRONLY | O_CREAT | O_APPEND) {
  const Message session_start = Message().integer(1, 1);
  file_.write(record(event(0).text(3, "brain.Event:2")) +
              record(event(first_step).message(7, session_start)));
}

void EventLog::append(int64_t step, const Metrics& scalars) const {
  Message summary;
  for (const auto& [name, value] : scalars) {
    if (std::isnan(value)) continue;
    summary.message(1, Message().text(1, name).float32(2, static_cast<float>(value)));
  }
  file_.write(record(event(step).message(5, summary)));
}

}  // namespace keel
