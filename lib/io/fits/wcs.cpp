// FITS counts axes from the fastest, and pixels from 1. World coordinates follow from M (p - CRPIX), where the matrix M
// is either CD, or CDELT times PC. If the old pixels are p = first + S (q - 1) for the new ones q, then M becomes M S,
// and the new CRPIX is the q of the old one.
#include "lib/io/fits/wcs.hpp"

#include <algorithm>
#include <map>
#include <numbers>
#include <ranges>
#include <set>

#include "lib/io/headers.hpp"

namespace gpukit::io {
namespace {

using Matrix = std::vector<std::vector<double>>;

constexpr std::string_view kAxisKeys = "CTYPE#@ CUNIT#@ CRVAL#@ CNAME#@ CRDER#@ CSYER#@ PV#_#@ PS#_#@";
constexpr std::string_view kMatrixKeys = "WCSAXES@ CRPIX#@ CDELT#@ CROTA# PC#_#@ CD#_#@ PC00#";
constexpr std::string_view kSipKeys = "A_ORDER B_ORDER AP_ORDER BP_ORDER A_#_# B_#_# AP_#_# BP_#_# A_DMAX B_DMAX";
constexpr std::string_view kPlateKeys = "AMDX# AMDY# PPO# CNPIX# PLTRAH PLTRAM PLTRAS PLTDECSN PLTDECD PLTDECM PLTDECS";
constexpr Index kMostWorldAxes = 32;

bool matches_any(std::string_view key, std::string_view patterns) {
  return std::ranges::any_of(split(patterns, " "), [&](std::string_view one) { return FitsCards::matches(key, one); });
}

// The letter of the system that a numbered keyword belongs to; empty for the main one.
std::string suffix_of(const std::string& key) { return key.back() > '9' ? key.substr(key.size() - 1) : ""; }

// Empty if it is singular.
std::optional<Matrix> inverse_of(Matrix a) {
  const size_t n = a.size();
  for (size_t i = 0; i < n; ++i) {
    a[i].resize(2 * n);
    a[i][n + i] = 1;
  }
  for (size_t column = 0; column < n; ++column) {
    const auto size = [&](const std::vector<double>& row) { return std::abs(row[column]); };
    std::swap(a[column], *std::ranges::max_element(std::span(a).subspan(column), {}, size));
    const double pivot = a[column][column];
    if (pivot == 0) return std::nullopt;
    for (double& value : a[column]) value /= pivot;
    for (size_t row = 0; row < n; ++row) {
      const double factor = row == column ? 0 : a[row][column];
      for (size_t k = 0; k < 2 * n; ++k) a[row][k] -= factor * a[column][k];
    }
  }
  for (std::vector<double>& row : a) row.erase(row.begin(), row.begin() + static_cast<Index>(n));
  return a;
}

// SIP adds polynomials f(u) to the offsets u from CRPIX. With u = S v they become inverse(S) f(S v).
void move_sip(const FitsCards& old, const Matrix& s, const Matrix& inverse, const std::array<std::string, 2>& names,
              FitsCards& cards) {
  constexpr Index kHighestOrder = 20;
  using Polynomial = std::map<std::pair<Index, Index>, double>;  // by the two powers
  const auto times = [](const Polynomial& polynomial, const std::vector<double>& linear) {
    Polynomial product;
    for (const auto& [powers, weight] : polynomial) {
      product[{powers.first + 1, powers.second}] += weight * linear[0];
      product[{powers.first, powers.second + 1}] += weight * linear[1];
    }
    return product;
  };
  const Index order =
      std::min(std::max(old.whole(names[0] + "_ORDER", -1), old.whole(names[1] + "_ORDER", -1)), kHighestOrder);
  for (size_t to = 0; to < 2 && order >= 0; ++to) {
    Polynomial sum;
    Polynomial first_power{{{0, 0}, 1}};
    for (Index p = 0; p <= order; ++p, first_power = times(first_power, s[0])) {
      Polynomial term = first_power;
      for (Index q = 0; p + q <= order; ++q, term = times(term, s[1])) {
        const auto weight = [&](size_t from) {
          return inverse[to][from] * old.number(fmt::format("{}_{}_{}", names.at(from), p, q), 0);
        };
        for (const auto& [powers, factor] : term) sum[powers] += factor * (weight(0) + weight(1));
      }
    }
    cards.set(names.at(to) + "_ORDER", order);
    for (const auto& [powers, weight] : sum) {
      if (weight != 0) cards.set(fmt::format("{}_{}_{}", names.at(to), powers.first, powers.second), weight);
    }
  }
}

// One system of a header. Axes count from 0 here, the fastest first.
class WorldSystem {
 public:
  WorldSystem(const FitsCards& old, std::string suffix, const Placement& placement)
      : old_(old), suffix_(std::move(suffix)), placement_(placement) {
    const auto rank = std::ssize(placement.first);
    Index axes = std::max(rank, std::min(old.whole("WCSAXES" + suffix_, 0), kMostWorldAxes));
    while (axes < kMostWorldAxes && old.has(key("CTYPE", static_cast<size_t>(axes)))) ++axes;
    axes_ = static_cast<size_t>(axes);
    const auto uses = [&](const std::string& pattern) {
      return std::ranges::any_of(old.list, [&](const FitsCard& card) { return FitsCards::matches(card.key, pattern); });
    };
    has_pc_ = uses("PC#_#" + suffix_) || (suffix_.empty() && uses("PC00#"));
    has_cd_ = !has_pc_ && uses("CD#_#" + suffix_);
    read_matrix();
  }

