#include "lib/expr/typing.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "lib/arrays/records.hpp"
#include "lib/core/axes.hpp"
#include "lib/core/error.hpp"
#include "lib/core/text.hpp"
#include "lib/expr/elementwise.hpp"
#include "lib/expr/matrices.hpp"
#include "lib/expr/names.hpp"
#include "lib/expr/reductions.hpp"
#include "lib/expr/types.hpp"

namespace gpukit::expr {
namespace {

using SyntaxKind = Syntax::Kind;

constexpr size_t kMostAxes = 64;  // as in NumPy

const std::map<std::string, Number>& named_numbers() {
  static const std::map<std::string, Number> kNumbers{{"pi", std::numbers::pi}, {"e", std::numbers::e},
                                                      {"inf", HUGE_VAL},        {"nan", double{NAN}},
                                                      {"True", true},           {"False", false}};
  return kNumbers;
}

std::optional<DType> type_named(const std::string& name) {
  if (name == "float" || name == "int") return name == "int" ? DType::kInt64 : DType::kFloat64;
  for (size_t i = 0; i < kTypeNames.size(); ++i) {
    if (name_of(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

class Typer {
 public:
  Typer(const Expression& expression, const Scope& scope)
      : expression_(expression), scope_(scope), passes_(scope.arrays.size()) {}

  Program run(const std::optional<Shape>& shape) {
    const Syntax& root = expression_.root();
    Term result = value_of(root);
    if (shape && result.shape != *shape) {
      if (broadcast_shape(result.shape, *shape) != shape)
        expression_.blame(root.begin, root.end,
                          fmt::format("this is {}, but it has to fit {}.", describe(result.shape), describe(*shape)));
      result = spread(std::move(result), *shape);
    }
    Program program = passes_.finish(result);
    program.elementwise = elementwise_;
    return program;
  }

 private:
  // The innermost part that is refused gets the caret.
  Term term_of(const Syntax& syntax) {
    try {
      Term term = build(syntax);
      if (term.shape.size() > kMostAxes) refuse("this has more than {} axes.", kMostAxes);
      return term;
    } catch (const Error& error) {
      if (!error.quotation().empty()) throw;
      expression_.blame(syntax.begin, syntax.end, error.what());
    }
  }

  // A structured array that no field is taken from counts as a table.
  Term value_of(const Syntax& syntax) {
    Term term = term_of(syntax);
    if (!term.path.empty()) expression_.blame(syntax.begin, syntax.end, "this field has fields of its own. Name one.");
    elementwise_ &= term.record == nullptr;
    term.record = nullptr;
    return term;
  }

  std::vector<Term> values_of(const std::vector<Syntax>& list) {
    std::vector<Term> terms;
    for (const Syntax& syntax : list) terms.push_back(value_of(syntax));
    return terms;
  }

  double number_of(const Syntax& syntax) {
    const std::optional<Number> number = value_of(syntax).number();
    if (!number || std::holds_alternative<std::complex<double>>(*number))
      expression_.blame(syntax.begin, syntax.end,
                        "a real number has to stand here. To compare two arrays, use minimum() or maximum().");
    return as_complex(*number).real();
  }

  // The letter that an axis of a term has from its input; 0 if none.
  [[nodiscard]] char letter_of(const Term& term, size_t axis) const {
    if (term.origins.empty() || !term.origins[axis]) return 0;
    const std::string& dims = scope_.arrays[term.origins[axis]->input].second.metadata.dims;
    return dims.empty() ? '\0' : dims[term.origins[axis]->axis];
  }

  // A letter stands for an axis of `lettered`, unless it is the name of a number.
  std::vector<Index> indices_of(const Syntax& syntax, const Term* lettered = nullptr) {
    std::vector<Index> indices;
    for (const Syntax& item : syntax.kind == SyntaxKind::kTuple ? std::span(syntax.children) : std::span(&syntax, 1)) {
      if (lettered != nullptr && is_axis_letter(item) &&
          std::ranges::count(scope_.numbers, item.name, &std::pair<std::string, Number>::first) == 0) {
        Spec spec{.shape = lettered->shape};
        for (size_t axis = 0; axis < spec.rank(); ++axis)
          spec.metadata.dims += letter_of(*lettered, axis) != 0 ? letter_of(*lettered, axis) : kUnnamedAxis;
        if (spec.metadata.dims.find_first_not_of(kUnnamedAxis) == std::string::npos) spec.metadata.dims.clear();
        indices.push_back(static_cast<Index>(find_axis({.letter = item.name[0]}, spec, "this")));
        continue;
      }
      const double value = number_of(item);
      if (value != std::rint(value) || std::abs(value) > 0x1p52)
        expression_.blame(item.begin, item.end, "a whole number has to stand here.");
      indices.push_back(static_cast<Index>(value));
    }
    return indices;
  }

  Term build(const Syntax& syntax) {
    switch (syntax.kind) {
      case SyntaxKind::kNumber: return constant(syntax.number);
      case SyntaxKind::kName: return name(syntax.name);
      case SyntaxKind::kCall: return function(syntax);
      case SyntaxKind::kComparison: return comparison(syntax);
      case SyntaxKind::kMember:
        if (std::ranges::count(scope_.arrays, dotted_name(syntax), &NamedArray::first) > 0)
          return name(dotted_name(syntax));
        return member(term_of(syntax.children[0]), syntax.name);
      case SyntaxKind::kSubscript: return subscript(syntax);
      case SyntaxKind::kList: return list(values_of(syntax.children));
      default: refuse("a tuple can only name axes or a shape. For an array, use square brackets.");
    }
  }

  size_t axis_of_domain(Index axis) const {
    const Index rank = std::ssize(scope_.domain);
    if (axis < -rank || axis >= rank) {
      refuse("there is no axis {}: {}.", axis,
             scope_.arrays.empty() && rank == 0 ? "name an array, or give --shape"
                                                : "the shape is " + describe_extents(scope_.domain));
    }
    return static_cast<size_t>(modulo(axis, rank));
  }

  Term position(size_t axis) const {
    const Box box = scope_.piece.value_or(Box::whole(scope_.domain));
    return position_along(axis, box.extent, box.begin[axis]);
  }

  Term name(const std::string& word) {
    std::vector<std::string> known;
    for (const NamedArray& array : scope_.arrays) {
      const auto& [bound, spec] = array;
      if (bound == word) {
        Term term = load(known.size(), spec);
        for (size_t axis = 0; axis < spec.rank(); ++axis)
          term.origins.emplace_back(AxisOrigin{.input = known.size(), .axis = axis, .array = &array});
        if (spec.metadata.origin.record) term.record = &*spec.metadata.origin.record;
        return term;
      }
      known.push_back(bound);
    }
    for (const auto& [bound, number] : scope_.numbers) {
      if (bound == word) return constant(number, true);
      known.push_back(bound);
    }
    if (const auto found = named_numbers().find(word); found != named_numbers().end()) return constant(found->second);
    if (const auto axis = to_index(std::string_view(word).substr(1)); axis && (word[0] == 'i' || word[0] == 'n'))
      return word[0] == 'i' ? position(axis_of_domain(*axis)) : constant(scope_.domain[axis_of_domain(*axis)], true);
    if (std::ranges::count(function_names(), word) > 0) refuse("{0} is a function. Write {0}(...).", word);
    refuse("{0} has no value. Give it one, as in {0}=FILE or {0}=2.5.{1}", word,
           known.empty() ? "" : " The names are " + join(known, ", ") + ".");
  }

  static std::vector<std::string> function_names() {
    std::vector<std::string> names = elementwise_names();
    names.insert(names.end(), reduction_names().begin(), reduction_names().end());
    names.insert(names.end(),
                 {"matmul", "cov", "corrcoef", "ravel", "reshape", "fftfreq", "astype", "float32", "float64", "int64"});
    return names;
  }

  Term function(const Syntax& syntax) {
    const std::string& word = syntax.name;
    if (std::ranges::count(reduction_names(), word) > 0) return reduction(syntax);
    if (word == "matmul" || word == "cov" || word == "corrcoef") return of_matrices(syntax);
    if (word == "fftfreq") return frequencies(syntax);
    if (word == "ravel" || word == "flatten" || word == "reshape") return reshape(syntax);
    if (word == "astype") {
      auto arguments = bind_arguments(syntax, {"a", "dtype"}, 2);
      const std::string& type = arguments["dtype"]->name;
      return cast(value_of(*arguments["a"]), type_named(type) ? *type_named(type) : parse_dtype(type));
    }
    if (const auto dtype = type_named(word)) return cast(value_of(*bind_arguments(syntax, {"a"}, 1)["a"]), *dtype);
    if (std::ranges::count(elementwise_names(), word) == 0) {
      refuse("there is no function {}.{}", word,
             word == "cumsum" ? " Use gpukit scan."
             : word == "sort" ? " Use gpukit sort."
             : word == "dot"  ? " Write a @ b, or use gpukit matmul for large matrices."
             : word == "ln"   ? " Use log."
                              : suggestion(word, function_names()));
    }
    if (word == "clip") {
      auto arguments = bind_arguments(syntax, {"a", "min", "max"}, 1);
      Term x = value_of(*arguments["a"]);
      if (arguments["min"] != nullptr) x = call("maximum", {x, value_of(*arguments["min"])});
      return arguments["max"] != nullptr ? call("minimum", {x, value_of(*arguments["max"])}) : x;
    }
    for (const Syntax& child : syntax.children) {
      if (!child.label.empty() &&
          (child.label != "decimals" || !word.ends_with("round") || &child == syntax.children.data()))
        refuse("{} has no argument {}.", word, child.label);
    }
    return call(word, values_of(syntax.children));
  }

  Term of_matrices(const Syntax& syntax) {
    elementwise_ = false;
    if (syntax.name == "matmul") {
      auto arguments = bind_arguments(syntax, {"a", "b"}, 2);
      Term a = value_of(*arguments["a"]);
      return matrix_product(std::move(a), value_of(*arguments["b"]), passes_);
    }
    // NumPy's second argument is another variable.
    if (syntax.children.size() > 1 && syntax.children[1].label.empty())
      refuse("{0} takes one matrix. For two vectors, write {0}([a, b].T).", syntax.name);
    if (syntax.name == "corrcoef") return correlation(value_of(*bind_arguments(syntax, {"x"}, 1)["x"]), passes_);
    auto arguments = bind_arguments(syntax, {"x", "ddof"}, 1);
    const Term x = value_of(*arguments["x"]);
    return covariance(x, arguments["ddof"] != nullptr ? number_of(*arguments["ddof"]) : 1, passes_);
  }

  static Term cast(Term term, DType dtype) {
    if (is_complex(term.dtype) && !is_complex(dtype) && dtype != DType::kBool)
      refuse("this would drop the imaginary part. Take abs(), real() or imag() first.");
    term = converted(stored(std::move(term)), dtype);
    term.weak = false;
    return term;
  }

  Term reduction(const Syntax& syntax) {
    const std::string& word = syntax.name;
    const bool percent = word.ends_with("percentile");
    const bool ranks = percent || word.ends_with("quantile");
    std::vector<std::string> names{"a", "axis", "keepdims"};
    if (ranks) names.insert(names.begin() + 1, "q");
    if (word.ends_with("var") || word.ends_with("std")) names.emplace_back("ddof");
    // NumPy's later arguments differ from these, and so does the second of its norm.
    const size_t unnamed = word == "norm" ? 1 : ranks ? 3 : 2;
    for (size_t i = unnamed; i < syntax.children.size(); ++i) {
      if (syntax.children[i].label.empty())
        refuse("{} takes {} without a name. Write axis=...", word, counted(unnamed, "argument"));
    }
    auto arguments = bind_arguments(syntax, names, ranks ? 2 : 1);
    const Term x = value_of(*arguments["a"]);
    Reduction asked{word};
    if (arguments["axis"] != nullptr) asked.axes = indices_of(*arguments["axis"], &x);
    if (arguments["keepdims"] != nullptr) asked.keeps_axes = number_of(*arguments["keepdims"]) != 0;
    if (arguments["ddof"] != nullptr) asked.ddof = number_of(*arguments["ddof"]);
    if (ranks) asked.share = number_of(*arguments["q"]) / (percent ? 100 : 1);
    if (!(asked.share >= 0 && asked.share <= 1)) refuse("q must be from 0 to {}.", percent ? 100 : 1);
    if (asked.axes && x.shape.empty() && !asked.axes->empty())
      refuse("a single number has no axis. To compare two values, use minimum() or maximum().");
    elementwise_ = false;
    return reduce(asked, x, passes_);
  }

  Term reshape(const Syntax& syntax) {
    if (syntax.children.empty() || (syntax.name == "reshape") != (syntax.children.size() > 1))
      refuse("write ravel(x), or reshape(x, (ROWS, COLUMNS)).");
    Term x = value_of(syntax.children[0]);
    const Index count = element_count(x.shape);
    Shape shape = syntax.name == "reshape" ? Shape() : Shape{count};
    for (const Syntax& child : std::span(syntax.children).subspan(1))
      std::ranges::copy(indices_of(child), std::back_inserter(shape));
    if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
      *open = 1;
      *open = count / std::max<Index>(1, element_count(shape));
    }
    if (std::ranges::any_of(shape, [](Index extent) { return extent < 0; }) || element_count(shape) != count)
      refuse("{} cannot be reshaped to {}.", describe(x.shape), describe(shape));
    elementwise_ = false;
    x.weak = false;
    return reshaped(std::move(x), shape, passes_);
  }

  // In a chain, it follows what fft has done to the axis.
  Term frequencies(const Syntax& syntax) {
    auto arguments = bind_arguments(syntax, {"axis", "d"}, 1);
    const std::vector<Index> given = indices_of(*arguments["axis"]);
    if (given.size() != 1) refuse("fftfreq takes one axis.");
    const size_t axis = axis_of_domain(given[0]);
    Index length = scope_.domain[axis];
    const SpectrumLayout spectrum = spectrum_among(scope_.arrays, scope_.domain.size());
    Term bin = position(axis);
    if (spectrum.real_length > 0 && spectrum.real_axis == axis) {
      length = spectrum.real_length;
    } else if ((spectrum.shifted_axes >> axis & 1) != 0) {
      bin = call("subtract", {bin, constant(length / 2, true)});
    } else {
      bin = call("where", {call("less", {bin, constant((length + 1) / 2, true)}), bin,
                           call("subtract", {bin, constant(length, true)})});
    }
    const double spacing = arguments["d"] != nullptr ? number_of(*arguments["d"]) : 1;
    return call("multiply", {bin, constant(1 / (static_cast<double>(length) * spacing), true)});
  }

  Term comparison(const Syntax& syntax) {
    const std::vector<Term> terms = values_of(syntax.children);
    Term all = call(syntax.children[1].label, {terms[0], terms[1]});
    for (size_t i = 2; i < terms.size(); ++i)
      all = call("logical_and", {all, call(syntax.children[i].label, {terms[i - 1], terms[i]})});
    return all;
  }

  // The names of a term's columns, if they are still those of an input.
  [[nodiscard]] std::vector<std::string> columns_of(const Term& term) const {
    if (term.origins.empty() || term.origins.size() > 2 || !term.origins.back()) return {};
    const AxisOrigin& last = *term.origins.back();
    const Spec& table = last.array->second;
    const bool same =
        table.rank() == term.shape.size() && last.axis + 1 == table.rank() && (last.intact || last.axis == 0);
    return same ? table.metadata.columns : std::vector<std::string>();
  }

  Term member(Term owner, const std::string& word) {
    if (owner.record != nullptr) return field(std::move(owner), word);
    const std::vector<std::string> columns = columns_of(owner);
    if (const auto found = std::ranges::find(columns, word); found != columns.end()) {
      if (std::ranges::count(columns, word) > 1)
        refuse("several columns are called {}. Pick one by its position, as in [:, {}].", excerpt(word),
               found - columns.begin());
      if (owner.shape.size() == 1) return owner;
      elementwise_ = false;
      return viewed(owner, {{{owner.shape[0], 0, 1}}, {0, found - columns.begin()}});
    }
    if (!columns.empty() && word != "real" && word != "imag" && word != "size" && word != "T")
      refuse("there is no column {}.{}", excerpt(word),
             suggestion(word, columns).empty() ? " The columns are " + excerpt(join(columns, ", ")) + "."
                                               : suggestion(word, columns));
    if (word == "real" || word == "imag") return call(word, {owner});
    if (word == "shape") refuse("the extents are n0, n1 and so on.");
    if (word != "size" && word != "T")
      refuse("this is not a structured array, so it has no field {}.{}", excerpt(word),
             std::ranges::count(function_names(), word) > 0 ? " To call the function, add ()." : "");
    elementwise_ = false;
    if (word == "size") return constant(element_count(owner.shape), true);
    View view = View::whole(owner.shape);
    std::ranges::reverse(view.axes);
    return viewed(std::move(owner), view);
  }

  // A field that is an array, such as v[0] to v[2], gets an axis. One that is a record waits for the next name.
  Term field(Term table, const std::string& word) {
    const std::string path = table.path + word;
    const std::vector<Field>& fields = table.record->fields;
    const auto in_array = [&](const Field& each) {
      return each.name.starts_with(path + "[") && each.name.find_first_of(".[", path.size() + 1) == std::string::npos;
    };
    const auto found =
        std::ranges::find_if(fields, [&](const Field& each) { return each.name == path || in_array(each); });
    if (found == fields.end()) {
      table.path = path + ".";
      std::vector<std::string> names;
      for (const Field& each : fields) {
        if (each.name.starts_with(table.path)) return table;
        if (names.size() < 20) names.push_back(excerpt(each.name));
      }
      refuse("there is no field {}. The fields are {}.", excerpt(path), join(names, ", "));
    }
    if (is_date(*found) && time_unit_.empty()) time_unit_ = found->time_unit;
    if (is_date(*found) && found->time_unit != time_unit_) {
      refuse("{} counts time in the unit '{}', and another field in '{}'. Save both in one unit.", excerpt(path),
             excerpt(found->time_unit), excerpt(time_unit_));
    }
    View view = View::whole(table.shape);
    view.first.back() = found - fields.begin();
    view.axes.back().extent = std::ranges::count_if(fields, in_array);
    elementwise_ &= found->name == path;
    if (found->name == path) view.axes.pop_back();
    const bool has_gaps =
        is_date(*found) && std::ranges::any_of(scope_.arrays, [&](const auto& array) {
          return array.second.metadata.no_data && array.second.metadata.origin.record == *table.record;
        });
    const DType dtype = has_gaps ? DType::kFloat64 : type_of(*found).value();
    table = viewed({.nodes = table.nodes, .shape = table.shape, .dtype = table.dtype, .origins = table.origins}, view);
    return dtype == table.dtype ? table : converted(is_complex(dtype) ? table : call("real", {table}), dtype);
  }

  Term subscript(const Syntax& syntax) {
    elementwise_ = false;
    if (syntax.children.size() > 1) {
      Term x = value_of(syntax.children[0]);
      return indexed(std::move(x), value_of(syntax.children[1]), passes_);
    }
    Term term = term_of(syntax.children[0]);
    Spec spec{term.dtype, term.shape};
    if (term.record != nullptr) spec.metadata.origin.record = *term.record;
    const View view = view_of(syntax.subscripts, spec, "this");
    term.weak = false;
    term.widened = std::ranges::count(syntax.subscripts, Subscript::Kind::kNewAxis, &Subscript::kind) > 0;
    return viewed(std::move(term), view);
  }

  // The items lie along a new first axis.
  Term list(std::vector<Term> items) {
    if (items.empty()) refuse("a list needs at least one item.");
    elementwise_ = false;
    Shape shape = items[0].shape;
    for (Term& item : items) {
      if (item.shape != shape)
        refuse("the items are {} and {}, but they must be alike.", describe(shape), describe(item.shape));
      item.weak = false;
    }
    shape.insert(shape.begin(), std::ssize(items));
    Term result = spread(items[0], shape);
    for (Index i = 1; i < std::ssize(items); ++i)
      result = call("where", {call("equal", {position_along(0, shape), constant(i)}), spread(items[i], shape), result});
    result.widened = true;
    return result;
  }

  const Expression& expression_;
  const Scope& scope_;
  Passes passes_;
  bool elementwise_ = true;
  std::string time_unit_;  // of the fields of dates that have been used
};

}  // namespace

Shape domain_of(const Scope& scope) {
  std::optional<Shape> shape = Shape();
  for (const auto& [name, spec] : scope.arrays)
    shape = shape ? broadcast_shape(*shape, shape_of_elements(spec)) : shape;
  return shape ? *shape : shape_of_elements(scope.arrays[0].second);
}

Program make_program(const Expression& expression, const Scope& scope, const std::optional<Shape>& shape) {
  return Typer(expression, scope).run(shape);
}

}  // namespace gpukit::expr
