#include <keel/io/formats/checkpoint.h>

#include <sys/resource.h>

#include <csignal>

#include <keel/core/platform/files.h>

#include "support/properties.h"

namespace keel {
namespace {

const Checkpoint kSmall{"seed: 1\n", {{"a", {"U8", {3}, "abc"}}, {"b", {"F64", {}, "12345678"}}}};

std::string refusal(const std::string& bytes) {
  return message_of([&] { Checkpoint::decode(bytes, "file"); });
}

TEST(Checkpoint, EveryFlippedByteAndEveryCutIsRefused) {
  const std::string whole = kSmall.encode();
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 0x20;
    EXPECT_THAT(refusal(flipped), HasSubstr("checksum")) << i;
    EXPECT_THAT(refusal(whole.substr(0, i)), HasSubstr("checksum")) << i;
  }
}

TEST(Checkpoint, ALaterFormatIsNotMistakenForDamage) {
  std::string bytes = kSmall.encode();
  bytes[bytes.find("keel_format") + 14] = '9';
  seal_checkpoint(bytes);
  EXPECT_EQ(refusal(bytes),
            "file has checkpoint format 9, and this Keel reads up to 3; use a later Keel");
}

TEST(Checkpoint, AnyArraysComeBackAsTheyWent) {
  EXPECT_TRUE(holds([](const std::map<uint32_t, std::vector<double>>& contents) {
    Checkpoint checkpoint{"config", {}};
    checkpoint.arrays = State::save([&](const State& state) {
      for (auto [key, values] : contents) state.add("\"é" + std::to_string(key), values);
    });
    return Checkpoint::decode(checkpoint.encode(), "file").arrays == checkpoint.arrays;
  }));
}

TEST(Checkpoint, AnEditedFileWithAGoodChecksumIsReadOrRefused) {
  EXPECT_TRUE(holds([](uint16_t place, uint8_t digit) {
    std::string bytes = kSmall.encode();
    bytes[place % bytes.size()] = "0123456789-[]{}\",e"[digit % 18];
    seal_checkpoint(bytes);
    try {
      size_t total = 0;
      for (const auto& [name, array] : Checkpoint::decode(bytes, "file").arrays)
        total += array.bytes.size();
      return total <= 11;
    } catch (const InputError& error) {
      return std::string_view(error.what()).starts_with("file ");
    }
  }));
}

TEST(Checkpoint, AFullDiskLeavesThePreviousFile) {
  const TemporaryFolder folder;
  write_atomically(folder / "file", kSmall.encode());
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tiny{100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tiny);
  const std::string message =
      message_of<Error>([&] { write_atomically(folder / "file", std::string(1000, 'x')); });
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(message, HasSubstr("cannot write"));
  EXPECT_TRUE(Checkpoint::read(folder / "file").arrays == kSmall.arrays);
  EXPECT_FALSE(exists(folder / "file.partial"));
}

// In quadratic time this would take minutes.
TEST(Checkpoint, HoldsTheArraysOfManyEnvironments) {
  Checkpoint many{"config", {}};
  for (int i = 0; i < 60000; ++i) many.arrays["sampler/env" + std::to_string(i)] = {"U8", {}, "a"};
  EXPECT_TRUE(Checkpoint::decode(many.encode(), "file").arrays == many.arrays);
}

TEST(Checkpoint, ADeeplyNestedHeaderIsRefused) {
  std::string bytes = Checkpoint{std::string(200000, '#'), {}}.encode();
  bytes.replace(bytes.find('#') - 1, 200002, std::string(100001, '[') + std::string(100001, ']'));
  seal_checkpoint(bytes);
  EXPECT_THAT(refusal(bytes), HasSubstr("file is damaged"));
}

}  // namespace
}  // namespace keel
