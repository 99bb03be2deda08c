// A FITS file's headers: cards of 80 characters, in blocks of 2,880 bytes.
#pragma once

#include "lib/core/file_header.hpp"
#include "lib/core/spec.hpp"
#include "lib/io/files/input_file.hpp"

namespace gpukit::io {

constexpr Index kFitsBlock = 2880;
constexpr std::string_view kWcsTitle = "the WCS";

struct FitsCard {
  std::string key;
  Fact value;        // none for a comment
  std::string text;  // as stored, with the cards that continue it
};

class FitsCards {
 public:
  std::vector<FitsCard> list;

  // Of the first card with that key.
  [[nodiscard]] Fact find(std::string_view key) const;
  [[nodiscard]] bool has(std::string_view key) const { return find(key) != Fact(); }
  [[nodiscard]] double number(std::string_view key, double otherwise) const;
  [[nodiscard]] Index whole(std::string_view key, Index otherwise) const;
  [[nodiscard]] std::string text(std::string_view key) const;

  // Replaces the first card with that key, or adds one.
  void set(const std::string& key, const Fact& value);

  // In a pattern, # stands for a number, a last @ for an optional letter, and a last * for anything.
  static bool matches(std::string_view key, std::string_view pattern);
  void remove(std::string_view patterns);  // parted by spaces

  // With the END card, padded to whole blocks.
  [[nodiscard]] std::string bytes() const;
};

// A header and its data.
struct FitsUnit {
  FitsCards cards;
  Index begin = 0;
  Index data = 0;  // where they begin
  Index end = 0;

  [[nodiscard]] bool is_compressed() const { return cards.find("ZIMAGE") == Fact(true); }

  // The type and shape as stored; empty unless it holds an image.
  [[nodiscard]] std::optional<Spec> image() const;

  // By its position, or by its EXTNAME in either case.
  static std::optional<size_t> pick(const std::vector<FitsUnit>& units, const std::string& part);
};

std::vector<FitsUnit> read_fits_units(const InputFile& file);

// The cards that describe the image, and not how it is stored.
struct FitsHeader final : FileHeader {
  FitsCards cards;
};

// BITPIX for a type that FITS has.
Index bitpix_of(DType dtype);

}  // namespace gpukit::io
