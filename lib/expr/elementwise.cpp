#include "lib/expr/elementwise.hpp"

#include <algorithm>
#include <cfloat>
#include <functional>
#include <numbers>

#include "lib/core/error.hpp"
#include "lib/core/text.hpp"
#include "lib/expr/types.hpp"

namespace gpukit::expr {
namespace {

using Terms = std::vector<Term>;

// What becomes of integer and boolean arguments.
enum class Rule : std::uint8_t {
  kKeep,        // they keep their type
  kArithmetic,  // int64
  kFloating,    // float32 for up to 16 bits, else float64
  kDivide,      // float64
  kCompare,     // int64, unless an argument is floating
};

int rank_of_kind(DType dtype) { return dtype == DType::kBool ? 0 : is_integer(dtype) ? 1 : is_complex(dtype) ? 3 : 2; }

bool holds(DType dtype, Index value) {
  const Index bits = 8 * size_of(dtype);
  return kind_of(dtype) == 'u' ? value >= 0 && (bits == 64 || value >> bits == 0)
                               : value >> (bits - 1) == (value < 0 ? -1 : 0);
}

DType type_under(Rule rule, const Terms& terms) {
  const bool whole = std::ranges::none_of(terms, is_floating, &Term::dtype);
  const DType common = promoted(terms);
  if (!whole || rule == Rule::kKeep) return whole && is_floating(common) ? DType::kInt64 : common;
  if (rule == Rule::kFloating) return promote_to_floating(common, common);
  return rule == Rule::kDivide ? DType::kFloat64 : DType::kInt64;
}

Term primitive(std::string_view name, Rule rule, Terms terms) {
  const size_t first = name == "where" ? 1 : 0;
  const DType dtype = type_under(rule, {terms.begin() + static_cast<Index>(first), terms.end()});
  const Primitive* const found = find_primitive(name, working_type(dtype));
  if (found == nullptr) {
    refuse("this does not take {} values.{}", name_of(dtype),
           is_complex(dtype)       ? " Take abs(), real() or imag() of them."
           : name == "bitwise_xor" ? " For a power, write **."
                                   : " A comparison needs brackets here: (a > b) & (c < d).");
  }
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = converted(std::move(terms[i]), i < first ? DType::kBool : dtype);
  Term result = apply(*found, terms, found->result == found->argument ? dtype : found->result);
  // Plain numbers may leave the range of int64, as in 10**20 and 2**-1.
  if (!result.weak && std::ranges::all_of(terms, &Term::weak) && find_primitive(name, DType::kFloat64) != nullptr)
    return primitive(name, Rule::kDivide, std::move(terms));
  return result;
}

Term truth(const Term& term) { return converted(term, DType::kBool); }
Term floating(const Term& term) { return converted(term, type_under(Rule::kFloating, {term})); }
Term logical_not(const Term& term) { return primitive("logical_not", Rule::kKeep, {truth(term)}); }
Term scaled(const Term& term, double factor) { return call("multiply", {floating(term), constant(factor)}); }
Term filled_like(const Term& term, const Number& value) {
  return call("where", {constant(true), converted(constant(value), term.dtype), term});
}

// As in NumPy, + and * of booleans are "or" and "and".
Term add_or_multiply(std::string_view name, std::string_view logical, const Terms& t) {
  return promoted(t) == DType::kBool ? primitive(logical, Rule::kKeep, t) : primitive(name, Rule::kArithmetic, t);
}

Term power(const Terms& t) {
  const DType dtype = type_under(Rule::kArithmetic, t);
  const std::complex<double> exponent = t[1].weak && !t[0].weak ? as_complex(t[1].number().value()) : 0;
  const Term base = converted(t[0], dtype);
  if (exponent == 2.0) return call("multiply", {base, base});
  if (exponent == 0.5) return call("sqrt", {base});
  if (exponent == -1.0 && is_floating(dtype)) return call("reciprocal", {base});
  return primitive("pow", Rule::kArithmetic, t);
}

Term invert(const Term& term) {
  if (term.dtype == DType::kBool) return logical_not(term);
  if (!is_integer(term.dtype) || term.dtype == DType::kUint64)
    refuse("~ does not take {} values.", name_of(term.dtype));
  const Index ones = kind_of(term.dtype) == 'u' ? (Index{1} << 8 * size_of(term.dtype)) - 1 : -1;
  return primitive("bitwise_xor", Rule::kKeep, {term, constant(ones)});
}

Term by_parts(const Term& z, const std::function<Term(const Term&)>& function) {
  if (!is_complex(z.dtype)) return function(z);
  return primitive("make_complex", Rule::kKeep, {function(call("real", {z})), function(call("imag", {z}))});
}

Term rounded(const Terms& t) {
  const std::optional<Number> given = t.size() > 1 ? t[1].number() : Number(Index{0});
  if (!given || !std::holds_alternative<Index>(*given)) refuse("the decimals must be a whole number.");
  const auto decimals = static_cast<double>(std::get<Index>(*given));
  if (!is_floating(t[0].dtype) && decimals >= 0) return t[0];
  const Term unit = constant(std::pow(10, std::abs(decimals)));
  const Term result = by_parts(t[0], [&](const Term& x) {
    const Term whole =
        primitive("rint", Rule::kKeep, {decimals == 0 ? x : call(decimals > 0 ? "multiply" : "divide", {x, unit})});
    return decimals == 0 ? whole : call(decimals > 0 ? "divide" : "multiply", {whole, unit});
  });
  return is_floating(t[0].dtype) ? result : converted(result, DType::kInt64);
}

Term nan_to_num(const Term& x) {
  if (!is_floating(x.dtype)) return x;
  const double most = x.dtype == DType::kFloat16 ? 65504 : is_double(x.dtype) ? DBL_MAX : FLT_MAX;
  return call("where", {call("isnan", {x}), constant(0.0), call("clip", {x, constant(-most), constant(most)})});
}

Term ignoring_nan(std::string_view name, const Terms& t) {
  return call("where", {call("isnan", {t[0]}), t[1], call("where", {call("isnan", {t[1]}), t[0], call(name, t)})});
}

Term logarithm(std::string_view name, double factor, const Term& x) {
  return is_complex(x.dtype) ? by_parts(call("log", {x}), [&](const Term& part) { return scaled(part, factor); })
                             : primitive(name, Rule::kFloating, {x});
}

Term sinc(const Term& x) {
  const Term angle = scaled(x, std::numbers::pi);
  return call("where",
              {call("equal", {x, constant(0.0)}), constant(1.0), call("divide", {call("sin", {angle}), angle})});
}

struct Function {
  std::string name;
  size_t fewest;
  size_t most;
  std::function<Term(const Terms&)> build;
};

class Table {
 public:
  Table() {
    add_primitives();
    add_composed();
    for (const Function& function : functions) names.push_back(function.name);
  }

