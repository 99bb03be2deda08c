#include "cmd/batch/naming.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>
#include <unordered_map>

#include "cmd/batch/provenance.hpp"
#include "cmd/batch/table.hpp"
#include "lib/io/format_choice.hpp"

namespace gpukit::batch {
namespace {

namespace fs = std::filesystem;

// It never leads out of the output folder.
std::string folder_below_root(const Listed& input) {
  fs::path folder;
  for (const fs::path& part : fs::path(input.path.substr(input.root)).parent_path().relative_path()) {
    if (part != ".." && part != ".") folder /= part;
  }
  return folder.empty() ? "." : folder;
}

std::string field_of(std::string_view field, const Listed& input, Index index) {
  const fs::path name = fs::path(input.path).filename();
  if (field == "input") return input.path;
  if (field == "name") return name;
  if (field == "stem") return name.extension() == ".gz" ? name.stem().stem() : name.stem();
  if (field == "dir") return folder_below_root(input);
  if (field == "index") return std::to_string(index);
  refuse("a file name has {{{}}}, but a template can use only {{input}}, {{stem}}, {{name}}, {{dir}} and {{index}}.",
         field);
}

// One spelling for each place, whatever links and dots lead to its folder.
class Places {
 public:
  explicit Places(const Job& job) : job_(job) {}

  const std::string& folder(const fs::path& path) {
    const auto [known, fresh] = folders_.try_emplace(path);
    std::error_code unreadable;
    if (fresh)
      known->second = fs::weakly_canonical(fs::absolute(job_.locate(path.empty() ? "." : path)), unreadable) / "";
    if (unreadable) known->second = path / "";
    return known->second;
  }

  std::string file(const std::string& name) {
    const fs::path path = job_.follow(io::place_of_output(name));
    return folder(path.parent_path()) + path.filename().native();
  }

