#include "lib/expr/syntax.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "lib/core/error.hpp"
#include "lib/core/text.hpp"

namespace gpukit::expr {
namespace {

using SyntaxKind = Syntax::Kind;

enum Level : std::uint8_t {
  kOr,
  kAnd,
  kNot,
  kCompare,
  kBitOr,
  kBitXor,
  kBitAnd,
  kShift,
  kSum,
  kProduct,
  kSign,
  kPower
};

struct Operator {
  std::string_view sign;
  std::string_view function;
  int level;
};

constexpr std::array<Operator, 21> kOperators{{
    {"or", "logical_or", kOr},      {"and", "logical_and", kAnd},
    {"==", "equal", kCompare},      {"!=", "not_equal", kCompare},
    {"<=", "less_equal", kCompare}, {">=", "greater_equal", kCompare},
    {"<", "less", kCompare},        {">", "greater", kCompare},
    {"|", "bitwise_or", kBitOr},    {"^", "bitwise_xor", kBitXor},
    {"&", "bitwise_and", kBitAnd},  {"<<", "left_shift", kShift},
    {">>", "right_shift", kShift},  {"+", "add", kSum},
    {"-", "subtract", kSum},        {"*", "multiply", kProduct},
    {"/", "divide", kProduct},      {"//", "floor_divide", kProduct},
    {"%", "remainder", kProduct},   {"**", "power", kPower},
    {"@", "matmul", kProduct},
}};

constexpr std::array<Operator, 4> kPrefixes{
    {{"not", "logical_not", kNot}, {"-", "negative", kSign}, {"+", "positive", kSign}, {"~", "invert", kSign}}};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool continues_character(char c) { return (c & 0xc0) == 0x80; }

std::string advice_on(std::string_view token) {
  if (token == "if" || token == "?") return " To choose, write where(CONDITION, A, B).";
  if (token == "=") return " To compare, write ==.";
  if (token == "&&" || token == "||" || token == "!") return " The logical operators are &, | and ~.";
  if (token == ")" || token == "]") return " No bracket is open.";
  if ((token[0] & 0x80) != 0) return " Only ASCII signs are understood.";
  return is_letter(token[0]) || is_digit(token[0]) || token == "(" ? " Is an operator missing?" : "";
}

class Parser {
 public:
  Parser(std::string_view text, const Expression& expression) : text_(text), expression_(expression) { advance(); }

  Syntax parse_all() {
    Syntax root = parse(kOr);
    if (!token().empty()) blame(fmt::format("'{}' does not belong here.{}", excerpt(token()), advice_on(token())));
    return root;
  }

 private:
  [[nodiscard]] std::string_view token() const { return text_.substr(begin_, end_ - begin_); }
  [[nodiscard]] char at(size_t i) const { return i < text_.size() ? text_[i] : '\0'; }
  [[noreturn]] void blame(const std::string& message) const { expression_.blame(begin_, end_, message); }

  // The token is empty at the end.
  void advance() {
    begin_ = end_ = std::min(text_.find_first_not_of(" \t\r\n", end_), text_.size());
    if (begin_ == text_.size()) return;
    const char first = text_[end_++];
    const bool number = is_digit(first) || (first == '.' && is_digit(at(end_)));
    const bool decimal = number && !(first == '0' && is_letter(at(end_)) && (at(end_) | ' ') != 'e');
    const auto continues = [&](char c) {
      if (!number && !is_letter(first)) return continues_character(c);
      return is_letter(c) || is_digit(c) || (number && c == '.') ||
             (decimal && (c == '+' || c == '-') && (at(end_ - 1) | ' ') == 'e');
    };
    while (continues(at(end_))) ++end_;
    for (const std::string_view pair : {"**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"}) {
      if (text_.substr(begin_, 2) == pair) end_ = begin_ + 2;
    }
  }

  bool take(std::string_view wanted) {
    if (token() != wanted) return false;
    advance();
    return true;
  }

