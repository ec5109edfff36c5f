#include <keel/io/formats/checkpoint.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

#include <keel/core/checksum.h>
#include <keel/core/platform/files.h>
#include <keel/core/text.h>

namespace keel {
namespace {

// Not ordered_json, whose objects take quadratic time to fill.
using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

// The checksum stands at a fixed place, so it is checked before anything is parsed.
constexpr size_t kLengthBytes = 8;
constexpr std::string_view kOpening = R"({"__metadata__":{"crc32c":")";
constexpr size_t kChecksumAt = kLengthBytes + kOpening.size();
constexpr size_t kChecksumDigits = 8;
constexpr size_t kLargestFile = size_t{16} << 30;
constexpr const char* kMujocoOfFormat1 = "3.12.0";

bool has_opening(std::string_view bytes) {
  return bytes.size() >= kChecksumAt + kChecksumDigits &&
         bytes.substr(kLengthBytes).starts_with(kOpening);
}

// Of every byte but its own digits.
std::string checksum(std::string_view bytes) {
  constexpr size_t kAfter = kChecksumAt + kChecksumDigits;
  uint32_t crc = crc32c(bytes.substr(kAfter), crc32c(bytes.substr(0, kChecksumAt)));
  std::string digits(kChecksumDigits, '0');
  for (size_t i = kChecksumDigits; i-- > 0; crc >>= 4) digits[i] = "0123456789abcdef"[crc & 15];
  return digits;
}

int64_t element_bytes(const std::string& type) {
  if (type == "BOOL") return 1;
  if (type == "BF16") return 2;
  const int64_t bits = type.empty() ? 0 : parse_integer(type.substr(1)).value_or(0);
  return bits == 8 || bits == 16 || bits == 32 || bits == 64 ? bits / 8 : 0;
}

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// `unclaimed` stops arrays that overlap from taking more memory than the file does.
Array decode_array(const Json& entry, std::string_view data, size_t& unclaimed) {
  Array array{entry.at("dtype"), entry.at("shape").get<std::vector<int64_t>>(), {}};
  const auto [begin, end] = entry.at("data_offsets").get<std::pair<size_t, size_t>>();
  auto bytes = static_cast<double>(element_bytes(array.type));
  bool valid = bytes > 0 && begin <= end && end <= data.size() && end - begin <= unclaimed;
  for (const int64_t size : array.shape) {
    valid &= size >= 0;
    bytes *= static_cast<double>(size);
  }
  if (!valid || bytes != static_cast<double>(end - begin)) {
    throw std::invalid_argument("an array's type, shape and place disagree");
  }
  array.bytes = data.substr(begin, end - begin);
  unclaimed -= end - begin;
  return array;
}

Checkpoint decode_checked(std::string_view bytes, const std::string& name) {
  uint64_t length = 0;
  std::memcpy(&length, bytes.begin(), kLengthBytes);
  if (length > bytes.size() - kLengthBytes) throw std::invalid_argument("its header is cut short");
  const Json header = Json::parse(bytes.substr(kLengthBytes, length));
  const Json& metadata = header.at("__metadata__");
  const std::string format = metadata.at("keel_format");
  const int64_t number = parse_integer(format).value_or(0);
  if (number < 1 || number > kCheckpointFormat) {
    throw InputError(concat(name, " has checkpoint format ", format, ", and this Keel reads up to ",
                            kCheckpointFormat, "; use a later Keel"));
  }
  Checkpoint checkpoint{
      metadata.at("config"), {}, metadata.value("mujoco", kMujocoOfFormat1), number};
  const std::string_view data = bytes.substr(kLengthBytes + length);
  size_t unclaimed = data.size();
  for (const auto& [key, entry] : header.items()) {
    if (key == "__metadata__") continue;
    checkpoint.arrays[key] = decode_array(entry, data, unclaimed);
  }
  return checkpoint;
}

}  // namespace

std::string encode_safetensors(const Arrays& arrays, std::string_view metadata) {
  std::string text = concat(R"({"__metadata__":)", metadata);
  std::string data;
  size_t written = 0;
  for (const int64_t width : {8, 4, 2, 1}) {  // Widest first, so that every array is aligned.
    for (const auto& [name, array] : arrays) {
      if (element_bytes(array.type) != width) continue;
      const Json entry = {{"dtype", array.type},
                          {"shape", array.shape},
                          {"data_offsets", {data.size(), data.size() + array.bytes.size()}}};
      text += concat(',', dump(name), ':', dump(entry));
      data += array.bytes;
      ++written;
    }
  }
  if (written != arrays.size()) throw Error("an array has a type that cannot be saved");
  text += '}';
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text + data;
}

std::string Checkpoint::encode() const {
  std::string bytes = encode_safetensors(
      arrays, concat(R"({"crc32c":")", std::string(kChecksumDigits, '0'), R"(","keel_format":")",
                     format, R"(","mujoco":)", dump(mujoco), R"(,"config":)", dump(config), '}'));
  seal_checkpoint(bytes);
  return bytes;
}

void seal_checkpoint(std::string& bytes) {
  if (has_opening(bytes)) std::ranges::copy(checksum(bytes), bytes.begin() + kChecksumAt);
}

Checkpoint Checkpoint::decode(std::string_view bytes, const std::string& name) {
  if (!has_opening(bytes)) {
    throw DamagedCheckpoint(
        concat(name, " is damaged, or is no Keel checkpoint: it has no checksum"));
  }
  if (bytes.substr(kChecksumAt, kChecksumDigits) != checksum(bytes)) {
    throw DamagedCheckpoint(concat(name, " is damaged: its checksum does not match"));
  }
  try {
    return decode_checked(bytes, name);
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    throw DamagedCheckpoint(concat(name, " is damaged: ", error.what()));
  }
}

Checkpoint Checkpoint::read(const std::filesystem::path& file) {
  return decode(read_file(file, kLargestFile), file.string());
}

}  // namespace keel
