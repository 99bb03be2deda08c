#include "lib/expr/names.hpp"

#include "lib/core/axes.hpp"

namespace gpukit::expr {
namespace {

void collect_names(const Syntax& syntax, bool names_axes, std::vector<std::string>& names) {
  if (syntax.kind == Syntax::Kind::kName && !(names_axes && is_axis_letter(syntax))) names.push_back(syntax.name);
  if (syntax.kind == Syntax::Kind::kMember) names.push_back(dotted_name(syntax));
  for (const Syntax& child : syntax.children) collect_names(child, names_axes || child.label == "axis", names);
}

}  // namespace

bool is_axis_letter(const Syntax& syntax) {
  return syntax.kind == Syntax::Kind::kName && syntax.name.size() == 1 &&
         kAxisLetters.find(syntax.name) != std::string_view::npos;
}

std::string dotted_name(const Syntax& member) {
  return member.children[0].kind == Syntax::Kind::kName ? member.children[0].name + "." + member.name : "";
}

std::vector<std::string> names_in(const Expression& expression) {
  std::vector<std::string> names;
  collect_names(expression.root(), false, names);
  return names;
}

}  // namespace gpukit::expr
