#include "lib/expr/subscript.hpp"

#include <algorithm>
#include <utility>

#include "lib/core/axes.hpp"
#include "lib/core/error.hpp"
#include "lib/core/text.hpp"

namespace gpukit::expr {
namespace {

using SubscriptKind = Subscript::Kind;

// Bounds past any extent are clamped later, so only their sign matters.
Index parse_position(std::string_view text) {
  constexpr Index kFarthest = Index{1} << 60;
  const auto value = to_index(text);
  if (!value) refuse("'{}' is not a whole number. An index is like 5, -1, 10:20, ::2, ... or [2,1,0].", excerpt(text));
  return std::clamp(*value, -kFarthest, kFarthest);
}

Subscript parse_one(std::string_view text) {
  if (const size_t equals = text.find('='); equals != std::string_view::npos) {
    Subscript lettered = parse_one(trim(text.substr(equals + 1)));
    const std::string_view letter = trim(text.substr(0, equals));
    if (letter.size() != 1 || kAxisLetters.find(letter) == std::string_view::npos || lettered.axis != 0 ||
        lettered.kind > SubscriptKind::kList)
      refuse("'{}' is not an axis letter with an index, such as C=1 or Z=10:20.", excerpt(text));
    lettered.axis = letter[0];
    return lettered;
  }
  if (text == "...") return {SubscriptKind::kEllipsis};
  if (text == "None" || text == "newaxis" || text == "np.newaxis") return {SubscriptKind::kNewAxis};
  if (text.starts_with('[') && text.ends_with(']')) {
    Subscript list{SubscriptKind::kList};
    for (const auto item : split(text.substr(1, text.size() - 2), ",")) list.indices.push_back(parse_position(item));
    return list;
  }
  const auto parts = split(text, ":");
  if (parts.size() == 1) return {.kind = SubscriptKind::kIndex, .indices = {parse_position(text)}};
  if (parts.size() > 3) refuse("'{}' has too many colons. A range is START:STOP:STEP.", excerpt(text));
  const auto part = [&](size_t i) {
    return i < parts.size() && !parts[i].empty() && parts[i] != "None" ? std::optional(parse_position(parts[i]))
                                                                       : std::nullopt;
  };
  if (part(2) == 0) refuse("the step of '{}' is 0.", excerpt(text));
  return {SubscriptKind::kRange, part(0), part(1), part(2).value_or(1)};
}

// Returns the first position and the count.
std::pair<Index, Index> resolve(const Subscript& range, Index extent) {
  const Index lowest = range.step < 0 ? -1 : 0;
  const auto bound = [&](std::optional<Index> given, bool high) {
    if (!given) return high ? extent + lowest : lowest;
    return std::clamp(*given < 0 ? *given + extent : *given, lowest, extent + lowest);
  };
  const Index start = bound(range.start, range.step < 0);
  const Index span = (bound(range.stop, range.step > 0) - start) * (range.step < 0 ? -1 : 1);
  return span > 0 ? std::pair(start, divide_up(span, std::abs(range.step))) : std::pair<Index, Index>(0, 0);
}

// NumPy puts a list's axis first if a range stands between it and a single index.
bool picks_are_apart(const std::vector<Subscript>& subscripts) {
  const auto picks = [](const Subscript& subscript) { return !subscript.indices.empty(); };
  const auto after_first_run = std::find_if_not(std::ranges::find_if(subscripts, picks), subscripts.end(), picks);
  return std::any_of(after_first_run, subscripts.end(), picks);
}

// Puts lettered subscripts in their axes' places.
std::vector<Subscript> by_position(const std::vector<Subscript>& subscripts, const Spec& array,
                                   const std::string& name) {
  if (std::ranges::none_of(subscripts, &Subscript::axis)) return subscripts;
  std::vector<Subscript> placed(array.rank());
  for (const Subscript& subscript : subscripts) {
    if (subscript.axis == 0) refuse("an index has a letter for all its axes, or for none.");
    Subscript& place = placed[find_axis({.letter = subscript.axis}, array, name)];
    if (place.axis != 0) refuse("the index names {} twice.", subscript.axis);
    place = subscript;
  }
  return placed;
}

}  // namespace

std::vector<Subscript> parse_subscripts(std::string_view text) {
  std::vector<Subscript> subscripts;
  do {
    text = trim(text);
    const size_t end = std::min(text.find(',', text.find('[') < text.find(',') ? text.find(']') : 0), text.size());
    subscripts.push_back(parse_one(trim(text.substr(0, end))));
    text.remove_prefix(std::min(end + 1, text.size()));
  } while (!trim(text).empty());
  if (std::ranges::count(subscripts, SubscriptKind::kEllipsis, &Subscript::kind) > 1)
    refuse("an index can have only one '...'.");
  if (std::ranges::count(subscripts, SubscriptKind::kList, &Subscript::kind) > 1)
    refuse("an index can have only one list. Slice twice, with then between.");
  return subscripts;
}

View View::whole(const Shape& shape) {
  View view{.first = Shape(shape.size(), 0)};
  for (size_t axis = 0; axis < shape.size(); ++axis) view.axes.push_back({shape[axis], axis, 1});
  return view;
}

Shape View::shape() const {
  Shape extents;
  for (const Axis& axis : axes) extents.push_back(axis.extent);
  return extents;
}

View view_of(const std::vector<Subscript>& given, const Spec& array, const std::string& name) {
  const std::vector<Subscript> subscripts = by_position(given, array, name);
  const Shape shape = shape_of_elements(array);
  const auto named = static_cast<size_t>(std::ranges::count_if(
      subscripts, [](const Subscript& subscript) { return subscript.kind <= SubscriptKind::kList; }));
  if (named > shape.size()) {
    const bool like_a_list =
        named > 1 && std::cmp_equal(std::ranges::count(subscripts, SubscriptKind::kIndex, &Subscript::kind), named);
    refuse("{} is {}, but the index is for {}.{}", name, describe(shape), counted(named, "axis", "axes"),
           like_a_list ? " A list of positions along one axis has double brackets: [[2, 0]]." : "");
  }
  View view{.first = Shape(array.rank(), 0)};
  size_t axis = 0;
  const auto keep_until = [&](size_t end) {
    for (; axis < end; ++axis) view.axes.push_back({array.shape[axis], axis, 1});
  };
  const auto position_of = [&](Index index) {
    if (index < -shape[axis] || index >= shape[axis])
      refuse("{} is {}, so axis {} has no index {}. Indices count from 0.", name, describe(shape), axis, index);
    return modulo(index, shape[axis]);
  };
  for (const Subscript& subscript : subscripts) {
    switch (subscript.kind) {
      case SubscriptKind::kNewAxis: view.axes.push_back({1}); continue;
      case SubscriptKind::kEllipsis: keep_until(axis + shape.size() - named); continue;
      case SubscriptKind::kIndex: view.first[axis] = position_of(subscript.indices[0]); break;
      case SubscriptKind::kList:
        std::ranges::transform(subscript.indices, std::back_inserter(view.list), position_of);
        view.listed_axis = view.axes.size();
        view.axes.push_back({std::ssize(view.list), axis, 1});
        break;
      case SubscriptKind::kRange:
        const auto [first, count] = resolve(subscript, shape[axis]);
        view.first[axis] = first;
        view.axes.push_back({count, axis, count > 1 ? subscript.step : 1});
    }
    ++axis;
  }
  keep_until(array.rank());
  if (!view.list.empty() && given[0].axis == 0 && picks_are_apart(subscripts)) {
    const auto listed = view.axes.begin() + static_cast<Index>(std::exchange(view.listed_axis, 0));
    std::rotate(view.axes.begin(), listed, listed + 1);
  }
  return view;
}

}  // namespace gpukit::expr
