#include <keel/core/platform/files.h>

#include <keel/io/formats/checkpoint.h>
#include <keel/io/formats/csv.h>

#include "support/fixtures.h"

namespace keel {
namespace {

int64_t bytes_read_so_far() {
  std::string label;
  int64_t bytes = 0;
  std::ifstream("/proc/self/io") >> label >> bytes;
  return bytes;
}

TEST(Files, OneOverItsLimitIsRefusedUnread) {
  TemporaryFolder folder;
  const auto file = folder.write("large", "");
  const int64_t before = bytes_read_so_far();
  resize_file(file, (uintmax_t{4} << 30) + 1);
  EXPECT_THAT(message_of([&] { Table::read(file); }), HasSubstr("limit of 4.0 GiB"));
  resize_file(file, (uintmax_t{16} << 30) + 1);
  EXPECT_THAT(message_of([&] { Checkpoint::read(file); }), HasSubstr("limit of 16.0 GiB"));
  EXPECT_LT(bytes_read_so_far() - before, 1 << 20);
  EXPECT_THAT(message_of([] { read_file("/dev/zero", 1024); }), HasSubstr("limit of 1.0 KiB"));
}

}  // namespace
}  // namespace keel