  // Adds the moved system to `cards`. False if that cannot be done.
  bool write(FitsCards& cards) {
    if (!assign_axes()) return false;
    const size_t count = sources_.size();
    Matrix s(count, std::vector<double>(count));  // its rows are the old pixel axes, in their new places
    for (size_t row = 0; row < count; ++row) {
      for (size_t column = 0; column < count; ++column) s[row][column] = step(row, column);
    }
    const std::optional<Matrix> inverse = inverse_of(s);
    const bool distorted = suffix_.empty() && old_.has("A_ORDER");
    if (!inverse || (distorted && (count < 2 || world_[0] != 0U || world_[1] != 1U || !is_plane_apart(s))))
      return false;
    if (count > placement_.steps.size() || old_.has("WCSAXES" + suffix_))
      cards.set("WCSAXES" + suffix_, static_cast<Index>(count));
    for (size_t i = 0; i < count; ++i) {
      double reference = 1;
      for (size_t k = 0; k < count; ++k)
        reference +=
            world_[k] ? (*inverse)[i][k] * (old_.number(key("CRPIX", *world_[k]), 0) - 1 - first(*world_[k])) : 0;
      cards.set(key("CRPIX", i), reference);
      if (world_[i]) copy_axis(*world_[i], i, cards);
    }
    write_matrix(s, cards);
    if (distorted) move_sip(old_, s, *inverse, {"A", "B"}, cards);
    if (distorted) move_sip(old_, s, *inverse, {"AP", "BP"}, cards);
    return true;
  }

 private:
  [[nodiscard]] std::string key(std::string_view name, size_t axis) const {
    return fmt::format("{}{}{}", name, axis + 1, suffix_);
  }
  [[nodiscard]] std::string key(std::string_view name, size_t row, size_t column) const {
    return fmt::format("{}{}_{}{}", name, row + 1, column + 1, suffix_);
  }

  // The old pixel index of the result's first element, and its change along an axis of the result.
  [[nodiscard]] double first(size_t old_axis) const {
    const size_t rank = placement_.first.size();
    return old_axis < rank ? placement_.first[rank - 1 - old_axis] : 0;
  }
  [[nodiscard]] double change(size_t old_axis, size_t axis) const {
    const size_t rank = placement_.first.size();
    return old_axis < rank ? placement_.steps[placement_.steps.size() - 1 - axis][rank - 1 - old_axis] : 0;
  }

  [[nodiscard]] double step(size_t row, size_t column) const {
    if (!world_[row] || !sources_[column]) return row == column ? 1 : 0;
    return column < placement_.steps.size() ? change(*world_[row], column) : world_[row] == sources_[column] ? 1 : 0;
  }

