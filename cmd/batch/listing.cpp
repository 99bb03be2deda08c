#include "cmd/batch/listing.hpp"

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>

#include "lib/io/files/descriptor.hpp"
#include "lib/io/radio/sigmf.hpp"
#include "lib/io/sources.hpp"
#include "lib/io/text/lines.hpp"

namespace gpukit::batch {
namespace {

namespace fs = std::filesystem;

// In either case, and with a shell's {a,b}.
bool matches(const std::string& name, const std::string& pattern) {
  const size_t close = pattern.find('}');
  const size_t open = close == std::string::npos ? close : pattern.rfind('{', close);
  if (open == std::string::npos || pattern.find(',', open) > close)
    return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  return std::ranges::any_of(split(std::string_view(pattern).substr(open + 1, close - open - 1), ","),
                             [&](std::string_view choice) {
                               return matches(name, std::string(pattern).replace(open, close + 1 - open, choice));
                             });
}

class Lister {
 public:
  Lister(const ListingOptions& options, const Job& job) : options_(options), job_(job) {}

  // What does not exist is listed all the same, so that it fails alone and by name.
  void add(const std::string& path, bool may_be_pattern) {
    std::error_code missing;
    const fs::file_status status = fs::status(job_.locate(path), missing);
    const Index before = std::ssize(inputs_);
    if (fs::is_directory(status) && io::is_store(path, job_)) {
      inputs_.push_back({path.substr(0, path.find_last_not_of('/') + 1)});
    } else if (fs::is_directory(status)) {
      const std::string folder = path.ends_with('/') ? path : path + "/";
      add_folder(folder, folder.size());
    } else if (missing && may_be_pattern && path.find_first_of("*?[") != std::string::npos) {
      add_matches(path);
    } else {
      inputs_.push_back({path == "-" ? "./-" : path});
    }
    std::ranges::sort(inputs_.begin() + before, inputs_.end(), {}, &Listed::path);
  }

  [[nodiscard]] Index subfolders_left_out() const { return subfolders_left_out_; }
  std::vector<Listed> take() { return std::move(inputs_); }

 private:
  [[nodiscard]] bool is_included(const std::string& name) const {
    return options_.includes.empty() ||
           std::ranges::any_of(options_.includes, [&](const std::string& pattern) { return matches(name, pattern); });
  }

  // Hidden names are passed over, as a shell's * does, and links to folders are not followed. A store counts as a file,
  // and so does the pair of a SigMF recording.
  void add_folder(const std::string& folder, size_t root) {
    std::error_code failure;
    for (const fs::directory_entry& entry : fs::directory_iterator(job_.locate(folder), failure)) {
      const std::string name = entry.path().filename();
      std::error_code dangling;
      if (name.starts_with('.')) continue;
      const std::string description = name.ends_with(".sigmf-data") ? io::sigmf_partner(name) : "";
      if (!description.empty() && is_included(description) && fs::exists(job_.locate(folder + description), dangling))
        continue;
      const bool store = entry.is_directory(dangling) && io::is_store(folder + name, job_);
      if (entry.is_directory(dangling) && !store) {
        if (options_.recursive && !entry.is_symlink()) add_folder(folder + name + "/", root);
        subfolders_left_out_ += options_.recursive ? 0 : 1;
      } else if ((store || dangling || entry.is_regular_file()) && is_included(name)) {
        inputs_.push_back({folder + name, root, true});
      }
    }
    if (failure) fail(ErrorKind::kFile, "cannot read the folder {}: {}.", folder, failure.message());
  }

  void add_matches(const std::string& pattern) {
    const std::string located = job_.locate(pattern);
    const size_t added = located.ends_with(pattern) ? located.size() - pattern.size() : 0;
    std::string escaped;
    for (const char c : located.substr(0, added)) escaped.append(c == '/' ? "" : "\\").push_back(c);
    glob_t matches{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&matches, globfree);
    if (glob((escaped + located.substr(added)).c_str(), GLOB_MARK | GLOB_NOSORT, nullptr, &matches) != 0) {
      fail(ErrorKind::kFile, "no file matches {}.", pattern);
    }
    const size_t root = pattern.rfind('/', pattern.find_first_of("*?[")) + 1;
    for (const char* match : std::span(matches.gl_pathv, matches.gl_pathc)) {
      const std::string path = match + added;
      if (path.ends_with('/') && io::is_store(path, job_)) {
        inputs_.push_back({path.substr(0, path.size() - 1), root, true});
      } else if (path.ends_with('/')) {
        add_folder(path, root);
      } else {
        inputs_.push_back({path == "-" ? "./-" : path, root, true});
      }
    }
  }

  const ListingOptions& options_;
  const Job& job_;
  std::vector<Listed> inputs_;
  Index subfolders_left_out_ = 0;
};

void add_list(Lister& lister, const ListingOptions& options, const Job& job) {
  const io::Descriptor file = options.list == "-" ? io::Descriptor() : io::open_for_reading(options.list, job);
  std::string text;
  io::read_more(file ? file.get() : job.input, text, SIZE_MAX, options.list, job);
  if (options.nul_separated) {
    for (size_t at = 0; at < text.size(); at += std::string_view(&text[at]).size() + 1) {
      if (text[at] != '\0') lister.add(&text[at], false);
    }
    return;
  }
  if (text.find('\0') != std::string::npos)
    refuse("the list {} holds NUL bytes. Add --null if they separate the names; if it is UTF-16, save it as UTF-8.",
           options.list);
  io::Lines lines(text);
  for (std::string_view line; lines.next(line);) {
    if (!trim(line).empty()) lister.add(std::string(line), false);
  }
}

}  // namespace

std::vector<Listed> list_inputs(const ListingOptions& options, const Job& job, Index* subfolders_left_out) {
  Lister lister(options, job);
  for (const std::string& argument : options.arguments) lister.add(argument, true);
  if (!options.list.empty()) add_list(lister, options, job);
  if (subfolders_left_out != nullptr) *subfolders_left_out = lister.subfolders_left_out();
  std::vector<Listed> inputs = lister.take();
  if (inputs.empty() && !options.includes.empty())
    fail(ErrorKind::kFile, "no file matches --include {}.", join(options.includes, " or "));
  return inputs;
}

}  // namespace gpukit::batch
