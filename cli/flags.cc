#include <keel/cli/flags.h>

#include <getopt.h>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {

std::vector<std::string> read_flags(std::vector<char*> arguments, const std::vector<Flag>& flags) {
  constexpr int kWord = 1;
  constexpr int kFirstFlag = 256;
  std::vector<option> table;
  table.reserve(flags.size() + 1);
  for (const Flag& flag : flags) {
    table.push_back({flag.name, flag.value != nullptr ? required_argument : no_argument, nullptr,
                     kFirstFlag + static_cast<int>(table.size())});
  }
  table.emplace_back();
  const int count = static_cast<int>(arguments.size());
  arguments.push_back(nullptr);

  std::vector<std::string> words;
  optind = 0;
  for (int at = 1, code = 0;
       (code = getopt_long(count, arguments.data(), "-:h", table.data(), nullptr)) != -1;
       at = optind) {
    const std::string word = arguments[at];
    if (code == 'h') code = kFirstFlag;
    if (code == ':') throw InputError(concat(word, " needs a value; --help shows the usage"));
    // getopt_long takes any abbreviation, which a flag that is added later could make ambiguous.
    const bool is_known =
        code >= kFirstFlag &&
        (word == "-h" || word.substr(2, word.find('=') - 2) == flags[code - kFirstFlag].name);
    if (code == kWord) {
      words.push_back(word);
    } else if (!is_known) {
      throw InputError(concat("unknown flag ", word,
                              "; options are written key=value, and --help lists the flags"));
    } else {
      flags[code - kFirstFlag].take(optarg != nullptr ? optarg : "");
    }
  }
  words.insert(words.end(), arguments.begin() + optind, arguments.begin() + count);
  return words;
}

std::string describe_flags(const std::vector<Flag>& flags) {
  constexpr size_t kHelpColumn = 26;
  std::string text;
  for (const Flag& flag : flags) {
    std::string usage = concat("  --", flag.name, ' ', flag.value != nullptr ? flag.value : "");
    usage.resize(std::max(kHelpColumn, usage.size() + 1), ' ');
    text += concat(usage, flag.help, '\n');
  }
  return text;
}

}  // namespace keel
