#include <keel/experiments/settings/yaml_syntax.h>

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
// UTF-16 and UTF-32 pad ASCII with zero bytes.
constexpr std::string_view kBlank{" \t\0", 3};

// YAML allows a lone CR as a line end, and tabs on a line with at most a comment. yaml-cpp 0.8
// allows neither, so they become LF and spaces.
std::string with_plain_whitespace(std::string text) {
  const bool is_narrow = text.find('\0') == std::string::npos;
  const auto is_padding = [&](size_t at) {
    return is_narrow || at >= text.size() || text[at] == 0;
  };
  for (size_t at = 0; (at = text.find('\r', at)) != std::string::npos; ++at) {
    const size_t next = std::min(text.find_first_not_of('\0', at + 1), text.size());
    if (text[next] != '\n' && is_padding(at - 1) && is_padding(at + 1)) text[at] = '\n';
  }
  for (size_t at = 0; (at = text.find('\n', at)) != std::string::npos; ++at) {
    const size_t end = std::min(text.find_first_not_of(kBlank, at + 1), text.size());
    if (end == text.size() || std::string_view("\r\n#").find(text[end]) != std::string::npos) {
      std::replace(&text[at], &text[end], '\t', ' ');
    }
  }
  return text;
}

// The first line on which a value opens a quote and does not close it, or 0.
int line_of_open_quote(const std::string& text) {
  std::istringstream lines(text);
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    for (size_t at = 0; (at = line.find_first_of("\"'#", at)) != std::string::npos; ++at) {
      if (line[at] == '#') break;
      if (at > 0 && std::string_view(" [{,").find(line[at - 1]) == std::string_view::npos) continue;
      at = line.find(line[at], at + 1);
      if (at == std::string::npos) return number;
    }
  }
  return 0;
}

[[noreturn]] void explain(const YAML::Exception& error, std::string text, const std::string& file) {
  std::erase(text, '\0');  // Near enough for hints.
  std::istringstream stream(text);
  std::string line;
  int number = 0;
  std::string reason = concat("this is not valid YAML (", error.msg, ")");
  while (number <= error.mark.line && std::getline(stream, line)) {
    ++number;
    if (line.find('\t') < line.find_first_not_of(" \t") && number > error.mark.line) {
      reason = "indent with spaces, not tabs";
    } else if (const std::string hint =
                   invisible_character_hint(line.substr(0, line.find_first_of("#\"'")));
               !hint.empty() && (number > 1 || !line.starts_with(kByteOrderMark))) {
      reason = hint;
      break;
    }
  }
  if (const int quote = line_of_open_quote(text); quote > 0 && quote <= number) {
    number = quote;
    reason = "a quote opens here and is not closed";
  } else if (dynamic_cast<const YAML::DeepRecursion*>(&error) != nullptr) {
    reason = concat("nesting is deeper than the limit of ", kDeepestConfig);
  }
  throw InputError(Setting{.file = file, .line = number}.where() + reason);
}

// yaml-cpp lets an open quote run to the end of the text if that is a line end, and not otherwise.
void require_closed_quotes(const std::string& text) {
  std::istringstream stream(text + "xxxx");
  std::ostream nowhere(nullptr);
  try {
    YAML::Parser(stream).PrintTokens(nowhere);
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) throw;
  }
}

}  // namespace

std::string invisible_character_hint(std::string_view text) {
  if (text.find(kByteOrderMark) != std::string::npos)
    return "a byte order mark stands here; delete it";
  const bool misleads = text.starts_with(kNoBreakSpace) || text.ends_with(kNoBreakSpace) ||
                        text.find(concat(':', kNoBreakSpace)) != std::string::npos ||
                        text.find(concat('-', kNoBreakSpace)) != std::string::npos ||
                        text.find(concat(' ', kNoBreakSpace)) != std::string::npos;
  return misleads ? "a no-break space stands here, as web pages have; retype it as a plain space"
                  : "";
}

void parse_events(std::string_view text, const std::string& file, YAML::EventHandler& handler) {
  const std::string plain = with_plain_whitespace(std::string(text));
  try {
    require_closed_quotes(plain);
    std::istringstream stream(plain);
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(handler)) {
    }
  } catch (const YAML::Exception& error) {
    explain(error, plain, file);
  }
}

}  // namespace keel
