// Each format's reader and writer. Private to this folder.
#pragma once

#include "lib/core/file_header.hpp"
#include "lib/io/array_writer.hpp"
#include "lib/io/files/input_file.hpp"

namespace gpukit::io {

// What a reader is given besides its file. It lasts only while the file is opened.
struct Reading {
  const InputSettings& settings;
  Job& job;
  const Workspace& host;
  std::string part;     // what follows the colon, or --pick
  bool part_named;      // it is the former, so a file that has no parts must be refused
  std::string& unread;  // becomes Source::unread
  Records& contents;    // a container's members, if the settings ask for a list

  void note(const InputFile& file, std::string_view what) const;

  // Records that the file holds something that the array does not, such as "its other pages".
  void leave_out(std::string_view what) const {
    if (unread.empty()) unread = what;
  }

  // For an array within the file, of which no part is picked.
  [[nodiscard]] Reading whole() const { return {settings, job, host, "", false, unread, contents}; }

  // For a container whose members' names start with a slash, which the user may leave out.
  [[nodiscard]] Reading with_rooted_part() const;
};

// Values of uint8 and uint16 are on a picture's scale, whatever file they come from.
Spec from_file(Spec spec, std::string_view format);

constexpr size_t kMostFileAxes = 32;

// The bytes of an array as a header describes it. They may be too many for an Index.
double claimed_bytes(const Spec& spec);

// The base of the sources that keep their file.
class FileSource : public Source {
 public:
  [[nodiscard]] const Spec& spec() const final { return spec_; }
  void prefetch(const std::function<bool()>& wanted) final { file_.prefetch(wanted); }

 protected:
  explicit FileSource(InputFile file) : file_(std::move(file)) {}

  void set_spec(Spec spec, std::string_view format) { spec_ = from_file(std::move(spec), format); }

  InputFile file_;

 private:
  Spec spec_;
};

// A source whose values `load` makes on demand.
std::unique_ptr<Source> lazy_source(Spec spec, std::string_view format, std::function<Array(const Workspace&)> load);

// For a file that has to be read before its Spec is known.
std::unique_ptr<Source> loaded_source(Array array, std::string_view format);

// One of the arrays that a file holds.
struct Member {
  std::string name;
  std::string description;  // empty if it is not numeric
  bool auxiliary = false;   // it only serves another, as its coordinates do
};

std::string describe_array(const Spec& spec);  // "300 x 200 float32"

// Thrown by choose_member() where the settings ask for a list, and no one array is meant.
struct OnlyListed : std::exception {
  explicit OnlyListed(std::string_view container) : format(container) {}
  std::string_view format;
};

// The position of the member that was asked for, or of the only numeric one that is not auxiliary.
size_t choose_member(const std::vector<Member>& members, std::string_view format, const InputFile& file,
                     const Reading& reading);

using Opener = std::unique_ptr<Source>(InputFile file, const Reading& reading);
Opener open_raw, open_npy, open_npz, open_mat, open_mat73, open_matrix_market, open_table, open_sound;
Opener open_png, open_jpeg, open_tiff, open_webp, open_bmp, open_tga, open_gif, open_hdr, open_pnm;
Opener open_heif, open_fits, open_hdf5, open_netcdf, open_nifti, open_mrc, open_sigmf_archive;
std::unique_ptr<Source> open_sigmf_pair(const std::string& path, const Reading& reading);

// The reader for a file that starts with `head`. Refuses a file for which there is none.
Opener* recognise(const InputFile& file, std::string_view head, bool triplets = false);

// Whether a file is to be read as --raw says, and not in a format of its own.
bool is_raw(const InputFile& file, std::string_view head, const BinaryLayout& layout);

// For the formats that have no signature.
bool looks_like_mat4(std::string_view head);
bool looks_like_tga(std::string_view head);

// And for those that do not have it at their start.
bool looks_like_hdf5(const InputFile& file);
bool looks_like_heif(std::string_view head);
bool looks_like_nifti(std::string_view head);
bool looks_like_mrc(std::string_view head, const std::string& name);

struct NamedArray {
  std::string name;
  const Array& array;
};

// What a writer is given. A picture format gets H x W x channels, of a type and a number of channels that it holds.
struct Writing {
  const Array& array;
  OutputFile& file;
  const OutputSettings& settings;
  const Workspace& host;
  std::vector<NamedArray> members = {};  // for a format that holds several: all of them, `array` first
};

using Writer = void(const Writing& writing);
Writer write_raw, write_npy, write_npz, write_mat, write_mat73, write_matrix_market, write_csv, write_tsv, write_text;
Writer write_png, write_jpeg, write_tiff, write_ome_tiff, write_webp, write_bmp, write_tga, write_hdr, write_pfm;
Writer write_pbm, write_pnm, write_pam;
Beginner begin_raw, begin_npy, begin_tiff, begin_ome_tiff, begin_fits, begin_tiled_fits, begin_hdf5, begin_nifti,
    begin_mrc, begin_wav, begin_flac, begin_sigmf;
std::unique_ptr<ArrayWriter> begin_raw_radio(const Beginning& beginning, DType part);

// Seconds of one core. A JPEG that takes less is coded sooner there than sent through a card's passes.
constexpr double kJpegBreakEven = 2e-3;

std::string npy_header(const Spec& spec);
void print_array(const Writing& writing, bool on_terminal);

// These refuse what the format cannot hold.
void accept_mat(const Spec& spec, const std::string& variable, const std::string& name);
using Acceptor = void(const Spec& spec, const OutputSettings& settings, const std::string& name);
Acceptor accept_wav, accept_flac, accept_sigmf, accept_raw_radio, accept_fits, accept_nifti, accept_mrc;

inline std::string_view bytes_of(const Array& array) {
  return {array.data<char>(), static_cast<size_t>(array.spec.value_bytes())};
}

}  // namespace gpukit::io
