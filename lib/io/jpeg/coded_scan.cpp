#include "lib/io/jpeg/coded_scan.hpp"

#include <span>

#include "lib/io/jpeg/session.hpp"

namespace gpukit::jpeg {
namespace {

// False if libjpeg would refuse the table.
bool fill_table(const JHUFF_TBL* stored, bool is_dc, DecodingTable& table) {
  bool sound = true;
  const auto add = [&](int place, unsigned code, unsigned length) {
    const std::uint8_t symbol = table.symbols[place] = stored->huffval[place];
    sound &= !is_dc || symbol < 16;
    table.ends[length] = (code + 1) << (kLongestCode - length);
    table.offsets[length] = place - static_cast<int>(code);
    if (length > DecodingTable::kQuickBits) return;
    const unsigned spare = DecodingTable::kQuickBits - length;
    std::fill_n(table.quick + (code << spare), 1 << spare, length << 8 | symbol);
  };
  return stored != nullptr && for_codes(*stored, add) && sound;
}

bool fill_tables(const jpeg_decompress_struct& header, DecodingTables& tables) {
  for (int c = 0; c < header.comps_in_scan; ++c) {
    const jpeg_component_info& own = *header.cur_comp_info[c];
    if (own.quant_tbl_no >= NUM_QUANT_TBLS || std::max(own.dc_tbl_no, own.ac_tbl_no) >= NUM_HUFF_TBLS ||
        header.quant_tbl_ptrs[own.quant_tbl_no] == nullptr ||
        !fill_table(header.dc_huff_tbl_ptrs[own.dc_tbl_no], true, tables.codes[c][0]) ||
        !fill_table(header.ac_huff_tbl_ptrs[own.ac_tbl_no], false, tables.codes[c][1]))
      return false;
    tables.quantisations[c] = in_zigzag_order(*header.quant_tbl_ptrs[own.quant_tbl_no]);
  }
  return true;
}

bool have_same_codes(const JHUFF_TBL& a, const JHUFF_TBL& b) {
  return std::ranges::equal(a.bits, b.bits) && std::ranges::equal(a.huffval, b.huffval);
}

// A scan of one component has units of one block, whatever the header says of that component.
CodedScan lay_out(const jpeg_decompress_struct& header) {
  const jpeg_component_info& first = *header.cur_comp_info[0];
  const bool alone = header.comps_in_scan == 1;
  CodedScan scan{.codes_alike = !alone};
  for (const jpeg_component_info* const own : std::span(header.cur_comp_info, header.comps_in_scan)) {
    scan.members.push_back({own->component_index, alone ? 1 : own->h_samp_factor, alone ? 1 : own->v_samp_factor});
    scan.codes_alike &=
        have_same_codes(*header.dc_huff_tbl_ptrs[own->dc_tbl_no], *header.dc_huff_tbl_ptrs[first.dc_tbl_no]) &&
        have_same_codes(*header.ac_huff_tbl_ptrs[own->ac_tbl_no], *header.ac_huff_tbl_ptrs[first.ac_tbl_no]);
  }
  const auto units_along = [&](Index pixels, Index own_factor, Index most_factor) {
    return divide_up(pixels * (alone ? own_factor : 1), most_factor * kBlockSide);
  };
  scan.unit_columns = units_along(header.image_width, first.h_samp_factor, header.max_h_samp_factor);
  scan.units = scan.unit_columns * units_along(header.image_height, first.v_samp_factor, header.max_v_samp_factor);
  scan.interval_units = header.restart_interval > 0 ? header.restart_interval : scan.units;
  return scan;
}

// Moves coded bytes from `stuffed` to `bytes`, without the zero that stands behind each 255. Leaves `stuffed` at the
// next marker, and returns its code, or 0 if none comes.
int move_up_to_marker(std::string_view& stuffed, std::string& bytes) {
  for (size_t at = 0; (at = stuffed.find('\xff')) != std::string_view::npos; stuffed.remove_prefix(at + 2)) {
    const size_t code_at = stuffed.find_first_not_of('\xff', at);
    if (code_at == std::string_view::npos) break;
    const int code = static_cast<unsigned char>(stuffed[code_at]);
    const bool is_data = code == 0 && code_at == at + 1;
    bytes.append(stuffed.substr(0, is_data ? at + 1 : at));
    if (is_data) continue;
    stuffed.remove_prefix(code_at - 1);
    return code;
  }
  return 0;
}

// False unless the markers between the intervals are the restarts, in turn. Leaves `stuffed` at the marker behind them.
bool fill_parcel(CodedScan& scan, const DecodingTables& tables, std::string_view& stuffed) {
  std::string& bytes = scan.parcel;
  bytes.reserve(CodedScan::kBitsAt + stuffed.size() + stuffed.size() / 8);
  bytes.append(reinterpret_cast<const char*>(&tables), sizeof tables);
  std::vector<Part> list;
  // A small file leaves most of the card idle, and shorter parts end its passes sooner.
  constexpr size_t kSmallFile = 300'000;
  const unsigned part_bytes = stuffed.size() < kSmallFile ? Part::kMostBytes / 4 : Part::kMostBytes;
  const auto next_bit = [&] { return 8 * static_cast<unsigned>(bytes.size() - CodedScan::kBitsAt); };
  const auto intervals = static_cast<int>(divide_up(scan.units, scan.interval_units));
  for (int interval = 0; interval < intervals; ++interval) {
    const unsigned begin = next_bit();
    const int marker = move_up_to_marker(stuffed, bytes);
    const bool last = interval + 1 == intervals;
    if (next_bit() == begin || (last ? marker == 0 : marker != JPEG_RST0 + interval % 8)) return false;
    if (!last) stuffed.remove_prefix(2);
    const auto first = static_cast<int>(list.size());
    for (unsigned bit = begin; bit < next_bit(); bit += 8 * part_bytes) list.push_back({bit, first, interval});
  }
  scan.parts = std::ssize(list);
  list.push_back({next_bit(), static_cast<int>(scan.parts), intervals});
  scan.parts_at = (bytes.size() / alignof(Part) + 1) * alignof(Part) + BitReader::kPaddingBytes;
  bytes.resize(scan.parts_at);
  bytes.append(reinterpret_cast<const char*>(list.data()), list.size() * sizeof(Part));
  return true;
}

// Whether each segment, by the length that it gives, ends where the next one's marker begins.
bool are_segments(std::string_view bytes) {
  while (bytes.size() >= 4 && bytes[0] == '\xff') {
    const size_t length = 2 + size_t{static_cast<std::uint8_t>(bytes[2])} * 256 + static_cast<std::uint8_t>(bytes[3]);
    if (length > bytes.size()) return false;
    bytes.remove_prefix(length);
  }
  return bytes.empty();
}

// `seen` has a bit for each component of the scans so far.
bool add_scans(std::string_view file, const jpeg_decompress_struct& header, unsigned seen,
               std::vector<CodedScan>& scans) {
  DecodingTables tables{};
  if (!fill_tables(header, tables)) return false;
  CodedScan& scan = scans.emplace_back(lay_out(header));
  int unit_blocks = 0;
  for (const auto& [component, columns, rows] : scan.members) {
    if ((seen >> component & 1) != 0) return false;
    seen |= 1U << component;
    unit_blocks += columns * rows;
  }
  const size_t bits_at = file.size() - header.src->bytes_in_buffer;
  std::string_view rest = file.substr(bits_at);
  if (unit_blocks > D_MAX_BLOCKS_IN_MCU || !fill_parcel(scan, tables, rest)) return false;
  if (seen + 1 == 1U << header.num_components) return rest.starts_with("\xff\xd9");

  // libjpeg reads only the header of a file's first scan, so it is given the file without this one.
  const size_t scan_header_bytes = 8 + 2 * scan.members.size();
  const std::string others = std::string(file.substr(0, bits_at - scan_header_bytes)).append(rest);
  std::string unused_message;
  io::JpegSession<jpeg_decompress_struct> session(unused_message);
  jpeg_create_decompress(&session.codec);
  jpeg_mem_src(&session.codec, reinterpret_cast<const unsigned char*>(others.data()), others.size());
  try {
    jpeg_read_header(&session.codec, TRUE);
  } catch (const Error&) {
    return false;
  }
  // Bytes between segments are forgiven in a header, but not behind a scan.
  const auto gap = std::string_view(others).substr(bits_at - scan_header_bytes);
  return are_segments(gap.substr(0, gap.size() - session.codec.src->bytes_in_buffer)) &&
         add_scans(others, session.codec, seen, scans);
}

}  // namespace

std::vector<CodedScan> read_scans(std::string_view file, const jpeg_decompress_struct& header) {
  std::vector<CodedScan> scans;
  if (!add_scans(file, header, 0, scans)) scans.clear();
  return scans;
}

}  // namespace gpukit::jpeg
