#include <keel/experiments/settings/encoding.h>

#include <keel/core/errors.h>
#include <keel/core/setting.h>

namespace keel {
namespace {

void append_utf8(std::string& text, uint32_t code) {
  const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(extra == 0 ? code : (0xFF80U >> extra) | (code >> (6 * extra)));
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> uint32_t {
    return static_cast<unsigned char>(bytes[at + (big_endian ? 0 : 1)]) << 8 |
           static_cast<unsigned char>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if ((code & 0xFC00) == 0xD800 && at + 3 < bytes.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_utf8(text, code);
  }
  return text;
}

std::string to_utf8(std::string_view bytes) {
  // Without a byte order mark, the zero byte of a first ASCII character tells the order.
  if (bytes.size() < 2) return std::string(bytes);
  if (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0') return from_utf16(bytes, true);
  if (bytes.starts_with("\xFF\xFE") || bytes[1] == '\0') return from_utf16(bytes, false);
  return std::string(bytes);
}

}  // namespace

std::string clean_text(std::string_view bytes, const std::string& file) {
  const std::string utf8 = to_utf8(bytes);
  Setting place{.file = file, .line = 1};
  std::string text;
  bool indenting = true;
  bool tab = false;
  for (std::string_view rest = utf8; !rest.empty(); rest.remove_prefix(1)) {
    char letter = rest.front();
    if (rest.starts_with("\r\n")) continue;
    if (rest.starts_with("\xEF\xBB\xBF")) {
      rest.remove_prefix(2);
      continue;
    }
    if (rest.starts_with("\xC2\xA0")) {  // A no-break space, as pasted from a web page.
      rest.remove_prefix(1);
      letter = ' ';
    }
    if (letter == '\0') throw InputError(place.where() + "this is not a text file");
    if (letter == '\r' || letter == '\n') {
      text.erase(text.find_last_not_of(" \t") + 1);
      letter = '\n';
      ++place.line;
      indenting = true;
      tab = false;
    } else if (indenting && letter == '\t') {
      tab = true;
      letter = ' ';
    } else if (indenting && letter != ' ') {
      if (tab && letter != '#') throw InputError(place.where() + "indent with spaces, not tabs");
      indenting = false;
    }
    text += letter;
  }
  return text;
}

}  // namespace keel
