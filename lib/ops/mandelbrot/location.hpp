// A view as users give it: decimal numbers of any length, from options or from a file.
#pragma once

#include <gmpxx.h>

#include <array>
#include <functional>

#include "kernels/mandelbrot/wide.hpp"
#include "lib/core/text.hpp"

namespace gpukit {

class Decimal {
 public:
  static constexpr Index kMostDigits = 100000;  // and the largest exponent

  explicit Decimal(std::string_view text);  // refuses what is no number
  static Decimal power_of_ten(double exponent);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] Index places() const { return places_; }  // as far as its last digit lies behind the point
  [[nodiscard]] mpf_class exact(Index bits) const { return mpf_class(text_, static_cast<mp_bitcnt_t>(bits), 10); }
  [[nodiscard]] double rounded() const { return to_real(text_).value_or(NAN); }
  [[nodiscard]] double log10() const;

 private:
  std::string text_;
  Index places_ = 0;
};

using Point = std::array<Decimal, 2>;

Point parse_point(std::string_view text);
Decimal parse_zoom(std::string_view text);

Wide widen(const mpf_class& re, const mpf_class& im = 0);

// The settings in a .kfr or .f3.toml text, as pairs of an option's name and its value.
using Location = std::vector<std::pair<std::string, std::string>>;
struct LocationFile {
  Location settings;
  bool turned = false;  // it also has a rotation or a stretch
};
LocationFile parse_location(const std::string& text);

// As .kfr, with lines of gpukit's own for what that has none for.
std::string location_text(const Location& location);

}  // namespace gpukit
