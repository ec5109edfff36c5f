#include <locale>

#include <keel/core/text.h>
#include <keel/io/formats/csv.h>

#include "support/properties.h"

namespace keel {
namespace {

struct Example {
  int64_t steps = 1;
  double discount = 0.5;
  bool flag = false;
  std::string name = "vpg";
  std::vector<std::string> warnings;
  Setting resolved;

  explicit Example(const std::string& text) {
    resolved = OptionReader::read(
        parse_yaml(text, "a.yaml"),
        [this](OptionReader& reader) {
          reader.add("steps", steps, "", at_least(1));
          reader.add("flag", flag, "");
          reader.section("algo", [this](OptionReader& algo) {
            algo.add("name", name, "", {"vpg", "trpo"});
            algo.add("discount", discount, "", between(0, 1));
          });
        },
        nullptr, &warnings);
  }
};

std::string objection(const std::string& text) {
  return message_of([&] { Example{text}; });
}

TEST(Yaml, AMisspeltKeyOrChoiceGetsItsLineAndTheNearestName) {
  EXPECT_EQ(objection("algo:\n  discuont: 1"),
            "a.yaml:2: unknown key algo.discuont; did you mean discount?");
  EXPECT_EQ(objection("\nalgo: {name: tpro}"), "a.yaml:2: algo.name is tpro; did you mean trpo?");
}

TEST(Yaml, ARepeatedKeyGetsBothLines) {
  EXPECT_THAT(objection("steps: 1\nflag: true\nsteps: 2"),
              HasSubstr("steps is given twice, on lines 1 and 3"));
}

TEST(Yaml, CountsAreReadAsPeopleWriteThem) {
  for (const std::string text :
       {"1e6", "1_000_000", "1000000.0", "1E+6", "+1000000", "'1000000'"}) {
    EXPECT_EQ(Example("steps: " + text).steps, 1000000) << text;
  }
  EXPECT_EQ(Example("steps: 010").steps, 10);
}

TEST(Yaml, ABadValueGetsItsKeyValueAndRange) {
  for (const std::string text : {"1.5", "-1", ".nan", ".inf", "1,000", "[1]"}) {
    EXPECT_EQ(objection("steps: " + text),
              concat("a.yaml:1: steps is ", text, "; it must be a whole number of at least 1"));
  }
  EXPECT_EQ(objection("algo:\n  discount: 0,99"),
            "a.yaml:2: algo.discount is 0,99; it must be a number from 0 to 1");
  EXPECT_THAT(objection("algo:\n  discount: .nan"), HasSubstr("discount is .nan; it must be"));
  EXPECT_THAT(objection("algo: {discount: 0,99}"), HasSubstr("write decimals with a point"));
  EXPECT_THAT(objection("steps:\nflag: true"), HasSubstr("a.yaml:1: steps is empty; it must be"));
}

TEST(Yaml, NothingIsSilentlyDropped) {
  EXPECT_THAT(objection("steps: 1\n---\nsteps: 2\n"), HasSubstr("a.yaml:3: a second document"));
  EXPECT_EQ(Example("---\nsteps: 2\n---\n").steps, 2);
  EXPECT_EQ(objection("algo:\n  name: \"trpo\nsteps: 5\n"),
            "a.yaml:2: a quote opens here and is not closed");
  EXPECT_EQ(objection("algo:\n\tname: trpo\n"), "a.yaml:2: indent with spaces, not tabs");
}

TEST(Yaml, AnchorsAndMergeKeysWork) {
  const Example merged(
      "base: &base {name: trpo, discount: 0.1}\nalgo:\n  discount: 0.9\n  <<: *base\n");
  EXPECT_EQ(merged.name, "trpo");
  EXPECT_EQ(merged.discount, 0.9);
  EXPECT_THAT(objection("unused: &base {name: trpo}"), HasSubstr("unknown key unused"));
}

TEST(Yaml, AKeyThatHoldsAnAnchorInUseMayHaveAnyName) {
  for (const char* text : {"stems: &a {name: trpo}\nalgo: *a\n",
                           "flags:\n  one: &a {name: trpo}\n  two: &b 2\nalgo: *a\n"}) {
    const Example example(text);
    EXPECT_EQ(example.name, "trpo");
    EXPECT_THAT(example.warnings, testing::IsEmpty());
  }
  EXPECT_THAT(Example("alga: {discount: &a 1}\nsteps: *a\n").warnings,
              ElementsAre(HasSubstr("did you mean algo?")));
}

// ASCII as UTF-16 or UTF-32.
std::string widened(const std::string& ascii, size_t width, bool big_endian) {
  std::string bytes(ascii.size() * width, '\0');
  for (size_t i = 0; i < ascii.size(); ++i)
    bytes[i * width + (big_endian ? width - 1 : 0)] = ascii[i];
  return bytes;
}

TEST(Yaml, EncodingsWhitespaceAndLetterCaseMakeNoDifference) {
  const std::string expected =
      to_yaml(Example("steps: 7\nflag: true\nalgo: {name: trpo}\n").resolved);
  for (const std::string text :
       {"steps: 7\r\nflag: True\r\nalgo: {name: TRPO} # note\r\n",
        "steps: 7\rflag: true\nalgo:\r  name: trpo\r",
        "steps: 7\t\n\t\nflag: true\n\t# note\nalgo: {\n\tname: trpo}\n\t"}) {
    for (const std::string& bytes :
         {text, "\xEF\xBB\xBF" + text, "\xFF\xFE" + widened(text, 2, false),
          "\xFE\xFF" + widened(text, 2, true), widened(text, 2, false), widened(text, 4, false),
          widened(text, 4, true)}) {
      EXPECT_EQ(to_yaml(Example(bytes).resolved), expected) << text;
    }
  }
  EXPECT_EQ(objection(widened("algo:\n  name: 'trpo\nsteps: 5\n", 2, false)),
            "a.yaml:2: a quote opens here and is not closed");
  // In UTF-16, one of this letter's bytes is a CR.
  EXPECT_EQ(parse_yaml("\xFF\xFE" + widened("a: ", 2, false) + "\x0D\x01", "").describe(),
            "{a: č}");
}

TEST(Yaml, ANoBreakSpaceIsKeptInAValueAndNamedElsewhere) {
  EXPECT_EQ(parse_yaml("{a: '\u00A0b\u00A0', c: d\u00A0e}", "").describe(),
            "{a: \u00A0b\u00A0, c: d\u00A0e}");
  for (const char* text : {"flag: on\nsteps:\u00A05\nalgo: {}\n", "algo:\n\u00A0\u00A0name: trpo\n",
                           "\nsteps: 5\u00A0\n"}) {
    EXPECT_THAT(objection(text), HasSubstr("a.yaml:2: a no-break space")) << text;
  }
}

TEST(Yaml, ACommaDecimalLocaleMakesNoDifference) {
  struct German : std::numpunct<char> {
    [[nodiscard]] char do_decimal_point() const override { return ','; }
    [[nodiscard]] char do_thousands_sep() const override { return '.'; }
    [[nodiscard]] std::string do_grouping() const override { return "\3"; }
  };
  const auto written = [] {
    return to_yaml(Example("{steps: 1e6, algo: {discount: 0.25}}").resolved) +
           csv_line({format_number(1234.5)});
  };
  const std::string plain = written();
  const std::locale before = std::locale::global(std::locale(std::locale(), new German));
  const std::string german = written();
  std::locale::global(before);
  EXPECT_EQ(german, plain);
  EXPECT_THAT(plain, AllOf(HasSubstr("1000000"), HasSubstr("0.25"), HasSubstr("1234.5")));
}

TEST(Yaml, FilesPastTheLimitsAreRefused) {
  TemporaryFolder folder;
  const auto refused = [&](const std::string& text) {
    return message_of([&] { read_yaml(folder.write("a.yaml", text)); });
  };
  EXPECT_THAT(message_of([&] { read_yaml(folder / ""); }), HasSubstr("is a folder"));
  EXPECT_THAT(refused("# nothing\n"), HasSubstr("is empty"));
  EXPECT_THAT(refused(std::string(kLargestConfigBytes + 1, '#')), HasSubstr("limit of 1.0 MiB"));
  EXPECT_THAT(refused("a: " + std::string(40, '[') + std::string(40, ']')),
              HasSubstr("limit of 32"));
  std::string bomb = "a0: &a0 [x, x, x, x]\n";
  for (int i = 1; i < 20; ++i) {
    bomb += concat('a', i, ": &a", i, " [", join(std::vector(4, concat("*a", i - 1))), "]\n");
  }
  EXPECT_THAT(refused(bomb), HasSubstr("limit of 100,000"));
  EXPECT_THAT(refused("a: &a [*a]"), HasSubstr("refers to what contains it"));
}

TEST(Yaml, OverridesTakeListsAndTheLastOneWins) {
  EXPECT_EQ(parse_overrides({"a.b=[1,2]", "a.c=x: y", "d=1", "d=2"}).describe(),
            "{a: {b: [1, 2], c: x: y}, d: 2}");
  EXPECT_THAT(message_of([] { parse_overrides({"a..b=1"}); }), HasSubstr("expected key=value"));
}

TEST(Yaml, AnySavedValueReadsBackExactly) {
  EXPECT_TRUE(holds([](double number, const std::vector<uint8_t>& letters) {
    std::string text;
    for (const uint8_t letter : letters) text += static_cast<char>(' ' + letter % 95);
    const auto declare = [](double& x, std::string& y) {
      return [&x, &y](OptionReader& reader) {
        reader.add("x", x, "");
        reader.add("y", y, "");
      };
    };
    double number_back = 0;
    std::string text_back;
    OptionReader::read(parse_yaml(to_yaml(OptionReader::read({}, declare(number, text))), ""),
                       declare(number_back, text_back));
    return number_back == number && text_back == text;
  }));
}

TEST(Yaml, AnyTextIsReadOrRefusedWithItsPlace) {
  const std::vector<std::string> pieces = {"steps", "algo", ": ", "\n",  "  ",  "- ", "[",
                                           "]",     "{",    "}",  ",",   "&a ", "*a", "<<",
                                           "\"",    "'",    "1",  "---", "? ",  "#",  "|"};
  EXPECT_TRUE(holds([&](const std::vector<uint8_t>& picks) {
    std::string text;
    for (const uint8_t pick : picks) text += pieces[pick % pieces.size()];
    try {
      return Example(text).steps >= 1;
    } catch (const InputError& error) {
      return std::string_view(error.what()).starts_with("a.yaml:");
    }
  }));
}

TEST(Options, RangesMapsAndKeysWithNoDefault) {
  std::vector<std::vector<Interval>> all;
  const auto read = [&](const std::string& text) {
    return OptionReader::read(parse_yaml(text, "a.yaml"), [&](OptionReader& reader) {
      reader.map("ranges", "", [&](OptionReader& map, const std::string& key) {
        map.add(key, all.emplace_back(), "");
      });
      if (reader.has("word")) reader.refuse("word", 2, "no");
    });
  };
  EXPECT_EQ(read("ranges: {a: 1, b: [1, 2], c: [[0, 0], 3]}").describe(),
            "{ranges: {a: [[1, 1]], b: [[1, 2]], c: [[0, 0], [3, 3]]}}");
  EXPECT_THAT(message_of([&] { read("ranges: {a: [0, .inf]}"); }), HasSubstr("ranges.a is"));
  EXPECT_THAT(message_of([&] { read("ranges: {a.b: 1}"); }), HasSubstr("cannot have a dot"));
  EXPECT_THAT(message_of([&] { read("wrod: 1"); }), HasSubstr("did you mean word?"));
  EXPECT_EQ(message_of([&] { read("\nword: 'abc'"); }), "a.yaml:2:10: word is abc; no");
}

}  // namespace
}  // namespace keel
