// An expression as it was typed, in Python's grammar.
#pragma once

#include <complex>
#include <map>
#include <variant>

#include "lib/expr/subscript.hpp"

namespace gpukit::expr {

constexpr size_t kLongestExpression = 8192;  // bytes
constexpr int kDeepestExpression = 200;      // operations within operations, and brackets

using Number = std::variant<bool, Index, double, std::complex<double>>;

inline std::complex<double> as_complex(const Number& number) {
  return std::visit([](auto value) { return std::complex<double>(value); }, number);
}

struct Syntax {
  enum class Kind : std::uint8_t {
    kNumber,
    kName,
    kCall,        // of a function, a method or an operator, under NumPy's name for it
    kComparison,  // of each child with the one before it, by the child's label
    kMember,
    kSubscript,  // by `subscripts`, or by a second child
    kList,
    kTuple,
  };

  Kind kind = Kind::kNumber;
  size_t begin = 0;  // of the text to point at
  size_t end = 0;
  std::string name;
  std::vector<Syntax> children;
  std::string label;  // an argument's keyword
  Number number;
  std::vector<Subscript> subscripts;
  int depth = 1;
  bool bare_bitwise = false;  // an &, | or ^ without brackets
};

class Expression {
 public:
  explicit Expression(std::string text);

  [[nodiscard]] const Syntax& root() const { return root_; }

  // Refuses the expression, with carets under a part of it.
  [[noreturn]] void blame(size_t begin, size_t end, const std::string& message) const;

 private:
  std::string text_;
  Syntax root_;
};

bool is_name(std::string_view text);

// The whole text as a number such as -3, 1e-6, nan or 1+2j.
std::optional<Number> to_number(std::string_view text);

// A call's arguments by name; null for those left out or given as None. The first `needed` must be there.
std::map<std::string, const Syntax*> bind_arguments(const Syntax& call, const std::vector<std::string>& names,
                                                    size_t needed);

}  // namespace gpukit::expr
