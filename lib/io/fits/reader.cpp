// Reads the images of a FITS file. The last axis of the array is NAXIS1, and no row is flipped.
#include <algorithm>
#include <set>

#include "lib/io/arrays/binary.hpp"
#include "lib/io/fits/tiles.hpp"
#include "lib/io/fits/wcs.hpp"
#include "lib/io/headers.hpp"

namespace gpukit::io {
namespace {

// How the values lie in the file.
constexpr std::string_view kStorageKeys =
    "SIMPLE XTENSION BITPIX NAXIS NAXIS# EXTEND NEXTEND INHERIT PCOUNT GCOUNT BSCALE BZERO BLANK CHECKSUM DATASUM";
constexpr std::string_view kTileKeys =
    "TFIELDS TTYPE# TFORM# THEAP ZIMAGE ZCMPTYPE ZBITPIX ZNAXIS ZNAXIS# ZTILE# ZNAME# ZVAL# ZMASKCMP ZSIMPLE ZTENSION "
    "ZEXTEND ZBLOCKED ZPCOUNT ZGCOUNT ZHECKSUM ZDATASUM ZQUANTIZ ZDITHER0 ZBLANK ZSCALE ZZERO";

// A primary unit without data is no member: it only opens the file.
std::vector<Member> members_of(const std::vector<FitsUnit>& units) {
  std::vector<Member> members;
  for (const FitsUnit& unit : units) {
    const std::optional<Spec> image = unit.image();
    if (!image && unit.begin == 0 && unit.end == unit.data) continue;
    const std::string name = excerpt(unit.cards.text("EXTNAME"));
    Member& member = members.emplace_back(Member{std::to_string(&unit - units.data())});
    if (image)
      member.description = fmt::format("{}{}{} {}", name, name.empty() ? "" : ", ", describe_extents(image->shape),
                                       name_of(image->dtype));
  }
  return members;
}

// An extension inherits the keywords of a primary header that has no data of its own.
std::shared_ptr<FitsHeader> describing_header(const std::vector<FitsUnit>& units, const FitsUnit& unit) {
  const auto header = std::make_shared<FitsHeader>();
  FitsCards& cards = header->cards = unit.cards;
  if (unit.is_compressed()) {
    cards.remove(kTileKeys);
    cards.remove("XTENSION BITPIX NAXIS NAXIS# PCOUNT GCOUNT");
    std::erase_if(cards.list, [](const FitsCard& card) { return card.value == Fact(std::string("COMPRESSED_IMAGE")); });
  }
  std::set<std::string> keys;
  const auto add_entry = [&](const FitsCard& card) {
    const bool fresh = card.value != Fact() && keys.insert(card.key).second;
    if (fresh) header->entries.emplace_back(card.key, card.value);
    return fresh;
  };
  for (const FitsCard& card : cards.list) add_entry(card);
  if (unit.begin > 0 && units[0].end == units[0].data && unit.cards.find("INHERIT") != Fact(false)) {
    FitsCards primary = units[0].cards;
    primary.remove(kStorageKeys);
    primary.remove("EXTNAME EXTVER");
    std::ranges::copy_if(primary.list, std::back_inserter(cards.list), add_entry);
  }
  cards.remove(kStorageKeys);
  header->coordinates = wcs_text(cards);
  if (!header->coordinates.empty()) header->coordinates_title = kWcsTitle;
  return header;
}

}  // namespace

std::unique_ptr<Source> open_fits(InputFile file, const Reading& reading) {
  const std::vector<FitsUnit> units = read_fits_units(file);
  const std::vector<Member> members = members_of(units);
  Reading by_number = reading;
  if (const auto picked = reading.part.empty() ? std::nullopt : FitsUnit::pick(units, reading.part))
    by_number.part = std::to_string(*picked);
  const FitsUnit& unit = units[to_index(members[choose_member(members, "FITS", file, by_number)].name).value()];
  const FitsCards& cards = unit.cards;

  Spec stored = unit.image().value();
  const std::shared_ptr<FitsHeader> header = describing_header(units, unit);
  read_linear_wcs(header->cards, stored);
  if (!stored.metadata.geometry.scales.empty()) header->coordinates_title = {};  // other formats can hold these
  attach_header(stored, header);
  Calibration calibration;
  calibration.set_scaling(cards.number("BSCALE", 1), cards.number("BZERO", 0));
  if (const double blank = cards.number("BLANK", cards.number("ZBLANK", NAN));
      !std::isnan(blank) && !is_floating(stored.dtype))
    calibration.missing = {blank};
  if (!unit.is_compressed())
    return open_embedded(std::move(file), {stored, unit.data, false, true, calibration}, "FITS", reading);
  const auto shared = std::make_shared<InputFile>(std::move(file));
  ChunkedLayout layout{.stored = stored, .calibration = calibration};
  read_fits_tiles(shared, unit, layout);
  return open_chunked(std::move(layout), "FITS", *shared, reading);
}

}  // namespace gpukit::io
