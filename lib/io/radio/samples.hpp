// Radio samples as a receiver stores them: I and then Q, channel after channel, with nothing between.
#pragma once

#include "lib/io/codecs.hpp"

namespace gpukit::io {

struct RadioType {
  DType part;  // of I or Q
  bool complex = true;
  bool big_endian = false;

  [[nodiscard]] Index bytes() const { return size_of(part) * (complex ? 2 : 1); }
  [[nodiscard]] int integer_bits() const { return is_floating(part) ? 0 : 8 * static_cast<int>(size_of(part)); }
};

// Those of the files that have no header, by their extensions: cf32, cs16, cs8 and cu8.
const Choices<RadioType>& raw_radio_types();

// Null unless the name ends in one of those, or in that and .gz.
const RadioType* radio_type_of_name(std::string_view path);

struct RadioLayout {
  // The samples from `first` on lie at `offset` in the file, up to the next stretch.
  struct Stretch {
    Index first;
    Index offset;
  };

  RadioType type;
  Index channels = 1;
  std::vector<Stretch> stretches{{0, 0}};
  Index end = 0;  // of the samples in the file
  double sample_rate = 0;
  std::shared_ptr<const FileHeader> header;
};

std::unique_ptr<Source> open_radio(InputFile file, RadioLayout layout, std::string_view format, const Reading& reading);

// Rounds the values to a type, and puts them in a file from `start` on.
class RadioWriter : public ArrayWriter {
 public:
  RadioWriter(const Beginning& beginning, OutputFile& file, const RadioType& type, Index start = 0);

  Sink::Opened open() override;
  void finish() override { finish_at(end()); }

 protected:
  [[nodiscard]] Index end() const { return offset_ + start_.spec.stored() * type_.bytes(); }
  void finish_at(Index size);

  Beginning start_;
  Spool spool_;

 private:
  RadioType type_;
  Index offset_;
  std::atomic<Index> clipped_ = 0;
};

}  // namespace gpukit::io