  std::vector<Function> functions;
  std::vector<std::string> names;

 private:
  void add(std::string_view synonyms, size_t arity, const std::function<Term(const Terms&)>& build,
           size_t optional = 0) {
    for (const auto name : split(synonyms, " "))
      functions.push_back({std::string(name), arity, arity + optional, build});
  }

  // Each is a name, or NAME:PRIMITIVE.
  void add_plain(std::string_view entries, size_t arity, Rule rule) {
    for (const auto entry : split(entries, " ")) {
      const auto parts = split(entry, ":");
      add(parts[0], arity, [=](const Terms& t) { return primitive(parts.back(), rule, t); });
    }
  }

  void add_primitives() {
    add_plain(
        "sqrt cbrt exp exp2 expm1 log log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh arcsin:asin "
        "arccos:acos arctan:atan arcsinh:asinh arccosh:acosh arctanh:atanh erf erfc gamma:tgamma isnan isinf "
        "isfinite signbit rint fabs",
        1, Rule::kFloating);
    add_plain("atan2 arctan2:atan2 hypot copysign complex:make_complex", 2, Rule::kFloating);
    add_plain("negative sign", 1, Rule::kArithmetic);
    add_plain("subtract floor_divide remainder:modulo mod:modulo fmod left_shift right_shift", 2, Rule::kArithmetic);
    add_plain("divide true_divide:divide", 2, Rule::kDivide);
    add_plain("less less_equal equal", 2, Rule::kCompare);
    add_plain("minimum maximum bitwise_and bitwise_or bitwise_xor", 2, Rule::kKeep);
    add_plain("where", 3, Rule::kKeep);
    for (const char* const name : {"floor", "ceil", "trunc"})
      add(name, 1, [name](const Terms& t) { return is_floating(t[0].dtype) ? primitive(name, Rule::kKeep, t) : t[0]; });
    for (const std::string kind : {"and", "or", "xor"}) {
      add("logical_" + kind, 2, [kind](const Terms& t) { return call("bitwise_" + kind, {truth(t[0]), truth(t[1])}); });
    }
  }