  // A node for the present token, which it consumes.
  Syntax node(SyntaxKind kind, std::string_view name) {
    Syntax syntax{kind, begin_, end_, std::string(name)};
    advance();
    return syntax;
  }

  void limit_depth(int depth) const {
    if (depth > kDeepestExpression)
      blame(fmt::format("the expression is more than {} operations deep. Split it with then.", kDeepestExpression));
  }

  Syntax with(Syntax parent, Syntax child) const {
    parent.depth = std::max(parent.depth, child.depth + 1);
    limit_depth(parent.depth);
    parent.children.push_back(std::move(child));
    return parent;
  }

  // Takes operators of this level and tighter.
  Syntax parse(int level) {
    limit_depth(++nesting_);
    Syntax left = parse_operand(level);
    while (true) {
      const auto* const infix = std::ranges::find(kOperators, token(), &Operator::sign);
      if (infix == kOperators.end() || infix->level < level) break;
      if (infix->level == kCompare) {
        left = parse_comparison(std::move(left));
        continue;
      }
      left = with(node(SyntaxKind::kCall, infix->function), std::move(left));
      left = with(std::move(left), parse(infix->level == kPower ? kSign : infix->level + 1));
      left.bare_bitwise = infix->level >= kBitOr && infix->level <= kBitAnd;
    }
    --nesting_;
    return left;
  }

  Syntax parse_comparison(Syntax first) {
    Syntax chain = with({SyntaxKind::kComparison, begin_, end_}, std::move(first));
    for (const Operator* infix = nullptr;
         (infix = std::ranges::find(kOperators, token(), &Operator::sign)) != kOperators.end() &&
         infix->level == kCompare;) {
      advance();
      chain = with(std::move(chain), parse(kCompare + 1));
      chain.children.back().label = infix->function;
    }
    const auto bare = std::ranges::find(chain.children, true, &Syntax::bare_bitwise);
    if (chain.children.size() > 2 && bare != chain.children.end())
      expression_.blame(bare->begin, bare->end, "this binds tighter than a comparison. Write (a > b) & (c < d).");
    return chain;
  }

  Syntax parse_operand(int level) {
    const auto* const prefix = std::ranges::find(kPrefixes, token(), &Operator::sign);
    if (prefix != kPrefixes.end()) {
      if (prefix->level < level && prefix->level == kNot) blame("'not' needs brackets round it here.");
      Syntax call = node(SyntaxKind::kCall, prefix->function);
      return with(std::move(call), parse(prefix->level));
    }
    Syntax operand = parse_atom();
    while (token() == "." || token() == "[")
      operand = token() == "." ? parse_member(std::move(operand)) : parse_subscript(std::move(operand));
    return operand;
  }

  Syntax parse_atom() {
    if (token().empty()) blame("the expression ends where a value should follow.");
    if (token() == "(" || token() == "[") {
      const bool list = token() == "[";
      Syntax items = node(list ? SyntaxKind::kList : SyntaxKind::kTuple, "");
      if (parse_items(items, list ? "]" : ")", items.begin) || list || items.children.size() != 1) return items;
      items.children[0].bare_bitwise = false;
      return std::move(items.children[0]);
    }
    if (is_digit(token()[0]) || (token().size() > 1 && token()[0] == '.')) return parse_number();
    if (!is_letter(token()[0]))
      blame(fmt::format("a value should stand here, not '{}'.{}", excerpt(token()),
                        token() == ")" || token() == "]" ? "" : advice_on(token())));
    if ((token() == "np" || token() == "numpy") && at(end_) == '.' && is_letter(at(end_ + 1))) {
      advance();
      advance();
    }
    return with_arguments(node(SyntaxKind::kName, token()));
  }

  // A name or a member becomes a call if a bracket follows.
  Syntax with_arguments(Syntax callee) {
    const size_t bracket = begin_;
    if (!take("(")) return callee;
    callee.kind = SyntaxKind::kCall;
    parse_items(callee, ")", bracket);
    return callee;
  }

