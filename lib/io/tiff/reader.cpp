// Reads TIFF, through libtiff: a page, or a stack of them.
#include <algorithm>
#include <map>
#include <numeric>

#include "lib/core/text.hpp"
#include "lib/io/chunks/chunked_source.hpp"
#include "lib/io/tiff/geo.hpp"
#include "lib/io/tiff/ome.hpp"
#include "lib/io/tiff/page.hpp"

namespace gpukit::io {
namespace {

// From "3", "0,2" or "4-7".
std::vector<Index> parse_pages(const std::string& text, Index count, const InputFile& file) {
  std::vector<Index> pages;
  for (const std::string_view item : split(text, ",")) {
    const auto ends = split(item, "-");
    const Index first = to_index(ends[0]).value_or(-1);
    const Index last = to_index(ends.back()).value_or(-1);
    if (ends.size() > 2 || first < 0 || last < first || last >= count) {
      refuse("{0} has {1}, so :{2} picks none. Pages count from 0, as in {0}:0, {0}:0-{3} or {0}:all.", file.name(),
             counted(count, "page"), text, count - 1);
    }
    for (Index page = first; page <= last; ++page) pages.push_back(page);
  }
  return pages;
}

class TiffSource final : public FileSource {
 public:
  TiffSource(InputFile file, const Reading& reading)
      : FileSource(std::move(file)), directories_(file_), as_stored_(reading.settings.stored) {
    const TiffPage bare_first(directories_, 0, {.geographic = is_geographic(directories_)}, true);
    declared_ = read_declarations(directories_, bare_first.spec(), file_, reading);
    const DeclaredStack& stack = declared_.stack;
    const Index promised = element_count(stack.extents);
    // ImageJ, MetaMorph and tifffile may store a stack's further pictures behind the first, with no directories.
    contiguous_ = directories_.count() == 1 && promised > 1 && stack.planes.empty() && bare_first.is_plain();
    if (contiguous_ && !bare_first.has_followers(promised - 1)) file_.reject("is truncated.");
    std::vector<Index> main;
    for (Index page = 0; page < (contiguous_ ? promised : directories_.count()); ++page) {
      if (contiguous_ || !directories_.is_auxiliary(page)) main.push_back(page);
    }
    if (main.empty()) {
      reading.note(file_,
                   "its first page is marked as a preview. If it is a camera's raw file, convert it to a plain TIFF "
                   "with a raw developer first.");
      main = {0};
    }

    const std::string& part = reading.part;
    const bool complete =
        stack.planes.empty() ? promised == std::ssize(main) : std::ranges::all_of(stack.planes, [&](const auto& plane) {
          return plane.page >= 0 && (!plane.file.empty() || plane.page < directories_.count());
        });
    const bool wanted = promised > 1 && (part == "all" || (part.empty() && !stack.on_request));
    if (wanted && !complete && part.empty()) {
      fail(ErrorKind::kFile,
           "{0} declares a stack of {1} pictures, but has {2}. {0}:all or --pick all reads the pages that it has.",
           file_.name(), promised, main.size());
    }
    const bool whole = wanted && complete;
    if (whole && !stack.planes.empty()) {
      for (const auto& [name, page] : stack.planes) add(name, page, reading);
    } else {
      for (const Index page : whole || part == "all" ? main
                              : part.empty() ? std::vector{main[0]}
                                             : parse_pages(part, contiguous_ ? promised : directories_.count(), file_))
        add("", page, reading);
    }
    if (!whole && part.empty() && main.size() > 1) {
      reading.note(
          file_,
          fmt::format("read the first of {0} pages. {1}:all or --pick all is the stack, and {1}:1 is the second page.",
                      main.size(), file_.name()));
    }
    if (std::ssize(pages_) < std::max<Index>(directories_.count(), std::ssize(main)))
      reading.leave_out("its other pages");
    if (part.empty() && main[0] + 1 < directories_.count() && directories_.is_mask(main[0] + 1))
      reading.note(file_, fmt::format("its mask of valid pixels was not applied. {}:{} reads the mask.", file_.name(),
                                      main[0] + 1));
    pages_[0].tell_of_changes(reading);

    Spec spec = pages_[0].spec();
    spec.metadata.origin.pages = std::ssize(main);
    if (whole || (!part.empty() && !to_index(part))) {
      const Shape extents = whole ? stack.extents : Shape{std::ssize(pages_)};
      spec.shape.insert(spec.shape.begin(), extents.begin(), extents.end());
      spec.metadata.dims.insert(0, whole ? stack.dims : std::string{kUnnamedAxis});
    }
    describe_axes(declared_, spec);
    set_spec(calibrated_spec(spec, declared_.calibration, file_, reading), "TIFF");
    file_.admit_parts(static_cast<double>(this->spec().bytes()));
  }