  void add_composed() {
    add("add", 2, [](const Terms& t) { return add_or_multiply("add", "bitwise_or", t); });
    add("multiply", 2, [](const Terms& t) { return add_or_multiply("multiply", "bitwise_and", t); });
    add("power pow", 2, power);
    add("positive", 1, [](const Terms& t) { return t[0]; });
    add("square", 1, [](const Terms& t) { return power({t[0], constant(Index{2})}); });
    add("reciprocal", 1, [](const Terms& t) { return call("divide", {constant(Index{1}), t[0]}); });
    add("abs absolute", 1, [](const Terms& t) {
      return t[0].dtype == DType::kBool || kind_of(t[0].dtype) == 'u' ? t[0] : primitive("fabs", Rule::kArithmetic, t);
    });
    add("greater", 2, [](const Terms& t) { return call("less", {t[1], t[0]}); });
    add("greater_equal", 2, [](const Terms& t) { return call("less_equal", {t[1], t[0]}); });
    add("not_equal", 2, [](const Terms& t) { return logical_not(call("equal", t)); });
    add("logical_not", 1, [](const Terms& t) { return logical_not(t[0]); });
    add("invert", 1, [](const Terms& t) { return invert(t[0]); });
    add("clip", 3, [](const Terms& t) { return call("minimum", {call("maximum", {t[0], t[1]}), t[2]}); });
    add("fmin", 2, [](const Terms& t) { return ignoring_nan("minimum", t); });
    add("fmax", 2, [](const Terms& t) { return ignoring_nan("maximum", t); });
    add("round around", 1, rounded, 1);
    add("nan_to_num", 1, [](const Terms& t) { return by_parts(t[0], nan_to_num); });
    add("log2", 1, [](const Terms& t) { return logarithm("log2", std::numbers::log2e, t[0]); });
    add("log10", 1, [](const Terms& t) { return logarithm("log10", std::numbers::log10e, t[0]); });
    add("radians deg2rad", 1, [](const Terms& t) { return scaled(t[0], std::numbers::pi / 180); });
    add("degrees rad2deg", 1, [](const Terms& t) { return scaled(t[0], 180 / std::numbers::pi); });
    add("sinc", 1, [](const Terms& t) { return sinc(t[0]); });
    add("real", 1, [](const Terms& t) { return is_complex(t[0].dtype) ? primitive("real", Rule::kKeep, t) : t[0]; });
    add("conj conjugate", 1,
        [](const Terms& t) { return is_complex(t[0].dtype) ? primitive("conj", Rule::kKeep, t) : t[0]; });
    add("imag", 1, [](const Terms& t) {
      return is_complex(t[0].dtype) ? primitive("imag", Rule::kKeep, t) : filled_like(t[0], false);
    });
    add("angle", 1, [](const Terms& t) { return call("atan2", {call("imag", t), call("real", t)}); });
  }
};

const Table& table() {
  static const Table kTable;
  return kTable;
}

}  // namespace

DType promoted(const Terms& terms) {
  std::optional<DType> arrays;
  for (const Term& term : terms) {
    if (!term.weak) arrays = common_type(arrays.value_or(term.dtype), term.dtype);
  }
  DType dtype = arrays.value_or(DType::kBool);
  for (const Term& term : terms) {
    if (!term.weak) continue;
    if (!arrays || rank_of_kind(term.dtype) > rank_of_kind(dtype)) {
      dtype = arrays && is_floating(*arrays) ? floating_type(true, is_double(dtype)) : common_type(dtype, term.dtype);
    } else if (is_integer(dtype) && is_integer(term.dtype) && !holds(dtype, std::get<Index>(term.number().value()))) {
      dtype = DType::kInt64;
    }
  }
  return dtype;
}

const std::vector<std::string>& elementwise_names() { return table().names; }

Term call(std::string_view name, const Terms& arguments) {
  const Function& function = *std::ranges::find(table().functions, name, &Function::name);
  if (arguments.size() < function.fewest || arguments.size() > function.most)
    refuse("{} takes {}, but has {}.", name, counted(function.fewest, "argument"), arguments.size());
  return function.build(arguments);
}

}  // namespace gpukit::expr