  // Returns whether a comma stood among them.
  bool parse_items(Syntax& parent, std::string_view closing, size_t opening) {
    for (bool comma = false;; comma = true) {
      if (take(closing)) return comma;
      std::string label;
      const size_t next = text_.find_first_not_of(' ', end_);
      if (parent.kind == SyntaxKind::kCall && is_name(token()) && at(next) == '=' && at(next + 1) != '=') {
        label = token();
        advance();
        advance();
      }
      parent = with(std::move(parent), parse(kOr));
      parent.children.back().label = label;
      if (take(closing)) return comma;
      if (token().empty()) expression_.blame(opening, opening + 1, "this bracket is never closed.");
      if (!take(","))
        blame(fmt::format("',' or '{}' should stand here.{}", closing,
                          token() == ")" || token() == "]" ? "" : advice_on(token())));
    }
  }

  Syntax parse_number() {
    std::string digits = lower_case(token());
    std::erase(digits, '_');
    std::optional<Number> number = to_number(digits);
    if (const size_t letter = std::string_view("box").find(digits[1]); digits[0] == '0' && letter < 3) {
      Index value = 0;
      const char* const end = digits.data() + digits.size();
      const auto [stop, status] = std::from_chars(digits.data() + 2, end, value, std::array{2, 8, 16}.at(letter));
      if (stop == end && status == std::errc()) number = value;
    }
    if (!number) blame(fmt::format("'{}' is not a number. Is an operator missing?", excerpt(token())));
    Syntax syntax = node(SyntaxKind::kNumber, "");
    syntax.number = *number;
    return syntax;
  }

  Syntax parse_member(Syntax owner) {
    advance();
    if (!is_name(token())) blame("a field's or a function's name should follow the dot.");
    return with_arguments(with(node(SyntaxKind::kMember, token()), std::move(owner)));
  }

  // Just past the bracket that opens here, if it holds one value to be worked out, as in x[i], and not numbers and
  // ranges.
  [[nodiscard]] std::optional<size_t> end_of_worked_index() const {
    size_t end = end_;
    for (int depth = 0; end < text_.size() && (depth > 0 || at(end) != ']'); ++end) {
      depth += at(end) == '[' || at(end) == '(' ? 1 : at(end) == ']' || at(end) == ')' ? -1 : 0;
      if (depth == 0 && (at(end) == ',' || at(end) == ':')) return std::nullopt;
    }
    const std::string_view inside = trim(text_.substr(end_, end - end_));
    const std::string_view after_first = trim(inside.substr(std::min<size_t>(1, inside.size())));
    const bool names_axis = after_first.starts_with('=') && !after_first.starts_with("==");
    const bool worked = !names_axis && inside != "None" && !inside.ends_with("newaxis") &&
                        std::ranges::any_of(inside, [](char c) { return is_letter(c) || c == '['; });
    return worked ? std::optional(end + 1) : std::nullopt;
  }

  // A quoted name is a field, as in p['x'].
  Syntax parse_subscript(Syntax owner) {
    const size_t quote = text_.find_first_not_of(' ', end_);
    const bool quoted = at(quote) == '\'' || at(quote) == '"';
    if (const std::optional<size_t> end = quoted ? std::nullopt : end_of_worked_index()) {
      Syntax syntax = with(node(SyntaxKind::kSubscript, ""), std::move(owner));
      parse_items(syntax, "]", syntax.begin);
      syntax.end = *end;
      return syntax;
    }
    const size_t closing = text_.find(']', quoted ? text_.find(at(quote), quote + 1) : end_);
    if (closing == std::string_view::npos) blame("this bracket is never closed.");
    const std::string_view inside = trim(text_.substr(end_, closing - end_));
    end_ = closing + 1;
    if (quoted) return with(node(SyntaxKind::kMember, inside.substr(1, inside.size() - 2)), std::move(owner));
    if (inside.find('[') != std::string_view::npos)
      blame("a list can be an index only alone, as in x[[0, 2]]; gpukit slice takes one for any axis.");
    std::vector<Subscript> subscripts;
    try {
      subscripts = parse_subscripts(inside);
    } catch (const Error& error) {
      blame(fmt::format("{}{}", error.what(), " To keep the elements that pass a test, use gpukit select."));
    }
    Syntax syntax = with(node(SyntaxKind::kSubscript, ""), std::move(owner));
    syntax.subscripts = std::move(subscripts);
    return syntax;
  }

