#include <numeric>

#include "kernels/jpeg/encode.hpp"
#include "lib/device/shared_launches.hpp"
#include "lib/io/jpeg/own_codec.hpp"

namespace gpukit::jpeg {
namespace {

EncodingTables tables_of(const jpeg_compress_struct& settings) {
  EncodingTables tables{};
  for (int own = 0; own < 2; ++own) {
    tables.quantisations[own] = in_zigzag_order(*settings.quant_tbl_ptrs[own]);
    for (int kind = 0; kind < 2; ++kind) {
      const JHUFF_TBL& stored = *(kind == 0 ? settings.dc_huff_tbl_ptrs : settings.ac_huff_tbl_ptrs)[own];
      for_codes(stored, [&](int place, unsigned code, unsigned length) {
        tables.codes[own][kind][stored.huffval[place]] = code << 8 | length;
      });
    }
  }
  return tables;
}

// A zero behind each 255 tells it from a marker.
std::string stuffed(std::string_view bytes) {
  std::string result;
  result.reserve(bytes.size() + bytes.size() / 16);
  for (size_t at = 0; (at = bytes.find('\xff')) != std::string_view::npos; bytes.remove_prefix(at + 1))
    result.append(bytes.substr(0, at + 1)) += '\0';
  result += bytes;
  return result;
}

}  // namespace

std::string encode_scan(const Array& picture, const jpeg_compress_struct& settings, const Workspace& workspace) {
  const SharedLaunches shared(workspace, picture.shape()[0] * picture.shape()[1] <= SharedLaunches::kMostPixels);
  const Workspace& place = shared.workspace();
  const auto tables = place.constants(std::vector{tables_of(settings)});
  TransformBlocks transform{picture.data<std::uint8_t>(), static_cast<int>(picture.shape()[0]),
                            static_cast<int>(picture.shape()[1]), picture.shape()[2] == 1, tables.get()};
  const Index count = transform.units() * transform.unit_blocks();
  const auto blocks = place.scratch<QuantisedBlock>(count);
  const auto sums = place.scratch<Index>(RunningSums<Index>::room_for(count));
  transform.blocks = blocks.get();
  const CodedBlocks coded{blocks.get(), transform.grey, tables.get()};
  const auto lengths = RunningSums<Index>::in(sums.get(), count);
  const auto pass = [&](Index calls, const auto& function) { for_each_shared(place, calls, function, 64); };
  pass(count, transform);
  pass(count, MeasureBlocks{coded, sums.get()});
  for (const auto& level : {lengths.fine, lengths.coarse}) pass(level.groups(), level);

  const std::vector<Index> totals = place.fetch(lengths.coarse.totals, lengths.coarse.groups());
  const Index bits = std::reduce(totals.begin(), totals.end());
  const auto words = place.scratch<unsigned>(divide_up(bits, 32));
  place.zero(words.get(), divide_up(bits, 32) * Index{sizeof(unsigned)});
  pass(count, WriteBlocks{coded, lengths, words.get()});
  std::string bytes = place.get_in_slots(words.get(), divide_up(bits, 8));
  bytes.back() = static_cast<char>(bytes.back() | ((1 << modulo(-bits, 8)) - 1));  // ones fill the last byte
  return stuffed(bytes) + "\xff\xd9";
}

}  // namespace gpukit::jpeg
