#include "cmd/destinations.hpp"

#include <algorithm>
#include <filesystem>

namespace gpukit {
namespace {

using Destination = Chain::Destination;

// A batch's template may leave the format to each input's name.
bool has_known_format(const Destination& destination) {
  return destination.settings.format || !destination.path.ends_with('}');
}

bool takes_several(const Destination& destination) {
  return has_known_format(destination) && io::holds_several(destination.path, destination.settings);
}

// The last stage's main result and, where the place holds them or they have no other way out, its further ones.
void take_last_results(Destination& destination, const Chain& chain, const StageResults& last) {
  const Stage& stage = chain.graph.stages.back();
  const auto& names = stage.declaration->results;
  const bool all = last.inseparable || (!names.empty() && !destination.path.empty() && takes_several(destination));
  for (size_t i = 0; i < (all ? stage.results.size() : 1); ++i) {
    destination.values.push_back(stage.results[i]);
    destination.names.emplace_back(!names.empty() ? names[i] : all ? "" : last.given_name);
  }
}

Destination read_word(const std::string& word, const Chain& chain, const StageResults& last,
                      const CommonOptions& common) {
  const std::string name = word.substr(0, word.find('='));
  if (chain.names.empty() || name == word || !is_value_name(name)) {
    Destination destination{.path = word, .settings = common.output_settings};
    if (word.empty()) refuse("-o needs a file.");
    if (const Declaration& declaration = *chain.graph.stages.back().declaration; declaration.hints.reports_only)
      refuse("{} makes no array for -o to hold. To save its findings, write: --json > FILE", declaration.name);
    take_last_results(destination, chain, last);
    return destination;
  }
  if (!chain.names.contains(name)) {
    Words known;
    for (const auto& [each, value] : chain.names) known.push_back(each);
    refuse("-o {0} names the result {1}, but the names are {2}. For a file of that name, write ./{0}", word, name,
           join(known, ", "));
  }
  if (name.size() + 1 == word.size()) refuse("-o {} needs a file.", word);
  return {word.substr(name.size() + 1), {chain.names.at(name)}, {name}, common.output_settings};
}

// The part of a path such as out.h5:/a becomes the name of its result, or the group of its results.
void take_part_for_names(Destination& destination) {
  const auto [path, part] = io::split_output(destination.path);
  if (part.empty()) return;
  for (std::string& name : destination.names)
    name = destination.names.size() == 1 ? part : fmt::format("{}/{}", part, name);
  destination.path = path;
  destination.settings.amends = true;
}

// Results for one file share it, if its format holds several.
void add_destination(std::vector<Destination>& all, Destination one, const Job& job) {
  for (Destination& earlier : all) {
    const std::string place = io::place_of_output(one.path);
    const std::string other = io::place_of_output(earlier.path);
    if (place.starts_with(other + "/") || other.starts_with(place + "/"))
      refuse("one of the outputs {} and {} lies within the other, which would replace it.", earlier.path, one.path);
    if (place != other && !is_same_file(other, place, job)) continue;
    if (!takes_several(earlier))
      refuse("{} is given for two outputs, but holds one. Give each its own file, or write both to a .npz file.",
             place);
    take_part_for_names(earlier);
    take_part_for_names(one);
    earlier.settings.amends |= one.settings.amends;
    for (size_t i = 0; i < one.values.size(); ++i) {
      if (std::ranges::count(earlier.values, one.values[i]) > 0 && !one.settings.amends) continue;
      earlier.values.push_back(one.values[i]);
      earlier.names.push_back(one.names[i]);
    }
    return;
  }
  all.push_back(std::move(one));
}

}  // namespace

std::vector<Destination> choose_destinations(const Chain& chain, const std::vector<StageResults>& stages,
                                             const CommonOptions& common, const Job& job) {
  std::vector<Destination> all;
  for (const std::string& word : common.outputs)
    add_destination(all, read_word(word, chain, stages.back(), common), job);
  // Among several files, an option applies to those that have a use for it.
  for (Destination& one : all) {
    if (all.size() > 1 && has_known_format(one)) one.settings = io::settings_that_apply(one.path, one.settings);
  }
  const Stage& last = chain.graph.stages.back();
  const auto takes_last = [&](const Destination& one) {
    return std::ranges::find_first_of(one.values, last.results) != one.values.end();
  };
  if (!last.declaration->hints.reports_only && std::ranges::none_of(all, takes_last))
    take_last_results(all.emplace_back(), chain, stages.back());
  return all;
}

std::string scratch_folder_for(const Chain& chain, const Job& job) {
  if (!job.setting("TMPDIR").empty()) return job.locate(job.setting("TMPDIR"));
  for (const Destination& one : chain.destinations) {
    if (one.path.empty() || one.path.starts_with("/dev/") || job.stream_named(one.path)) continue;
    // A template's folder may not exist yet, or have fields in its name.
    std::filesystem::path folder = std::filesystem::path(one.path.substr(0, one.path.find('{'))).parent_path();
    for (std::error_code missing;
         folder.has_relative_path() && !std::filesystem::is_directory(job.locate(folder), missing);)
      folder = folder.parent_path();
    return job.locate(folder.empty() ? "." : folder);
  }
  return "/var/tmp";
}

}  // namespace gpukit
