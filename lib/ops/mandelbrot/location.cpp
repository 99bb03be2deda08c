#include "lib/ops/mandelbrot/location.hpp"

// toml++ asserts or assumes some things that a malformed file makes false, before it goes on to refuse that file.
#undef NDEBUG
#define TOML_ASSERT(claim) static_assert(true)
#include <toml++/toml.h>

#include <algorithm>
#include <map>

#include "lib/core/error.hpp"

namespace gpukit {
namespace {

using Fields = std::map<std::string, std::string>;  // by .kfr's names, in lower case

constexpr std::array<std::pair<const char*, const char*>, 9> kKeys{{{"Zoom", "--zoom"},
                                                                    {"Iterations", "--iterations"},
                                                                    {"gpukit.Julia", "--julia"},
                                                                    {"gpukit.Size", "--size"},
                                                                    {"gpukit.Palette", "--palette"},
                                                                    {"gpukit.Samples", "--samples"},
                                                                    {"gpukit.Shading", "--shading"},
                                                                    {"gpukit.Arithmetic", "--arithmetic"},
                                                                    {"gpukit.Skipping", "--skipping"}}};

bool all_digits(std::string_view text) { return text.find_first_not_of("0123456789") == std::string_view::npos; }

Fields kfr_fields(const std::string& text) {
  Fields fields;
  for (const std::string_view line : split(text, "\n")) {
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const std::string key = lower_case(trim(line.substr(0, colon)));
    const auto [known, fresh] = fields.try_emplace(key, trim(line.substr(colon + 1)));
    if (!fresh && (key == "re" || key == "im" || key == "zoom") && known->second != trim(line.substr(colon + 1)))
      refuse("it gives {} twice", key);
  }
  return fields;
}

Fields toml_fields(std::string text) {
  // Only ASCII matters here, and toml++ 3.3 has undefined behaviour on some other letters outside quotes.
  std::ranges::replace_if(text, [](unsigned char c) { return c > 127; }, '?');
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    refuse("it has no line 'Re:', as a .kfr file would, and is not TOML either (line {}: {})",
           error.source().begin.line, printable(error.description()));
  }
  Fields fields;
  for (const auto& [key, path] : {std::pair{"re", "location.real"},
                                  {"im", "location.imag"},
                                  {"zoom", "location.zoom"},
                                  {"iterations", "bailout.iterations"},
                                  {"power", "formula[0].power"}}) {
    const auto node = table.at_path(path);
    if (node.is_floating_point()) refuse("{} must be in quotes, or its digits are lost", path);
    if (node) fields[key] = node.is_integer() ? std::to_string(node.value_or(Index{0})) : node.value_or(std::string());
  }
  for (const std::string flag : {"abs_x", "abs_y", "neg_x", "neg_y"}) {
    if (table.at_path("formula[0]." + flag).value_or(false) || table.at_path("formula[1]"))
      fields["fractaltype"] = "another";
  }
  const std::string opcodes = table.at_path("formula[0].opcodes").value_or(std::string("sqr add"));
  if (trim(opcodes) != "sqr add") fields["fractaltype"] = "another";
  for (const auto& [key, path] :
       {std::pair{"rotateangle", "transform.rotate"}, {"stretchamount", "transform.stretch_amount"}})
    fields[key] = fmt::format("{}", table.at_path(path).value_or(0.0));
  // Fraktaler leaves out what is at its default.
  if (table.contains("location")) fields.insert({{"re", "0"}, {"im", "0"}, {"zoom", "1"}});
  return fields;
}

}  // namespace