  static bool is_plane_apart(const Matrix& s) {
    for (size_t i = 2; i < s.size(); ++i) {
      if (s[0][i] != 0 || s[1][i] != 0) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_celestial(size_t axis) const {
    const std::string type = old_.text(key("CTYPE", axis)) + "     ";
    return type[4] == '-' && (type.starts_with("RA--") || type.starts_with("DEC-") || type.substr(1, 3) == "LON" ||
                              type.substr(1, 3) == "LAT" || type.substr(2, 2) == "LN" || type.substr(2, 2) == "LT");
  }

  // CD or PC. The old CROTA2 turns the first two axes.
  void read_matrix() {
    matrix_.assign(axes_, std::vector<double>(axes_));
    for (size_t row = 0; row < axes_; ++row) {
      for (size_t column = 0; column < axes_; ++column) {
        const double unit = row == column && !has_cd_ ? 1 : 0;
        const double draft =
            suffix_.empty() && !has_cd_ ? old_.number(fmt::format("PC{:03}{:03}", row + 1, column + 1), unit) : unit;
        matrix_[row][column] = old_.number(key(has_cd_ ? "CD" : "PC", row, column), draft);
      }
      if (std::ranges::all_of(matrix_[row], [](double value) { return value == 0; })) matrix_[row][row] = 1;
    }
    const double angle =
        has_pc_ || has_cd_ || !suffix_.empty() || axes_ < 2 ? 0 : old_.number("CROTA2", 0) * std::numbers::pi / 180;
    if (angle == 0) return;
    const double aspect = old_.number("CDELT2", 1) / old_.number("CDELT1", 1);
    matrix_[0][0] = matrix_[1][1] = std::cos(angle);
    matrix_[0][1] = -std::sin(angle) * aspect;
    matrix_[1][0] = std::sin(angle) / aspect;
  }

  // Each axis of the result takes the old axis that it mostly runs along. An old axis that has gone stays, with one
  // pixel, if another depends on it. World axes keep their order.
  bool assign_axes() {
    std::set<size_t> kept;
    for (size_t axis = 0; axis < placement_.steps.size(); ++axis) {
      std::optional<size_t>& source = sources_.emplace_back();
      for (size_t old = 0; old < axes_; ++old) {
        if (kept.contains(old) || change(old, axis) == 0 || std::isnan(first(old))) continue;
        if (!source || std::abs(change(old, axis)) > std::abs(change(*source, axis))) source = old;
      }
      if (source) kept.insert(*source);
    }
    for (size_t old = 0; old < axes_; ++old) {
      const auto needs_it = [&](size_t other) {
        return matrix_[other][old] != 0 || (is_celestial(old) && is_celestial(other));
      };
      const bool moves = std::ranges::any_of(std::views::iota(size_t{0}, placement_.steps.size()),
                                             [&](size_t axis) { return sources_[axis] && change(old, axis) != 0; });
      if (kept.contains(old) || (!moves && std::ranges::none_of(kept, needs_it) && old < placement_.first.size()))
        continue;
      if (std::isnan(first(old))) return false;
      kept.insert(old);
      sources_.emplace_back(old);
    }
    auto next = kept.begin();
    for (const std::optional<size_t>& source : sources_)
      world_.push_back(source ? std::optional(*next++) : std::nullopt);
    return !kept.empty();
  }

  void copy_axis(size_t from, size_t to, FitsCards& cards) const {
    const std::string number = std::to_string(from + 1);
    for (const FitsCard& card : old_.list) {
      const size_t digits = card.key.find_first_of("0123456789");
      if (!matches_any(card.key, kAxisKeys) || suffix_of(card.key) != suffix_ || card.value == Fact() ||
          card.key.substr(digits, card.key.find_first_not_of("0123456789", digits) - digits) != number)
        continue;
      if (from == to) {
        cards.list.push_back(card);
      } else {
        cards.set(std::string(card.key).replace(digits, number.size(), std::to_string(to + 1)), card.value);
      }
    }
  }

  // A diagonal PC goes into CDELT, which is all that simple programs read.
  void write_matrix(const Matrix& s, FitsCards& cards) const {
    const size_t count = s.size();
    Matrix product(count, std::vector<double>(count));
    bool diagonal = !has_pc_ && !has_cd_;
    for (size_t row = 0; row < count; ++row) {
      for (size_t column = 0; column < count; ++column) {
        for (size_t k = 0; k < count; ++k)
          product[row][column] += (world_[row] && world_[k] ? matrix_[*world_[row]][*world_[k]]
                                   : row == k               ? 1
                                                            : 0) *
                                  s[k][column];
        diagonal &= row == column || product[row][column] == 0;
      }
    }
    for (size_t row = 0; row < count; ++row) {
      const double increment = world_[row] ? old_.number(key("CDELT", *world_[row]), 1) : 1;
      if (!has_cd_) cards.set(key("CDELT", row), increment * (diagonal ? product[row][row] : 1));
      for (size_t column = 0; column < count && !diagonal; ++column)
        cards.set(key(has_cd_ ? "CD" : "PC", row, column), product[row][column]);
    }
  }

  const FitsCards& old_;
  std::string suffix_;
  const Placement& placement_;
  size_t axes_;
  bool has_pc_;
  bool has_cd_;
  Matrix matrix_;
  std::vector<std::optional<size_t>> sources_;  // for each new pixel axis, the old one; none if it is new
  std::vector<std::optional<size_t>> world_;    // the same for the world axes
};

std::set<std::string> systems_in(const FitsCards& cards) {
  std::set<std::string> suffixes;
  for (const FitsCard& card : cards.list) {
    if (matches_any(card.key, "CTYPE#@ CRPIX#@ CRVAL#@ CDELT#@ CD#_#@")) suffixes.insert(suffix_of(card.key));
  }
  return suffixes;
}

}  // namespace

std::string wcs_text(const FitsCards& cards) {
  if (systems_in(cards).empty()) return "";
  FitsCards own;
  for (const FitsCard& card : cards.list) {
    if (matches_any(card.key, kAxisKeys) || matches_any(card.key, kMatrixKeys) || matches_any(card.key, kSipKeys))
      own.set(card.key, card.value);
  }
  return own.bytes();
}

bool move_wcs(FitsCards& cards, const Placement& placement) {
  const FitsCards old = cards;
  for (const std::string_view keys : {kAxisKeys, kMatrixKeys, kSipKeys, kPlateKeys}) cards.remove(keys);
  bool kept = !old.has("AMDX1") || !systems_in(old).empty();
  for (const std::string& suffix : systems_in(old)) kept &= WorldSystem(old, suffix, placement).write(cards);
  return kept;
}

void write_linear_wcs(const Spec& spec, FitsCards& cards) {
  const std::string letters = letters_of(spec);
  if (spec.metadata.picture() && spec.rank() == 2 && !spec.metadata.geometry.has_spacing()) return;
  for (size_t axis = spec.rank(); axis-- > 0;) {
    const auto set = [&](std::string_view name, const Fact& value) {
      cards.set(fmt::format("{}{}", name, spec.rank() - axis), value);
    };
    const AxisScale scale = spec.metadata.geometry.scale(axis);
    if (letters[axis] != kUnnamedAxis) set("CTYPE", letters.substr(axis, 1));
    if (scale.spacing == 0) continue;
    set("CRPIX", 1.0);
    set("CRVAL", scale.origin);
    set("CDELT", scale.spacing);
    if (!scale.unit.empty()) set("CUNIT", scale.unit == "angstrom" ? "Angstrom" : short_unit(scale.unit));
  }
}

void read_linear_wcs(const FitsCards& cards, Spec& spec) {
  std::string letters;
  std::vector<AxisScale> scales;
  for (size_t axis = spec.rank(); axis > 0; --axis) {
    const auto key = [&](std::string_view name) { return fmt::format("{}{}", name, axis); };
    const std::string type = cards.text(key("CTYPE"));
    letters += type.size() == 1 ? letter_for(type) : kUnnamedAxis;
    const double spacing = cards.number(key("CDELT"), 0);
    const std::string unit = cards.text(key("CUNIT"));
    scales.push_back({spacing, cards.number(key("CRVAL"), 0) + spacing * (1 - cards.number(key("CRPIX"), 0)),
                      unit == "Angstrom" ? "angstrom" : short_unit(unit)});
  }
  set_letters(spec, letters);
  const auto is_matrix = [](const FitsCard& card) { return matches_any(card.key, "PC#_# CD#_# CROTA#"); };
  if (!spec.metadata.dims.empty() && std::ranges::none_of(cards.list, is_matrix))
    spec.metadata.geometry.scales = scales;
}

}  // namespace gpukit::io
