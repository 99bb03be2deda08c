#include "lib/io/fits/header.hpp"

#include <algorithm>

#include "lib/core/error.hpp"
#include "lib/core/text.hpp"

namespace gpukit::io {
namespace {

constexpr size_t kCardLength = 80;
constexpr size_t kKeyLength = 8;
constexpr Index kMostFitsAxes = 32;

// What follows the equals sign.
Fact parse_value(std::string_view field) {
  field = trim(field);
  if (field.starts_with('\'')) {
    std::string text;
    for (size_t at = 1; at < field.size(); ++at) {
      if (field[at] == '\'') {
        if (!field.substr(at + 1).starts_with('\'')) break;
        ++at;  // two quotes stand for one
      }
      text += field[at];
    }
    return text.erase(text.find_last_not_of(' ') + 1);
  }
  field = trim(field.substr(0, field.find('/')));
  if (field == "T" || field == "F") return field == "T";
  if (const auto whole = to_index(field)) return *whole;
  if (const auto real = to_real(field)) return *real;
  return field.empty() ? Fact() : std::string(field);
}

void add_card(std::string_view text, FitsCards& cards) {
  std::string* const last = cards.list.empty() ? nullptr : std::get_if<std::string>(&cards.list.back().value);
  if (text.starts_with("CONTINUE") && last != nullptr && last->ends_with('&')) {
    last->pop_back();
    *last += text_in({{"", parse_value(text.substr(kKeyLength))}}, "");
    cards.list.back().text += text;
    return;
  }
  const size_t equals = text.find('=');
  FitsCard& card =
      cards.list.emplace_back(FitsCard{std::string(trim(text.substr(0, kKeyLength))), {}, std::string(text)});
  if (card.key == "HIERARCH" && equals != std::string_view::npos) {
    card.key = trim(text.substr(kKeyLength, equals - kKeyLength));
  } else if (equals != kKeyLength || card.key == "COMMENT" || card.key == "HISTORY" || card.key.empty()) {
    return;
  }
  card.value = parse_value(text.substr(equals + 1));
}

// Numbers end in column 30, as the standard asks of the keywords that it requires.
std::string format_value(const Fact& value) {
  if (const auto* const text = std::get_if<std::string>(&value)) {
    constexpr size_t kLongest = 66;
    std::string quoted;
    for (const char c : *text) {
      if (quoted.size() < kLongest) quoted.append(c == '\'' ? 2 : 1, c >= ' ' && c <= '~' ? c : '?');
    }
    return fmt::format("'{:<8}'", quoted);
  }
  if (const auto* const real = std::get_if<double>(&value)) {
    std::string digits = fmt::format("{}", *real);
    std::ranges::replace(digits, 'e', 'E');
    if (digits.find('.') == std::string::npos) digits.insert(std::min(digits.find('E'), digits.size()), ".0");
    return fmt::format("{:>20}", digits);
  }
  if (const auto* const whole = std::get_if<Index>(&value)) return fmt::format("{:>20}", *whole);
  return fmt::format("{:>20}", value == Fact(true) ? 'T' : 'F');
}

// Empty if an extent is missing or negative.
std::optional<Shape> shape_in(const FitsCards& cards, const std::string& prefix) {
  const Index rank = cards.whole(prefix, -1);
  if (rank < 0 || rank > kMostFitsAxes) return std::nullopt;
  Shape shape;
  for (Index axis = rank; axis > 0; --axis) shape.push_back(cards.whole(fmt::format("{}{}", prefix, axis), -1));
  return std::ranges::all_of(shape, [](Index extent) { return extent >= 0; }) ? std::optional(shape) : std::nullopt;
}

std::optional<DType> type_of_bitpix(Index bitpix) {
  if (bitpix != 8 && bitpix != 16 && bitpix != 32 && bitpix != 64 && bitpix != -32 && bitpix != -64)
    return std::nullopt;
  return find_dtype(bitpix == 8 ? 'u' : bitpix > 0 ? 'i' : 'f', std::abs(bitpix) / 8);
}

double data_bytes(const FitsCards& cards, const InputFile& file) {
  const std::optional<Shape> shape = shape_in(cards, "NAXIS");
  const std::optional<DType> dtype = type_of_bitpix(cards.whole("BITPIX", 0));
  const Index extra = cards.whole("PCOUNT", 0);
  const Index groups = cards.whole("GCOUNT", 1);
  if (!shape || !dtype || extra < 0 || groups < 0)
    file.reject("is a damaged FITS file: a header lacks a valid BITPIX, NAXIS or NAXISn.");
  double elements = shape->empty() ? 0 : 1;
  for (const Index extent :
       std::span(*shape).first(shape->size() - (cards.find("GROUPS") == Fact(true) && !shape->empty() ? 1 : 0)))
    elements *= static_cast<double>(extent);
  return static_cast<double>(size_of(*dtype)) * static_cast<double>(groups) * (static_cast<double>(extra) + elements);
}

FitsUnit read_unit(const InputFile& file, Index begin) {
  constexpr Index kLongestHeader = Index{16} << 20;
  FitsUnit unit{.begin = begin, .data = begin};
  for (bool ended = false; !ended; unit.data += kFitsBlock) {
    if (unit.data - begin > kLongestHeader) file.reject("is a damaged FITS file: a header has no END.");
    const std::string block = file.text(unit.data, kFitsBlock);
    for (size_t at = 0; at < block.size() && !ended; at += kCardLength) {
      const std::string_view card = std::string_view(block).substr(at, kCardLength);
      ended = card.starts_with("END     ");
      if (!ended) add_card(card, unit.cards);
    }
  }
  const double bytes = data_bytes(unit.cards, file);
  if (!(bytes <= static_cast<double>(file.size() - unit.data)))
    file.reject(fmt::format("is truncated: a header promises {} of data, which are not there.", describe_bytes(bytes)));
  unit.end = unit.data + divide_up(static_cast<Index>(bytes), kFitsBlock) * kFitsBlock;
  return unit;
}

}  // namespace

Fact FitsCards::find(std::string_view key) const {
  const auto found = std::ranges::find(list, key, &FitsCard::key);
  return found != list.end() ? found->value : Fact();
}

double FitsCards::number(std::string_view key, double otherwise) const {
  const double value = number_in({{"", find(key)}}, "");
  return std::isfinite(value) ? value : otherwise;
}

Index FitsCards::whole(std::string_view key, Index otherwise) const {
  const Fact value = find(key);
  return std::holds_alternative<Index>(value) ? std::get<Index>(value) : otherwise;
}

std::string FitsCards::text(std::string_view key) const { return text_in({{"", find(key)}}, ""); }

void FitsCards::set(const std::string& key, const Fact& value) {
  const auto found = std::ranges::find(list, key, &FitsCard::key);
  FitsCard& card = found != list.end() ? *found : list.emplace_back();
  card = {key, value, fmt::format("{:<8}= {:<70}", key, format_value(value))};
}

bool FitsCards::matches(std::string_view key, std::string_view pattern) {
  for (const char sign : pattern) {
    if (sign == '*') return true;
    if (sign == '@') return key.empty() || (key.size() == 1 && key[0] >= 'A' && key[0] <= 'Z');
    const size_t used = sign == '#'             ? std::min(key.find_first_not_of("0123456789"), key.size())
                        : key.starts_with(sign) ? 1
                                                : 0;
    if (used == 0) return false;
    key.remove_prefix(used);
  }
  return key.empty();
}

void FitsCards::remove(std::string_view patterns) {
  const std::vector<std::string_view> all = split(patterns, " ");
  std::erase_if(list, [&](const FitsCard& card) {
    return std::ranges::any_of(all, [&](std::string_view pattern) { return matches(card.key, pattern); });
  });
}

std::string FitsCards::bytes() const {
  std::string all;
  for (const FitsCard& card : list) all += card.text;
  all += "END";
  all.resize(static_cast<size_t>(divide_up(std::ssize(all), kFitsBlock) * kFitsBlock), ' ');
  return all;
}

std::optional<Spec> FitsUnit::image() const {
  const std::string prefix = is_compressed() ? "Z" : "";
  const bool plain = begin == 0 ? cards.find("GROUPS") != Fact(true) : cards.text("XTENSION") == "IMAGE";
  const std::optional<Shape> shape = shape_in(cards, prefix + "NAXIS");
  const std::optional<DType> dtype = type_of_bitpix(cards.whole(prefix + "BITPIX", 0));
  if ((!plain && !is_compressed()) || !shape || !dtype || shape->empty() || std::ranges::count(*shape, 0) > 0)
    return {};
  return Spec{*dtype, *shape};
}

std::optional<size_t> FitsUnit::pick(const std::vector<FitsUnit>& units, const std::string& part) {
  for (size_t i = 0; i < units.size(); ++i) {
    const std::string name = lower_case(units[i].cards.text("EXTNAME"));
    if (to_index(part) ? to_index(part) == static_cast<Index>(i)
                       : lower_case(part) == (name.empty() && i == 0 ? "primary" : name))
      return i;
  }
  return std::nullopt;
}

// Whatever follows the last unit and starts no extension is left alone, as the standard allows.
std::vector<FitsUnit> read_fits_units(const InputFile& file) {
  std::vector<FitsUnit> units{read_unit(file, 0)};
  while (units.back().end + Index{kKeyLength} <= file.size() && file.text(units.back().end, kKeyLength) == "XTENSION")
    units.push_back(read_unit(file, units.back().end));
  return units;
}

Index bitpix_of(DType dtype) { return size_of(dtype) * (is_floating(dtype) ? -8 : 8); }

}  // namespace gpukit::io