Decimal::Decimal(std::string_view text) : text_(lower_case(trim(text))) {
  if (text_.starts_with('+')) text_.erase(0, 1);
  const size_t mark = std::min(text_.find('e'), text_.size());
  const size_t sign = text_.starts_with('-') ? 1 : 0;
  const std::string digits = text_.substr(sign, mark - sign);
  const size_t point = std::min(digits.find('.'), digits.size());
  const std::string whole = digits.substr(0, point);
  const std::string fraction = digits.substr(std::min(point + 1, digits.size()));
  const std::optional<Index> exponent = mark < text_.size() ? to_index(text_.substr(mark + 1)) : 0;
  if (!exponent || !all_digits(whole + fraction) || (whole + fraction).empty())
    refuse("'{}' is not a decimal number", excerpt(text));
  if (std::ssize(digits) > kMostDigits || *exponent > kMostDigits || *exponent < -kMostDigits)
    refuse("'{}' is past the limit of 100,000 digits, or of that exponent", excerpt(text));
  places_ = std::ssize(fraction) - *exponent;
  text_ = fmt::format("{}{}{}{}", text_.substr(0, sign), whole.empty() ? "0" : whole,
                      fraction.empty() ? "" : "." + fraction, *exponent == 0 ? "" : fmt::format("e{}", *exponent));
}

Decimal Decimal::power_of_ten(double exponent) {
  const double whole = std::floor(exponent);
  return Decimal(fmt::format("{:.9f}e{:.0f}", std::pow(10, exponent - whole), whole));
}

double Decimal::log10() const {
  const Wide value = widen(exact(64));
  return std::log10(value.digits.re) + value.exponent * std::log10(2.0);
}

Point parse_point(std::string_view text) {
  const auto parts = split(text, ",");
  if (parts.size() != 2) refuse("'{}' is not a point such as -0.75,0.1", excerpt(text));
  Point point{Decimal(parts[0]), Decimal(parts[1])};
  if (!(std::hypot(point[0].rounded(), point[1].rounded()) < 1e6))
    refuse("'{}' lies far outside the set", excerpt(text));
  return point;
}

Decimal parse_zoom(std::string_view text) {
  Decimal zoom(text);
  if (sgn(zoom.exact(64)) <= 0) refuse("'{}' is not a positive number", excerpt(text));
  if (zoom.log10() < -6) refuse("'{}' is below the least zoom, 1e-6", excerpt(text));
  return zoom;
}

Wide widen(const mpf_class& re, const mpf_class& im) {
  const auto part = [](const mpf_class& value, Plain unit) {
    long exponent = 0;
    const double digits = mpf_get_d_2exp(&exponent, value.get_mpf_t());
    return Wide::of(unit * digits, static_cast<int>(std::max<long>(exponent, Wide::kZero - 1)));
  };
  return part(re, {1, 0}) + part(im, {0, 1});
}

LocationFile parse_location(const std::string& text) {
  Fields fields = kfr_fields(text);
  if (!fields.contains("re") && !fields.contains("im")) fields = toml_fields(text);
  if (!fields.contains("re") || !fields.contains("im") || !fields.contains("zoom"))
    refuse("it must give Re, Im and Zoom, or have a [location]");
  fields.insert({{"power", "2"}, {"fractaltype", "0"}});
  const auto is_set = [&](const char* key) { return to_real(fields[key]).value_or(0) != 0; };
  if (fields["power"] != "2" || fields["fractaltype"] != "0" || is_set("usehybridformula") || is_set("seedr") ||
      is_set("seedi"))
    refuse("it is a view of another fractal than z^2 + c");
  Location location{{"--center", Decimal(fields["re"]).text() + "," + Decimal(fields["im"]).text()}};
  for (const auto& [key, option] : kKeys) {
    if (fields.contains(lower_case(key))) location.emplace_back(option, fields[lower_case(key)]);
  }
  return {location, is_set("rotateangle") || is_set("stretchamount")};
}

std::string location_text(const Location& location) {
  std::string text;
  for (const auto& [option, value] : location) {
    const auto* const known = std::ranges::find(kKeys, option, &decltype(kKeys)::value_type::second);
    text += known != kKeys.end() ? fmt::format("{}: {}\n", known->first, value)
                                 : fmt::format("Re: {}\nIm: {}\n", split(value, ",")[0], split(value, ",")[1]);
  }
  return text;
}

}  // namespace gpukit
