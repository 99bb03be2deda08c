// .npz: a zip archive of .npy files, or of the parts of one of SciPy's sparse matrices.
#include <algorithm>
#include <map>
#include <set>

#include "lib/io/arrays/npy.hpp"
#include "lib/io/arrays/sparse_builder.hpp"
#include "lib/io/files/zip.hpp"

namespace gpukit::io {
namespace {

constexpr std::string_view kSuffix = ".npy";

class Archive {
 public:
  Archive(InputFile file, const Reading& reading) : file(std::move(file)), reading_(reading), zip_(this->file) {}

  [[nodiscard]] bool has(const std::string& name) const {
    return std::ranges::count(zip_.names(), name + std::string(kSuffix)) > 0;
  }

  [[nodiscard]] size_t count() const { return zip_.names().size(); }

  [[nodiscard]] std::vector<Member> members() const {
    std::vector<Member> members;
    std::map<std::string_view, size_t> latest;  // an array that was stored again replaces the earlier one
    for (size_t i = 0; i < zip_.names().size(); ++i) latest[zip_.names()[i]] = i;
    for (size_t i = 0; i < zip_.names().size(); ++i) {
      const std::string& name = zip_.names()[i];
      if (latest[name] != i) continue;
      Member& member = members.emplace_back(Member{name});
      if (!name.ends_with(kSuffix)) continue;
      member.name.resize(name.size() - kSuffix.size());
      // Only a choice needs the headers; a member that is named is refused for its own reason.
      member.description = (member.name == reading_.part || latest.size() == 1) && !reading_.settings.lists
                               ? "an array"
                               : describe_member(i);
    }
    return members;
  }

  [[nodiscard]] InputFile extract(const std::string& name, Index most = INT64_MAX) const {
    const auto found = std::find(zip_.names().rbegin(), zip_.names().rend(), name + std::string(kSuffix));
    if (found == zip_.names().rend()) file.reject(fmt::format("is a sparse matrix that lacks its '{}'.", name));
    return zip_.extract(static_cast<size_t>(zip_.names().rend() - found - 1), file.name() + ":" + excerpt(name),
                        reading_.host.workers, most);
  }

  [[nodiscard]] std::unique_ptr<Source> open(const std::string& name) const {
    return open_npy_as(extract(name), ".npz", reading_.whole());
  }

  InputFile file;

 private:
  [[nodiscard]] std::string describe_member(size_t index) const {
    const InputFile head = zip_.extract(index, file.name(), reading_.host.workers, UINT16_MAX);
    try {
      const NpyHeader header = read_npy_header(head);
      if (header.structured()) return describe_extents(header.shape) + " records";
      const auto dtype = type_of(header.element.fields[0]);
      return dtype ? describe_array({*dtype, header.shape}) : "";
    } catch (const Error&) {
      return "";  // pickled objects, as a rule
    }
  }

  const Reading& reading_;
  ZipReader zip_;
};

// The arrays of a sparse matrix, by name.
struct SparseParts {
  InputFile file;
  std::string format;
  Spec spec;
  std::map<std::string, Array> arrays;

  [[nodiscard]] Array build(const Workspace& host) const {
    if (format == "csr" || format == "csc")
      return from_compressed(spec, format == "csr", at("indptr"), at("indices"), at("data"), file, host);
    return format == "coo" ? from_coordinates(host) : format == "bsr" ? from_blocks(host) : from_diagonals(host);
  }

 private:
  [[nodiscard]] const Array& at(const std::string& name) const { return arrays.at(name); }

  void require(bool fits) const {
    if (!fits) file.reject("is damaged: the parts of its sparse matrix do not fit together.");
  }

  [[nodiscard]] Array from_coordinates(const Workspace& host) const {
    const bool joined = arrays.contains("coords");
    const Array rows = as_indices(at(joined ? "coords" : "row"), file, host);
    const Array others = joined ? Array() : as_indices(at("col"), file, host);
    const Index count = spec.stored();
    require(rows.spec.stored() == (joined ? 2 : 1) * count && (joined || others.spec.stored() == count));
    const Index* const columns = joined ? rows.data<Index>() + count : others.data<Index>();
    const auto list = [&](Index begin, Index end, const EntrySink& add) {
      for (Index k = begin; k < end; ++k) add(rows.data<Index>()[k], columns[k], k);
    };
    return gather_sparse(spec, at("data"), count, list, file, host);
  }

  [[nodiscard]] Array from_blocks(const Workspace& host) const {
    const Shape& blocks = at("data").shape();
    require(blocks.size() == 3 && blocks[1] > 0 && blocks[2] > 0 && spec.shape[0] % blocks[1] == 0);
    const Array starts = as_indices(at("indptr"), file, host);
    const Array columns = as_indices(at("indices"), file, host);
    require_offsets(starts, spec.shape[0] / blocks[1], std::min(blocks[0], columns.spec.stored()), file);
    const auto list = [&](Index begin, Index end, const EntrySink& add) {
      for (Index row = begin; row < end; ++row) {
        for (Index k = starts.data<Index>()[row / blocks[1]]; k < starts.data<Index>()[row / blocks[1] + 1]; ++k) {
          const Index block = columns.data<Index>()[k];
          require(block >= 0 && block < spec.shape[1] / blocks[2]);
          for (Index c = 0; c < blocks[2]; ++c)
            add(row, block * blocks[2] + c, (k * blocks[1] + row % blocks[1]) * blocks[2] + c);
        }
      }
    };
    return gather_sparse(spec, at("data"), spec.shape[0], list, file, host);
  }

