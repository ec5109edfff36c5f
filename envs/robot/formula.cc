#include <keel/envs/robot/formula.h>

#include <algorithm>
#include <optional>

#include <keel/core/text.h>

namespace keel {
namespace {

using Operation = Program::Operation;
using Operators = std::map<std::string_view, Operation>;

const Operators kComparisons = {{"<", Operation::kBelow},  {"<=", Operation::kAtMost},
                                {">", Operation::kAbove},  {">=", Operation::kAtLeast},
                                {"==", Operation::kEqual}, {"!=", Operation::kUnequal}};
const Operators kSums = {{"+", Operation::kAdd}, {"-", Operation::kSubtract}};
const Operators kProducts = {{"*", Operation::kMultiply}, {"/", Operation::kDivide}};
const Operators kPlainFunctions = {{"abs", Operation::kAbs},   {"exp", Operation::kExp},
                                   {"sqrt", Operation::kSqrt}, {"sin", Operation::kSin},
                                   {"cos", Operation::kCos},   {"tanh", Operation::kTanh},
                                   {"sum", Operation::kSum},   {"min", Operation::kMin},
                                   {"max", Operation::kMax},   {"floor", Operation::kFloor}};
const std::vector<std::string> kFunctions = {
    "abs",   "exp", "sqrt", "sin", "cos", "tanh", "atan2", "floor",    "clip",
    "where", "sum", "mean", "min", "max", "norm", "dot",   "previous", "time_since"};
// What users of other languages type.
const std::map<std::string_view, std::string_view> kHints = {
    {"**", "write a power with ^"},
    {"=", "compare with =="},
    {"and", "multiply conditions: (a) * (b)"},
    {"&", "multiply conditions: (a) * (b)"},
    {"or", "use max(a, b)"},
    {"|", "use max(a, b)"},
    {"if", "use where(condition, a, b)"},
    {",", "write decimals with a point, and a vector as [a, b]"}};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_word_letter(char letter) {
  return is_digit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

// The length of the token that `text` starts with.
size_t token_length(std::string_view text) {
  if (text.size() < 2) return text.size();
  if (const auto pair = text.substr(0, 2); pair == "**" || kComparisons.contains(pair)) return 2;
  const bool is_number = is_digit(text[0]) || text[0] == '.';
  const auto continues = [&](size_t i) {
    if (static_cast<signed char>(text[0]) < 0)
      return static_cast<signed char>(text[i]) < 0;  // UTF-8
    if (!is_number) return is_word_letter(text[0]) && is_word_letter(text[i]);
    const bool signs_exponent =
        (text[i] == '-' || text[i] == '+') && (text[i - 1] == 'e' || text[i - 1] == 'E');
    return is_word_letter(text[i]) || text[i] == '.' || signs_exponent;
  };
  size_t length = 1;
  while (length < text.size() && continues(length)) ++length;
  return length;
}

// Recursive descent, with Python's precedence. Each rule emits its instructions as it returns.
class Parser {
 public:
  Parser(std::string_view text, const Names& names, Program& program)
      : text_(text), names_(names), program_(program) {
    next();
  }

  Slot formula() {
    const Slot value = comparison();
    if (token_ == ")" || token_ == "]")
      fail(position_, concat("this ", token_, " closes nothing; remove it"));
    if (!token_.empty()) unexpected("an operator");
    return value;
  }

 private:
  [[noreturn]] static void fail(size_t position, const std::string& reason) {
    throw FormulaError(position, reason);
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    const auto hint = kHints.find(token_);
    fail(position_, concat("expected ", wanted, ", but found ", token_.empty() ? "the end" : token_,
                           hint != kHints.end() ? concat("; ", hint->second) : ""));
  }

  // Moves to the next token, and returns the position of the one that it leaves.
  size_t next() {
    const size_t left = position_;
    position_ =
        std::min(text_.find_first_not_of(" \t\r\n", position_ + token_.size()), text_.size());
    token_ = text_.substr(position_, token_length(text_.substr(position_)));
    return left;
  }

  bool take(std::string_view token) {
    if (token_ != token) return false;
    next();
    return true;
  }

  void close(size_t opening, std::string_view bracket) {
    if (take(bracket)) return;
    if (!token_.empty()) unexpected(concat(bracket, " or an operator"));
    fail(opening, concat("this ", text_[opening], " is never closed; add ", bracket,
                         ", and put a formula with commas in quotes"));
  }

  Slot elementwise(size_t position, Operation operation, Slot a, Slot b, Slot c = {}) {
    const size_t size = std::max({a.size, b.size, c.size});
    for (const Slot& slot : {a, b, c}) {
      if (slot.size <= 1 || slot.size == size) continue;
      fail(position, concat("this combines ", slot.size, " numbers with ", size,
                            "; they must be as many, or one of them 1. A slice such as x[0:",
                            slot.size, "] takes a part"));
    }
    return program_.apply(operation, a, b, c);
  }

  // As in Python, a < b < c means that both comparisons hold.
  Slot comparison() {
    Slot left = sum();
    std::optional<Slot> all;
    while (kComparisons.contains(token_)) {
      const Operation operation = kComparisons.at(token_);
      const size_t position = next();
      const Slot right = sum();
      const Slot holds = elementwise(position, operation, left, right);
      all = all ? elementwise(position, Operation::kMultiply, *all, holds) : holds;
      left = right;
    }
    return all.value_or(left);
  }

  Slot left_to_right(const Operators& operators, Slot (Parser::*operand)()) {
    Slot value = (this->*operand)();
    while (operators.contains(token_)) {
      const Operation operation = operators.at(token_);
      const size_t position = next();
      value = elementwise(position, operation, value, (this->*operand)());
    }
    return value;
  }

  Slot sum() { return left_to_right(kSums, &Parser::product); }
  Slot product() { return left_to_right(kProducts, &Parser::factor); }

  // Every recursion passes through here.
  Slot factor() {
    if (depth_++ > kDeepestFormula)
      fail(position_, concat("it nests deeper than the limit of ", kDeepestFormula,
                             "; move a part to a signal"));
    const Slot value = take("-")   ? program_.apply(Operation::kNegate, factor())
                       : take("+") ? factor()
                                   : power();
    --depth_;
    return value;
  }

  Slot power() {
    Slot base = atom();
    while (token_ == "[") base = subscript(base);
    if (token_ != "^") return base;
    const size_t position = next();
    return elementwise(position, Operation::kPower, base, factor());
  }

  std::optional<int64_t> index() {
    if (token_ == ":" || token_ == "]") return std::nullopt;
    const int sign = take("-") ? -1 : 1;
    const auto value = parse_integer(token_);
    if (!value) unexpected("a whole number");
    next();
    return sign * *value;
  }

  Slot subscript(Slot value) {
    const size_t opening = next();
    const auto size = static_cast<int64_t>(value.size);
    const std::optional<int64_t> start = index();
    if (!take(":")) {
      if (!start) unexpected("an index");
      if (*start < -size || *start >= size)
        fail(opening + 1, concat("this has ", counted(size, "number"),
                                 ", so an index goes from 0 to ", size - 1));
      close(opening, "]");
      return value.part((*start + size) % size, 1);
    }
    const std::optional<int64_t> stop = index();
    const int64_t step = std::clamp(take(":") ? index().value_or(1) : 1, -size, size);
    close(opening, "]");
    const int64_t lowest = step < 0 ? -1 : 0;
    const auto bound = [&](std::optional<int64_t> end, bool at_the_top) {
      if (!end) return at_the_top ? size + lowest : lowest;
      return std::clamp(*end < 0 ? *end + size : *end, lowest, size + lowest);
    };
    std::vector<Slot> parts;
    for (int64_t i = bound(start, step < 0); (bound(stop, step > 0) - i) * step > 0; i += step)
      parts.push_back(value.part(i, 1));
    if (parts.empty())
      fail(opening + 1, concat("this slice of ", counted(size, "number"),
                               " is empty; x[i:j] goes from i to j - 1"));
    return step == 1 ? parts.front().part(0, parts.size()) : program_.concatenate(parts);
  }

  std::vector<Slot> items(std::string_view closing) {
    const size_t opening = next();
    std::vector<Slot> slots = {comparison()};
    while (take(",") && token_ != closing) slots.push_back(comparison());
    close(opening, closing);
    return slots;
  }

  Slot atom() {
    if (token_ == "[") return program_.concatenate(items("]"));
    if (token_ == "(") {
      const size_t opening = next();
      const Slot value = comparison();
      close(opening, ")");
      return value;
    }
    const std::string word(token_);
    if (!is_name(word)) {
      const auto number = parse_number(word);
      if (!number) unexpected("a number, a name or a bracket");
      next();
      return program_.constant(*number);
    }
    const size_t position = next();
    if (token_ == "(") return call(position, word);
    if (const auto found = names_.find(word); found != names_.end()) return found->second;
    if (word == "not") fail(position, "write `not x` as x == 0");
    if (std::ranges::count(kFunctions, word) > 0)
      fail(position, concat(word, " is a function; write ", word, "(x)"));
    std::vector<std::string> known;
    for (const auto& [name, slot] : names_) known.push_back(name);
    fail(position,
         concat("no command or earlier signal is named ", word, "; ", suggest(word, known)));
  }

  Slot call(size_t position, const std::string& name) {
    if (std::ranges::count(kFunctions, name) == 0)
      fail(
          position,
          concat("there is no function named ", name, "; ", suggest(name, kFunctions),
                 suggest(name, kFunctions).ends_with('?') ? " There are " + join(kFunctions) : ""));
    const std::vector<Slot> x = items(")");
    const auto both = [&](Operation operation, Slot a, Slot b) {
      return elementwise(position, operation, a, b);
    };
    if ((name == "min" || name == "max") && x.size() > 1) {
      Slot best = x[0];
      for (size_t i = 1; i < x.size(); ++i)
        best = both(name == "min" ? Operation::kLesser : Operation::kGreater, best, x[i]);
      return best;
    }
    const size_t wanted = name == "clip" || name == "where"  ? 3
                          : name == "dot" || name == "atan2" ? 2
                                                             : 1;
    if (x.size() != wanted) {
      fail(position, concat(name, " takes ", counted(wanted, "argument"), ", not ", x.size(),
                            wanted == 1 ? "; join several as [a, b]" : ""));
    }
    if (kPlainFunctions.contains(name)) return program_.apply(kPlainFunctions.at(name), x[0]);
    if (name == "where") return elementwise(position, Operation::kWhere, x[0], x[1], x[2]);
    if (name == "atan2") return both(Operation::kAtan2, x[0], x[1]);
    if (name == "clip")
      return both(Operation::kLesser, both(Operation::kGreater, x[0], x[1]), x[2]);
    if ((name == "previous" || name == "time_since") && !names_.contains("dt"))
      fail(position, concat(name, " has no meaning here, where there are no steps"));
    if (name == "previous") return program_.previous(x[0]);
    if (name == "time_since")
      return both(Operation::kMultiply, program_.steps_since(x[0]), names_.at("dt"));
    if (name == "mean")
      return both(Operation::kDivide, program_.apply(Operation::kSum, x[0]),
                  program_.constant(static_cast<double>(x[0].size)));
    const Slot dot = program_.apply(Operation::kSum, both(Operation::kMultiply, x[0], x.back()));
    return name == "norm" ? program_.apply(Operation::kSqrt, dot) : dot;
  }

  std::string_view text_;
  const Names& names_;
  Program& program_;
  std::string_view token_;
  size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace

bool is_name(std::string_view word) {
  return !word.empty() && !is_digit(word[0]) && std::ranges::all_of(word, is_word_letter);
}

Slot compile_formula(std::string_view text, const Names& names, Program& program) try {
  if (text.size() > kLongestFormula) {
    throw InputError(concat("it is longer than the limit of ", with_commas(kLongestFormula),
                            " characters; move a part to a signal"));
  }
  return Parser(text, names, program).formula();
} catch (const FormulaError&) {
  throw;
} catch (const InputError& limit) {
  throw FormulaError(0, limit.what());
}

}  // namespace keel