 private:
  const Job& job_;
  std::unordered_map<std::string, std::string> folders_;
};

// Outputs that appear among the inputs would shift the numbers from one run to the next.
void require_stable_indices(const std::vector<Listed>& inputs, const NameTemplate& names, bool recursive,
                            Places& places) {
  for (const Listed& input : inputs) {
    if (!input.found) continue;
    const std::string output = places.folder(fs::path(names.expand(input, 0)).parent_path());
    const std::string& root = places.folder(input.path.substr(0, input.root));
    if (output == root || (recursive && output.starts_with(root)))
      refuse("with {{index}}, --shard and --skip-existing need the outputs outside the input folder {}.", root);
  }
}

// Whether the file is empty, or starts as a batch's table, log or trace does.
bool is_own_account(const std::string& path, const Job& job) {
  std::string start(16, '\0');
  start.resize(static_cast<size_t>(std::ifstream(job.locate(path)).read(start.data(), std::ssize(start)).gcount()));
  return start.empty() || start.starts_with(Table::kStart) || start.starts_with(R"({"schema")") ||
         start.starts_with(R"({"displayTime)");
}

bool exists(const std::string& path, const Job& job) { return access(job.locate(path).c_str(), F_OK) == 0; }

// A number alone does not say whose output a file is, since the inputs may have changed.
void require_same_numbering(const std::vector<Listed>& inputs, const NameTemplate& names, const Job& job) {
  if (names.expand({"a"}, 0) != names.expand({"b"}, 0)) return;
  for (Index i = 0; i < std::ssize(inputs); ++i) {
    if (const std::string output = names.expand(inputs[i], i);
        exists(output, job) && !was_made_from(output, inputs[i], job)) {
      refuse(
          "{} exists, but nothing shows that it was made from {}, which has that index now. Put {{stem}} in -o, or "
          "start again without --skip-existing.",
          output, inputs[i].path);
    }
  }
}

// One output of one input.
struct Claim {
  std::string place;
  Index writer;
  const NameTemplate* names;
};

}  // namespace

NameTemplate::NameTemplate(std::string text) : text_(std::move(text)) {
  if (expand({"name"}, 0) == "-") refuse("a batch writes files, so -o cannot be standard output.");
}

bool is_template(std::string_view word) {
  return std::ranges::any_of(std::array{"{input}", "{name}", "{stem}", "{dir}"},
                             [&](const char* field) { return word.find(field) != std::string_view::npos; });
}

std::string NameTemplate::expand(const Listed& input, Index index) const {
  std::string result;
  for (std::string_view rest = text_; !rest.empty();) {
    size_t used = rest.starts_with("{{") || rest.starts_with("}}") ? 2 : 1;
    if (rest[0] == '{' && used == 1) {
      used = rest.find('}') + 1;
      if (used == 0) refuse("a file name has a brace that is not closed. Write {{{{ for a brace itself.");
      const std::string value = field_of(rest.substr(1, used - 2), input, index);
      if (value == "." && rest.substr(used).starts_with('/')) {
        ++used;
        if (!result.empty() && !result.ends_with('/')) result += '/';
      } else {
        result += value;
      }
    } else {
      result += rest[0];
    }
    rest.remove_prefix(used);
  }
  return result == "-" && text_ != "-" ? "./-" : result;
}

void settle_accounts(std::vector<Listed>& inputs, const OtherFiles& others, const Job& job) {
  if (others.written.empty()) return;
  Places places(job);
  std::set<std::string> written;
  for (const std::string& path : others.written) written.insert(places.file(path));
  const auto is_account = [&](const std::string& path, bool named) {
    const bool account = written.contains(places.file(path));
    if (account && (named || !is_own_account(path, job)))
      refuse("{} is an input, so --log, --table and --gather cannot write to it. Choose another name.", path);
    return account;
  };
  for (const std::string& path : others.read) is_account(path, true);
  std::erase_if(inputs, [&](const Listed& input) { return is_account(input.path, !input.found); });
}

Index settle_outputs(std::vector<Listed>& inputs, const std::vector<NameTemplate>& templates, const OtherFiles& others,
                     const Resumption& resumption, const Job& job) {
  const bool resumed = resumption.skip_existing || resumption.shard.count > 1;
  Places places(job);
  std::vector<Claim> claims;
  for (const NameTemplate& names : templates) {
    if (resumed && names.uses_index()) require_stable_indices(inputs, names, resumption.recursive, places);
    if (resumption.skip_existing && names.uses_index()) require_same_numbering(inputs, names, job);
    for (Index i = 0; i < std::ssize(inputs); ++i)
      claims.push_back({places.file(names.expand(inputs[i], i)), i, &names});
  }
  std::ranges::stable_sort(claims, {}, &Claim::place);
  const auto claims_on = [&](const std::string& path) {
    return std::ranges::equal_range(claims, places.file(path), {}, &Claim::place);
  };
  const auto name_of = [&](const Claim& claim) { return claim.names->expand(inputs[claim.writer], claim.writer); };
  for (const std::string& path : others.written) {
    if (!claims_on(path).empty())
      refuse("{} is an output, so --log, --table and --gather cannot write to it. Choose another name.", path);
  }
  for (const std::string& path : others.read) {
    if (const auto writers = claims_on(path); !writers.empty() && exists(path, job)) {
      refuse("the output of {} would replace {}, which the whole batch reads. Write to another folder.",
             inputs[writers.front().writer].path, path);
    }
  }

  const auto refuse_replacing = [&](const Claim& claim) {
    refuse(
        "the output of {} would replace {}, which is an input too. Write to another folder; to go on with an earlier "
        "run, add --skip-existing.",
        inputs[claim.writer].path, name_of(claim));
  };
  std::vector<bool> dropped(inputs.size());
  std::vector<const Claim*> replaces(inputs.size());
  for (Index i = 0; i < std::ssize(inputs); ++i) {
    for (const Claim& claim : claims_on(inputs[i].path)) {
      const Index writer = claim.writer;
      if (places.file(inputs[writer].path) == claim.place) {  // an input may be its own output
        if (resumption.skip_existing)
          refuse("{} is its own output, so --skip-existing would never process it. Write to another folder.",
                 inputs[writer].path);
        continue;
      }
      if (!resumed || !inputs[i].found) refuse_replacing(claim);
      if (!was_made_from(inputs[i].path, inputs[writer], job)) {
        refuse(
            "the output of {} would replace {}, and nothing shows that this is its earlier output. Write to another "
            "folder.",
            inputs[writer].path, inputs[i].path);
      }
      dropped[i] = true;
      replaces[writer] = &claim;
    }
  }
  // No other shard writes this one's outputs, so one that is there already was there before the run.
  for (Index i = 0, kept = 0; i < std::ssize(inputs) && !resumption.skip_existing; ++i) {
    if (dropped[i]) continue;
    if (replaces[i] != nullptr && kept % resumption.shard.count == resumption.shard.index)
      refuse_replacing(*replaces[i]);
    ++kept;
  }

  std::erase_if(claims, [&](const Claim& claim) { return dropped[claim.writer]; });
  if (const auto clash = std::ranges::adjacent_find(claims, {}, &Claim::place); clash != claims.end()) {
    const Listed& first = inputs[clash->writer];
    if (const auto [file, part] = io::split_output(name_of(*clash));
        !part.empty() && io::place_of_output(name_of(*clash)) == file)
      refuse("a batch cannot add to one file, {}, from many inputs at once. Write to a .zarr store, or use --gather.",
             file);
    const Listed& second = inputs[(clash + 1)->writer];
    const auto tells_apart = [&](const char* field) {
      return NameTemplate(field).expand(first, 0) != NameTemplate(field).expand(second, 0);
    };
    refuse("{} and {} would both be written to {}. Put {} in -o.", first.path, second.path, name_of(*clash),
           tells_apart("{name}")         ? "{name}"
           : tells_apart("{dir}/{name}") ? "{dir}"
                                         : "{index}");
  }
  return static_cast<Index>(
      std::erase_if(inputs, [&](const Listed& input) { return dropped[&input - inputs.data()]; }));
}

}  // namespace gpukit::batch
