#include "lib/io/tiff/imagej.hpp"

#include <tiff.h>

#include <algorithm>

#include "lib/arrays/conversion.hpp"

namespace gpukit::io {

void read_imagej(std::string_view description, const TiffDirectories& directories, Declarations& found,
                 const Reading& reading) {
  const InputFile& file = directories.file();
  std::map<std::string_view, std::string_view> words;
  for (const std::string_view line : split(description, "\n")) words[split(line, "=")[0]] = split(line, "=").back();
  const auto number = [&](std::string_view key) { return words.contains(key) ? to_real(words[key]) : std::nullopt; };
  const auto count = [&](std::string_view key) { return convert<Index>(number(key).value_or(1)); };
  found.imagej = true;
  found.stack.add_axis('T', count("frames"));
  found.stack.add_axis('Z', count("slices"));
  found.stack.add_axis('C', count("channels"));
  if (number("images") && found.stack.count() != number("images")) (found.stack = {}).add_axis('Z', count("images"));

  // Its calibration functions 0 to 3 are polynomials of the first to the fourth degree.
  constexpr double kNoFunction = 20;
  if (const auto function = number("cf"); function >= 0 && function <= 3) {
    std::vector<double>& polynomial = found.calibration.polynomials.emplace_back();
    for (int power = 0; power <= *function + 1; ++power)
      polynomial.push_back(number(fmt::format("c{}", power)).value_or(0));
  } else if (function && function != kNoFunction && !reading.settings.stored) {
    file.reject(
        "has an ImageJ calibration that is not a polynomial, which gpukit cannot apply. --stored gives the values as "
        "they are stored.");
  }
  if (words.contains("cf")) reading.leave_out("its ImageJ calibration");

  const auto unit_of = [&](std::string_view key, const std::string& otherwise) {
    return words.contains(key) ? short_unit(words[key]) : otherwise;
  };
  const auto set_scale = [&](char letter, double spacing, const std::string& unit) {
    const std::string name = lower_case({&letter, 1});
    const double origin = -number(name + "origin").value_or(0) * spacing;  // given as the index of coordinate 0
    if (std::isfinite(spacing) && spacing != 0)
      found.scales[letter] = {spacing, std::isfinite(origin) ? origin + 0 : 0, unit_of(name + "unit", unit)};
  };
  const std::string given = unit_of("unit", "pixel");
  const std::string unit = given == "pixel" || given == "pixels" ? "" : given;
  if (const double inches = unit_ratio(unit, "inch"); inches > 0) found.inches_a_unit = inches;
  for (const auto& [letter, tag] : {std::pair('X', TIFFTAG_XRESOLUTION), {'Y', TIFFTAG_YRESOLUTION}}) {
    const std::vector<double> resolution = directories.numbers(0, tag);
    if (!resolution.empty() && words.contains("unit") && (!unit.empty() || resolution[0] != 1))
      set_scale(letter, 1 / resolution[0], unit);
  }
  set_scale('Z', number("spacing").value_or(0), unit);
  set_scale('T', number("finterval").value_or(0), "s");
  found.header = std::make_shared<FileHeader>();
  for (const auto& [key, value] : words) {
    if (!key.empty())
      found.header->entries.emplace_back(key, to_index(value)                     ? Fact(*to_index(value))
                                              : to_real(value) && key != "ImageJ" ? Fact(*to_real(value))
                                                                                  : Fact(std::string(value)));
  }
}

bool suits_imagej(const PageLayout& layout) {
  return layout.letters().find_first_not_of(kImageJOrder) == std::string::npos &&
         (layout.channels() == 1 || layout.channels() == 3) &&
         (layout.leading > 0 || layout.spec.metadata.geometry.has_spacing());
}

std::string describe_for_imagej(const PageLayout& layout, TiffTags& tags) {
  std::string text = fmt::format("ImageJ=1.11a\nimages={}\n", layout.pages());
  const auto add = [&](std::string_view key, const auto& value) { text += fmt::format("{}={}\n", key, value); };
  for (const auto& [letter, key] : {std::pair('C', "channels"), {'Z', "slices"}, {'T', "frames"}}) {
    if (layout.letters().find(letter) != std::string::npos) add(key, layout.extent_of(letter));
  }
  if (layout.leading > 0) add("hyperstack", "true");
  // A unit is ASCII here, and on one line.
  const auto plain = [](const std::string& unit) {
    std::string word = unit.empty() ? "pixel" : short_unit(unit);
    std::ranges::replace_if(word, [](char c) { return c < ' ' || c > '~' || c == '='; }, '?');
    return word;
  };
  std::optional<std::string> unit;
  for (const char letter : {'X', 'Y', 'Z'}) {
    const AxisScale given = layout.scale_of(letter);
    if (given.spacing == 0) continue;
    if (!unit) add("unit", plain(unit.emplace(given.unit)));
    const AxisScale scale = in_unit(given, *unit).spacing != 0 ? in_unit(given, *unit) : given;
    const std::string name = lower_case({&letter, 1});
    if (scale.unit != unit) add(name + "unit", plain(scale.unit));
    if (scale.origin != 0) add(name + "origin", -scale.origin / scale.spacing);
    if (letter == 'Z') {
      add("spacing", std::abs(scale.spacing));
    } else {
      tags.set_fraction(letter == 'X' ? TIFFTAG_XRESOLUTION : TIFFTAG_YRESOLUTION, 1 / std::abs(scale.spacing));
      tags.set_shorts(TIFFTAG_RESOLUTIONUNIT, {RESUNIT_NONE});
    }
  }
  if (const AxisScale time = layout.scale_of('T'); time.spacing != 0) {
    const AxisScale seconds = in_unit(time, "s");
    add("finterval", std::abs(seconds.spacing != 0 ? seconds.spacing : time.spacing));
    if (seconds.spacing == 0 && !time.unit.empty()) add("tunit", plain(time.unit));
  }
  return text;
}

}  // namespace gpukit::io
