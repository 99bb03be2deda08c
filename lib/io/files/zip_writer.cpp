// Writes a zip archive. libzip would take checksums and compress on one thread. Sizes and offsets always stand in the
// fields of Zip64, as NumPy has them.
#include <zlib.h>

#include "lib/io/chunks/filters.hpp"
#include "lib/io/files/zip.hpp"

namespace gpukit::io {
namespace {

constexpr Index kZipRun = Index{2} << 20;
constexpr Index kZip64Version = 45;

// Deflate blocks that end on a whole byte, so that those of the next run can follow.
std::string deflate_run(std::string_view bytes, bool last) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string packed(deflateBound(&stream, bytes.size()) + 16, '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, last ? Z_FINISH : Z_SYNC_FLUSH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::vector<std::string> deflated(const ZipMember& member, const Workers& workers) {
  std::vector<std::string> runs(static_cast<size_t>(divide_up(std::ssize(member.body), kZipRun)) + 2);
  runs.front() = deflate_run(member.head, false);
  runs.back() = deflate_run("", true);
  workers.for_ranges(std::ssize(member.body), kZipRun, [&](Index begin, Index end) {
    runs[begin / kZipRun + 1] = deflate_run(member.body.substr(begin, end - begin), false);
  });
  return runs;
}

// Zip64's extra field.
std::string wide_fields(std::initializer_list<Index> values) {
  std::string bytes;
  for (const Index value : {Index{1}, static_cast<Index>(8 * values.size())}) put<std::uint16_t>(bytes, value);
  for (const Index value : values) put<Index>(bytes, value);
  return bytes;
}

// What a member's own header and its entry in the directory have in common.
std::string common_fields(const ZipMember& member, bool deflates, uLong checksum, const std::string& extra) {
  constexpr Index kNameIsUtf8 = 1 << 11;
  constexpr Index kFirstDay = 33;  // of 1980, so that the same arrays give the same bytes
  std::string bytes;
  for (const Index value : {kZip64Version, kNameIsUtf8, Index{deflates ? Z_DEFLATED : 0}, Index{0}, kFirstDay})
    put<std::uint16_t>(bytes, value);
  for (const Index value : {static_cast<Index>(checksum), Index{-1}, Index{-1}}) put<std::uint32_t>(bytes, value);
  for (const Index value : {std::ssize(member.name), std::ssize(extra)}) put<std::uint16_t>(bytes, value);
  return bytes;
}

std::string closing_records(Index members, Index directory_offset, Index directory_bytes) {
  constexpr Index kRecordBytes = 44;
  std::string bytes = "PK\x06\x06";
  put<Index>(bytes, kRecordBytes);
  for (const Index value : {kZip64Version, kZip64Version}) put<std::uint16_t>(bytes, value);
  for (const Index value : {Index{0}, members, members, directory_bytes, directory_offset}) put<Index>(bytes, value);
  bytes += "PK\x06\x07";  // where that record is, on the first of one disks
  put<std::uint32_t>(bytes, 0);
  put<Index>(bytes, directory_offset + directory_bytes);
  put<std::uint32_t>(bytes, 1);
  return bytes.append("PK\x05\x06").append(4, '\0').append(12, '\xff').append(2, '\0');
}

}  // namespace

void write_zip(const std::vector<ZipMember>& members, OutputFile& file, bool deflates, const Workers& workers) {
  std::string directory;
  Index offset = 0;
  for (const ZipMember& member : members) {
    const uLong checksum =
        crc32_combine(crc32_of(member.head, workers), crc32_of(member.body, workers), std::ssize(member.body));
    const std::vector<std::string> runs = deflates ? deflated(member, workers) : std::vector<std::string>();
    const std::vector<std::string_view> parts = deflates ? std::vector<std::string_view>(runs.begin(), runs.end())
                                                         : std::vector<std::string_view>{member.head, member.body};
    const Index size = std::ssize(member.head) + std::ssize(member.body);
    Index packed = 0;
    for (const std::string_view part : parts) packed += std::ssize(part);
    std::string extra = wide_fields({size, packed});
    const std::string header = "PK\x03\x04" + common_fields(member, deflates, checksum, extra) + member.name + extra;
    file.append(header);
    for (const std::string_view part : parts) file.append(part, workers);

    extra = wide_fields({size, packed, offset});
    put<std::uint16_t>(directory.append("PK\x01\x02"), kZip64Version);
    directory.append(common_fields(member, deflates, checksum, extra))
        .append(10, '\0');  // no comment and no attributes
    directory.append(4, '\xff').append(member.name).append(extra);
    offset += std::ssize(header) + packed;
  }
  file.append(directory + closing_records(std::ssize(members), offset, std::ssize(directory)));
}

}  // namespace gpukit::io