  [[nodiscard]] std::optional<Chunks> chunks() const override {
    const Shape& page = pages_[0].spec().shape;
    const size_t leading = spec().rank() - page.size();
    ChunkGrid grid{spec().shape, Shape(leading, 1)};
    grid.chunk.insert(grid.chunk.end(), part_.begin(), part_.end());
    if (page.size() == 3) grid.chunk.push_back(page[2]);
    if (element_count(grid.counts()) == 1) return std::nullopt;
    return Chunks{
        grid, [this, grid, leading](const Shape& position, const Workspace& host) {
          const Box box = grid.clipped_box(position);
          const Index number =
              ChunkGrid::flat_index({position.begin(), position.begin() + static_cast<Index>(leading)}, grid.shape);
          const Box part{{box.begin[leading], box.begin[leading + 1]}, {box.extent[leading], box.extent[leading + 1]}};
          Array values = calibrated(pages_[number].decode(part, host), declared_.calibration, host);
          values.spec.shape = box.extent;
          return values;
        }};
  }

  Array load(const Workspace& host) override {
    file_.admit(static_cast<double>(spec().bytes()));
    if (pages_.size() > 1) return load_chunks(chunks().value(), spec(), host);
    const Shape& page = pages_[0].spec().shape;
    Array array = calibrated(pages_[0].decode(Box::whole({page[0], page[1]}), host), declared_.calibration, host);
    array.spec = spec();
    return array;
  }

 private:
  // Another file of an OME set.
  struct Sibling {
    explicit Sibling(InputFile opened) : file(std::move(opened)), directories(file) {}
    InputFile file;
    TiffDirectories directories;
  };

  const Sibling& sibling(const std::string& name, const Reading& reading) {
    if (!siblings_.contains(name)) siblings_.try_emplace(name, open_ome_sibling(name, file_, reading));
    return siblings_.at(name);
  }

  void add(const std::string& name, Index number, const Reading& reading) {
    const TiffDirectories& directories = name.empty() ? directories_ : sibling(name, reading).directories;
    if (!contiguous_ && number >= directories.count()) directories.file().reject("lacks a page that its set declares.");
    if (pages_.empty()) first_ = number;
    if (contiguous_ && !pages_.empty()) {
      pages_.push_back(pages_[0].following(number - first_));
    } else {
      const TiffPage page(directories, contiguous_ ? 0 : number, declared_, as_stored_);
      pages_.push_back(contiguous_ ? page.following(number) : page);
    }
    const Spec& first = pages_[0].spec();
    const Shape part = pages_.back().part_extents();
    part_ = pages_.size() == 1 || part == part_ ? part : Shape{first.shape[0], first.shape[1]};
    file_.admit_parts(static_cast<double>(first.bytes()) * static_cast<double>(pages_.size()));
    if (const Spec& last = pages_.back().spec(); last.shape != first.shape || last.dtype != first.dtype) {
      refuse("{0} cannot be read as a stack: page {1} is {2} {3}, but page {4} is {5} {6}. Pick pages, as in {0}:{1}.",
             file_.name(), first_, describe(first.shape), name_of(first.dtype), number, describe(last.shape),
             name_of(last.dtype));
    }
  }

  TiffDirectories directories_;
  bool as_stored_;
  Declarations declared_;
  bool contiguous_ = false;
  std::map<std::string, Sibling> siblings_;
  std::vector<TiffPage> pages_;
  Shape part_;       // the rows and columns of a chunk: whole pages, if those are cut in different ways
  Index first_ = 0;  // the number of the first of them
};

}  // namespace

std::unique_ptr<Source> open_tiff(InputFile file, const Reading& reading) {
  return std::make_unique<TiffSource>(std::move(file), reading);
}

}  // namespace gpukit::io
