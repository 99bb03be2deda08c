// Each format's reader and writer. Private to this folder.
#pragma once

#include "lib/io/files/input_file.hpp"
#include "lib/io/files/output_file.hpp"
#include "lib/io/settings.hpp"
#include "lib/model/endpoints.hpp"

namespace gpukit::io {

// What a reader is given besides its file. It lasts only while the file is opened.
struct Reading {
  const InputSettings& settings;
  Job& job;
  const Workspace& host;
  std::string part;     // what follows the colon, or --pick
  bool part_named;      // it is the former, so a file that has no parts must be refused
  std::string& unread;  // becomes Source::unread

  void note(const InputFile& file, std::string_view what) const;

  // Records that the file holds something that the array does not, such as "its other pages".
  void leave_out(std::string_view what) const {
    if (unread.empty()) unread = what;
  }

  // For an array within the file, of which no part is picked.
  [[nodiscard]] Reading whole() const { return {settings, job, host, "", false, unread}; }
};

// Values of uint8 and uint16 are on a picture's scale, whatever file they come from.
Spec from_file(Spec spec, std::string_view format);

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
};

// The position of the member that was asked for, or of the only numeric one.
size_t choose_member(const std::vector<Member>& members, const InputFile& file, const Reading& reading);

using Opener = std::unique_ptr<Source>(InputFile file, const Reading& reading);
Opener open_raw, open_npy, open_npz, open_mat, open_mat73, open_matrix_market, open_table, open_sound;
Opener open_png, open_jpeg, open_tiff, open_webp, open_bmp, open_tga, open_gif, open_hdr, open_pnm;

// The reader for a file that starts with `head`. Refuses a file for which there is none.
Opener* recognise(const InputFile& file, std::string_view head);

// Whether a file is to be read as --raw says, and not in a format of its own.
bool is_raw(const InputFile& file, std::string_view head, const BinaryLayout& layout);

// For the formats that have no signature.
bool looks_like_mat4(std::string_view head);
bool looks_like_tga(std::string_view head);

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
Writer write_png, write_jpeg, write_tiff, write_webp, write_bmp, write_tga, write_hdr, write_pfm;
Writer write_pbm, write_pnm, write_pam, write_wav;

// The picture is on a card that has a Codec, as it may be for write_png too. False if nothing could be written.
bool write_jpeg_on_card(const Writing& writing);

std::string npy_header(const Spec& spec);
void print_array(const Writing& writing, bool shorten);

// These refuse what the format cannot hold.
void accept_mat(const Spec& spec, const std::string& variable, const std::string& name);
void accept_wav(const Spec& spec, const OutputSettings& settings, const std::string& name);

inline std::string_view bytes_of(const Array& array) {
  return {array.data<char>(), static_cast<size_t>(array.spec.value_bytes())};
}

}  // namespace gpukit::io