  std::string_view text_;
  const Expression& expression_;
  size_t begin_ = 0;
  size_t end_ = 0;
  int nesting_ = 0;
};

}  // namespace

Expression::Expression(std::string text) : text_(std::move(text)) {
  if (text_.size() > kLongestExpression)
    refuse("the expression has {} characters, but the limit is {}. Split it with then.", text_.size(),
           kLongestExpression);
  root_ = Parser(text_, *this).parse_all();
}

void Expression::blame(size_t begin, size_t end, const std::string& message) const {
  constexpr size_t kAround = 50;
  size_t first = begin - std::min(begin, kAround);
  size_t last = std::min(text_.size(), begin + kAround);
  while (first < begin && continues_character(text_[first])) ++first;
  while (last < text_.size() && last < begin + kAround + 3 && continues_character(text_[last])) ++last;
  std::string line = first > 0 ? "  ..." : "  ";
  std::string marks(line.size(), ' ');
  for (size_t i = first; i < last; ++i) {
    line += static_cast<unsigned char>(text_[i]) < ' ' ? ' ' : text_[i];
    if (i < end && !continues_character(text_[i])) marks += i < begin ? ' ' : '^';
  }
  throw Error(
      ErrorKind::kUsage, message,
      fmt::format("{}{}\n{}{}", line, last < text_.size() ? "..." : "", marks, marks.ends_with('^') ? "" : "^"));
}

bool is_name(std::string_view text) {
  return !text.empty() && is_letter(text[0]) &&
         std::ranges::all_of(text, [](char c) { return is_letter(c) || is_digit(c); });
}

std::optional<Number> to_number(std::string_view text) {
  if (text == "True" || text == "False") return text == "True";
  if (const auto whole = to_index(text)) return *whole;
  if (const auto real = to_real(text)) return *real;
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  if (!text.ends_with('j')) return std::nullopt;
  text.remove_suffix(1);
  if (const auto im = to_real(text)) return std::complex<double>(0, *im);
  for (size_t sign = 0; (sign = text.find_first_of("+-", sign + 1)) != std::string_view::npos;) {
    const auto re = to_real(text.substr(0, sign));
    if (const auto im = to_real(text.substr(sign)); re && im) return std::complex(*re, *im);
  }
  return std::nullopt;
}

std::map<std::string, const Syntax*> bind_arguments(const Syntax& call, const std::vector<std::string>& names,
                                                    size_t needed) {
  std::map<std::string, const Syntax*> bound;
  for (size_t i = 0; i < call.children.size(); ++i) {
    const Syntax& child = call.children[i];
    if (i >= names.size())
      refuse("{} takes at most {}: {}.", call.name, counted(names.size(), "argument"), join(names, ", "));
    const std::string& name = child.label.empty() ? names[i] : child.label;
    if (std::ranges::count(names, name) == 0)
      refuse("{} has no argument {}. It takes {}.", call.name, name, join(names, ", "));
    if (!bound.emplace(name, child.kind == Syntax::Kind::kName && child.name == "None" ? nullptr : &child).second)
      refuse("{} is given twice.", name);
  }
  for (size_t i = 0; i < needed; ++i) {
    if (bound[names[i]] == nullptr) refuse("{} needs its argument {}.", call.name, names[i]);
  }
  return bound;
}

}  // namespace gpukit::expr