  // Each diagonal is stored by column. Its zeros are padding, as SciPy takes them.
  [[nodiscard]] Array from_diagonals(const Workspace& host) const {
    const Array& values = at("data");
    const Array offsets = as_indices(at("offsets"), file, host);
    require(values.spec.rank() == 2 && offsets.spec.stored() == values.shape()[0]);
    const auto list = [&](Index begin, Index end, const EntrySink& add) {
      for (Index k = begin; k < end; ++k) {
        const Index column = k % values.shape()[1];
        const Index offset = offsets.data<Index>()[k / values.shape()[1]];
        const bool inside = column < spec.shape[1] && offset <= column && offset > column - spec.shape[0];
        if (inside && magnitude(values.at(k)) != 0) add(column - offset, column, k);
      }
    };
    return gather_sparse(spec, values, spec.stored(), list, file, host);
  }
};

std::unique_ptr<Source> open_sparse(Archive& archive, const Reading& reading) {
  const InputFile named = archive.extract("format", InputFile::kHead);
  std::string format = named.head(named.size()).substr(static_cast<size_t>(read_npy_header(named).offset));
  std::erase(format, '\0');
  std::vector<std::string> names{"data", "shape"};
  if (format == "csr" || format == "csc" || format == "bsr") {
    names.insert(names.end(), {"indptr", "indices"});
  } else if (format == "coo" && !archive.has("coords")) {
    names.insert(names.end(), {"row", "col"});
  } else if (format == "coo" || format == "dia") {
    names.emplace_back(format == "coo" ? "coords" : "offsets");
  } else {
    archive.file.reject(fmt::format("holds a sparse matrix of the unknown format '{}'.", excerpt(format)));
  }
  if (archive.count() > names.size() + (archive.has("_is_array") ? 2 : 1)) reading.leave_out("its other arrays");
  std::map<std::string, Array> arrays;
  for (const std::string& name : names) arrays.emplace(name, archive.open(name)->load(reading.host));
  const Array extents = as_indices(arrays.at("shape"), archive.file, reading.host);
  Spec spec{arrays.at("data").dtype(),
            {extents.data<Index>(), extents.data<Index>() + std::min<Index>(extents.spec.stored(), kMaxRank)},
            arrays.at("data").spec.stored()};
  admit_sparse(spec, archive.file);
  const auto parts = std::make_shared<SparseParts>(
      SparseParts{archive.file.unpacked(archive.file.name(), nullptr, 0), format, spec, std::move(arrays)});
  return lazy_source(spec, ".npz", [parts](const Workspace& host) { return parts->build(host); });
}

template <class T>
std::string_view bytes_at(const T* values, Index count) {
  return as_text(std::as_bytes(std::span(values, static_cast<size_t>(count))));
}

}  // namespace

std::unique_ptr<Source> open_npz(InputFile file, const Reading& reading) {
  Archive archive(std::move(file), reading);
  if (!reading.part_named && archive.has("format") && archive.has("shape") && archive.has("data"))
    return open_sparse(archive, reading);
  const std::vector<Member> members = archive.members();
  for (const Member& member : members) {
    if (member.name == "[Content_Types].xml" || member.name == "mimetype")
      archive.file.reject("is a spreadsheet or another office document. Save the sheet as CSV.");
    if (member.name == reading.part && member.description.empty())
      return archive.open(member.name);  // which says why not
  }
  return archive.open(members[choose_member(members, ".npz", archive.file, reading)].name);
}

void write_npz(const Writing& writing) {
  const Array& array = writing.array;
  const bool deflates = writing.settings.compression == Compression::kDeflate;
  if (!array.spec.sparse()) {
    std::vector<std::optional<std::string>> records(writing.members.size());
    std::vector<ZipMember> members;
    for (const auto& [name, values] : writing.members) {
      const auto& packed = records[members.size()] = packed_records(values);
      members.push_back({name + ".npy", npy_header(values.spec), packed ? *packed : bytes_of(values)});
    }
    write_zip(members, writing.file, deflates, writing.host.workers);
    return;
  }
  const Index count = array.spec.stored();
  const Index rows = array.shape()[0];
  write_zip({{"indices.npy", npy_header({DType::kInt32, {count}}), bytes_at(array.csr->columns(), count)},
             {"indptr.npy", npy_header({DType::kInt64, {rows + 1}}), bytes_at(array.csr->offsets(), rows + 1)},
             {"format.npy", npy_header("'|S3'", {}), "csr"},
             {"shape.npy", npy_header({DType::kInt64, {2}}), bytes_at(array.shape().data(), 2)},
             {"data.npy", npy_header({array.dtype(), {count}}), bytes_of(array)}},
            writing.file, deflates, writing.host.workers);
}

}  // namespace gpukit::io
