// libFuzzer's targets, one for each reader. GPUKIT_FUZZ_TARGET picks one.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "lib/arrays/statistics.hpp"
#include "lib/core/derive.hpp"
#include "lib/io/codecs.hpp"
#include "lib/io/files/gzip.hpp"
#include "lib/io/files/zip.hpp"
#include "lib/io/sinks.hpp"
#include "lib/io/sources.hpp"

namespace gpukit::io {
namespace {

constexpr Index kLimit = Index{4} << 20;

struct Silence final : Log {
  void note(const std::string& /*message*/) override {}
  void detail(const std::string& /*message*/) override {}
};

// Null stands for gzip. "wrappers" are the formats that libraries decode, with what gpukit checks round them.
const std::vector<Opener*>& openers_of(const std::string& target) {
  static const std::map<std::string, std::vector<Opener*>> kTargets{
      {"npy", {open_npy}},
      {"npz", {open_npz}},
      {"mat", {open_mat}},
      {"mtx", {open_matrix_market}},
      {"table", {open_table}},
      {"bmp", {open_bmp}},
      {"tga", {open_tga}},
      {"hdr", {open_hdr}},
      {"pnm", {open_pnm}},
      {"tiff", {open_tiff}},
      {"fits", {open_fits}},
      {"netcdf", {open_netcdf}},
      {"volumes", {open_nifti, open_mrc}},
      {"jpeg", {open_jpeg}},
      {"sigmf", {open_sigmf_archive}},
      {"wrappers", {open_png, open_gif, open_webp, open_heif, open_sound, nullptr}}};
  return kTargets.at(target);
}

void require(bool holds) {
  if (!holds) std::abort();
}

// What the operations and the kernels rely on.
void check(const Spec& promised, const Array& array, const Workers& workers) {
  require(array.shape() == promised.shape && array.dtype() == promised.dtype &&
          array.spec.sparse() == promised.sparse());
  require(array.spec.stored() <= promised.stored() && statistics_of(array, workers).finite >= 0);
  if (!array.spec.sparse()) return;
  const Index* const offsets = array.csr->offsets();
  require(offsets[0] == 0 && offsets[array.shape()[0]] == array.spec.stored());
  for (Index row = 0; row < array.shape()[0]; ++row) {
    require(offsets[row] <= offsets[row + 1]);
    for (Index k = offsets[row], last = -1; k < offsets[row + 1]; last = array.csr->columns()[k++])
      require(array.csr->columns()[k] > last && array.csr->columns()[k] < array.shape()[1]);
  }
}

// What a card's passes take, the CPU's library must take too, and decode alike.
Array load_alike(Source& source, const Array& as_on_a_card, const Workspace& host) {
  try {
    Array array = source.load(host);
    require(bytes_of(array) == bytes_of(as_on_a_card));
    return array;
  } catch (const Error&) {
    std::abort();
  }
}

// Checksums would stop every mutation of an archive, and a store is a folder. So the input is their members, each as
// name=bytes and a mark.
std::vector<ZipMember> members_in(std::string_view bytes) {
  constexpr std::string_view kMark = "<next>";
  std::vector<ZipMember> members;
  for (size_t end = 0; (end = bytes.find(kMark)) != std::string_view::npos; bytes.remove_prefix(end + kMark.size())) {
    if (const size_t equals = bytes.find('='); equals + 1 < end && equals < end)
      members.push_back(
          {std::string(bytes.substr(0, equals)), std::string(bytes.substr(equals + 1, end - equals - 1))});
  }
  return members;
}

// Returns the folder.
std::string lay_out_store(std::string_view bytes) {
  namespace fs = std::filesystem;
  const fs::path store = fs::temp_directory_path() / fmt::format("gpukit-fuzz-{}.zarr", getpid());
  fs::remove_all(store);
  for (const ZipMember& member : members_in(bytes)) {
    if (member.name.find("..") != std::string::npos || member.name.find('\0') != std::string::npos) continue;
    const fs::path path = store / fs::path(member.name).relative_path();
    std::error_code impossible;
    fs::create_directories(path.parent_path(), impossible);
    std::ofstream(path) << member.head;
  }
  return store;
}

// A header is parsed further when it is brought up to date, so the array is flipped and written in its own format.
void write_back(Array array, const std::string& format, Job& job, const Workspace& host) {
  IndexMap map = IndexMap::identity(array.shape());
  if (!map.axes.empty()) map.axes.back().step = -1;
  array.spec = derive(array.spec, map);
  const auto sink =
      open_sink("/dev/null", {.format = parse_choice(format_choices(), format), .scratch_folder = "/tmp"}, job);
  sink->accept(array.spec);
  sink->write(array, host);
  sink->sync();
}

bool try_input(std::string_view bytes) {
  static const std::string kTarget = std::getenv("GPUKIT_FUZZ_TARGET");
  static const std::map<std::string_view, std::string> kOwnFormats{
      {"FITS", "fits"}, {"NIfTI", "nii"}, {"MRC", "mrc"}, {"TIFF", "tif"}, {"SigMF", "sigmf"}};
  static ThreadPool threads;
  Job job;
  Silence log;
  Pool memory(obtain_host_memory);
  const Workspace host{{threads, 1, job.cancelled}, &log, &memory};
  const Descriptor held(memfd_create("input", 0));
  const std::string path = kTarget == "zarr" ? lay_out_store(bytes) : fmt::format("/proc/self/fd/{}", held.get());
  try {
    if (kTarget == "zarr") {
      if (!is_store(path, job)) return false;
    } else if (kTarget == "npz") {
      OutputFile file(path, job);
      write_zip(members_in(bytes), file, false, host.workers);
    } else {
      write_all(held.get(), bytes, path, job);
      const InputFile file(path, job, kLimit, {});
      Opener* const opener = is_gzip(bytes) ? nullptr : recognise(file, file.head(InputFile::kHead));
      if (std::ranges::count(openers_of(kTarget), opener) == 0) return false;
    }
  } catch (const Error&) {
    return false;
  }
  for (const char* const part : {"", kTarget == "tiff" ? "all" : kTarget == "fits" ? "1" : "a"}) {
    try {
      const auto source = open_source(path, {.pick = part, .limit = kLimit}, job, host);
      const std::optional<Array> as_on_a_card = source->load_on_card(host);
      Array array = as_on_a_card ? load_alike(*source, *as_on_a_card, host) : source->load(host);
      check(source->spec(), array, host.workers);
      const std::string_view format = source->spec().metadata.origin.format;
      if (kOwnFormats.contains(format)) write_back(std::move(array), kOwnFormats.at(format), job, host);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUsage) break;
      continue;
    }
    if (kTarget != "tiff") break;
  }
  return true;
}

}  // namespace
}  // namespace gpukit::io

// -1 keeps another reader's input out of the corpus.
// NOLINTNEXTLINE(readability-identifier-naming): the name is libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  return gpukit::io::try_input({reinterpret_cast<const char*>(data), size}) ? 0 : -1;
}
