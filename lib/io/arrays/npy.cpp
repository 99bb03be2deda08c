#include "lib/io/arrays/npy.hpp"

#include "lib/io/arrays/binary.hpp"

namespace gpukit::io {
namespace {

const Record* record_of(const Spec& spec) {
  const auto& record = spec.metadata.origin.record;
  return record && !record->description.empty() ? &*record : nullptr;
}

}  // namespace

std::unique_ptr<Source> open_npy_as(InputFile file, std::string_view format, const Reading& reading) {
  const NpyHeader header = read_npy_header(file);
  if (header.structured()) return open_records(std::move(file), header, format, reading);
  if (reading.part_named) refuse("{} has no fields, so :{} picks nothing.", file.name(), reading.part);
  const Field& field = header.element.fields[0];
  const auto dtype = find_dtype(field.kind, field.size);
  if (!dtype || field.size != header.element.size) return open_records(std::move(file), header, format, reading);
  return open_binary(std::move(file), {{*dtype, header.shape}, header.offset, header.fortran_order, field.big_endian},
                     format, reading);
}

std::unique_ptr<Source> open_npy(InputFile file, const Reading& reading) {
  return open_npy_as(std::move(file), ".npy", reading);
}

std::string npy_header(const Spec& spec) {
  if (const Record* const record = record_of(spec))
    return npy_header(record->description, {spec.shape.begin(), spec.shape.end() - 1});
  const Index size = size_of(spec.dtype);
  return npy_header(fmt::format("'{}{}{}'", size == 1 ? '|' : '<', kind_of(spec.dtype), size), spec.shape);
}

std::optional<std::string> packed_records(const Array& array) {
  const Record* const record = record_of(array.spec);
  return record != nullptr ? std::optional(pack_records(array, *record)) : std::nullopt;
}

std::unique_ptr<ArrayWriter> begin_npy(const Beginning& beginning) {
  if (beginning.spec.metadata.origin.record) return nullptr;
  return streaming_writer(beginning, npy_header(beginning.spec));
}

void write_npy(const Writing& writing) {
  writing.file.append(npy_header(writing.array.spec));
  const auto records = packed_records(writing.array);
  writing.file.append(records ? *records : bytes_of(writing.array));
}

}  // namespace gpukit::io
