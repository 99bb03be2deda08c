#include "lib/front/json_report.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace gpukit {
namespace {

double milliseconds(double seconds) { return std::round(seconds * 1e7) / 1e4; }

Json verify_json(const CheckTotal& checks) {
  const Check check = checks.worst().value();
  const Index elements = checks.elements();
  return {{"passed", check.passed()},
          {"error", check.error},
          {"tolerance", check.tolerance},
          {"checked", check.checked.value_or(elements)},
          {"total", elements}};
}

Json rows_json(const Rows& rows) {
  Json list = Json::array();
  for (size_t i = 0; i < rows.values.size(); ++i) {
    if (i % rows.columns.size() == 0) list.push_back(Json::object());
    const double value = rows.values[i];
    list.back()[rows.columns[i % rows.columns.size()]] =
        value == std::rint(value) ? Json(static_cast<Index>(value)) : Json(value);
  }
  return list;
}

void describe_choice(Json& json, const StageReport& stage) {
  json["backend"] = name_of(stage.variant->backend);
  json["variant"] = stage.variant->name;
  json["reason"] = stage.reason;
  json["pieces"] = stage.pieces;
}

}  // namespace

std::array<std::pair<const char*, double>, 7> phases_of(const Report& report) {
  const RunCounters& t = report.counters;
  return {{{"startup", t.startup},
           {"read", t.read},
           {"upload", t.upload},
           {"compute", t.compute},
           {"download", t.download},
           {"write", t.write},
           {"total", report.total}}};
}

Json start_report(std::string_view command) { return {{"schema", 1}, {"command", command}}; }

const StageReport& main_stage(const Report& report) {
  const auto computing = std::find_if(report.stages.rbegin(), report.stages.rend(),
                                      [](const StageReport& s) { return !s.declaration->plain; });
  return computing != report.stages.rend() ? *computing : report.stages.back();
}

Json timing_json(const Report& report) {
  Json json;
  for (const auto& [name, seconds] : phases_of(report)) json[name] = milliseconds(seconds);
  return json;
}

Json to_json(const Facts& facts) {
  Json json = Json::object();
  for (const auto& [name, fact] : facts) {
    Json& place = json[name];
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_same_v<T, Rows>) {
            place = rows_json(value);
          } else if constexpr (std::is_same_v<T, Records>) {
            place = Json::array();
            for (const Facts& each : value.list) place.push_back(to_json(each));
          } else if constexpr (std::is_same_v<T, FactList>) {
            place = Json::array();
            for (const Fact& item : value.items) place.push_back(to_json(Facts{{"", item}})[""]);
          } else if constexpr (std::is_same_v<T, FactMap>) {
            place = to_json(value.entries);
          } else if constexpr (!std::is_same_v<T, std::monostate>) {
            place = value;
          }
        },
        fact);
  }
  return json;
}

Json to_json(const Error& error) {
  constexpr std::array kKinds{"file", "memory", "device", "usage", "answer", "no_gpu", "interrupted"};  // by ErrorKind
  return {
      {"kind", kKinds.at(static_cast<size_t>(error.kind()))},
      {"message", error.quotation().empty() ? error.what() : fmt::format("{}\n{}", error.what(), error.quotation())}};
}

Json to_json(const Report& report, const std::vector<std::string>& paths, const std::vector<std::string>& notes) {
  if (report.stages.empty()) return {{"schema", 1}};
  const StageReport& main = main_stage(report);
  Json json = start_report(main.declaration->name);
  describe_choice(json, main);
  json["device"] = report.device.empty() ? Json() : Json(report.device);
  json["device_index"] = report.device.empty() ? Json() : Json(report.device_index);
  json["outputs"] = Json::array();
  for (const auto& [output, spec, clipped] : report.outputs) {
    json["outputs"].push_back({{"path", paths[output].empty() ? Json() : Json(paths[output])},
                               {"shape", spec.shape},
                               {"dtype", name_of(spec.dtype)},
                               {"clipped", clipped}});
  }
  json["timing_ms"] = timing_json(report);
  json["transfers"] = {{"uploads", report.counters.uploads}, {"downloads", report.counters.downloads}};
  json["codecs"] = {{"decoded_on_gpu", report.counters.decoded}, {"encoded_on_gpu", report.counters.encoded}};
  json["result"] = Json::object();
  for (const StageReport& stage : report.stages) json["result"].update(to_json(stage.result));
  for (const StageReport& stage : report.stages) {  // a failed check ends its chain, so the last one speaks for all
    if (stage.checks.worst()) json["verify"] = verify_json(stage.checks);
  }
  if (!notes.empty()) json["notes"] = notes;
  if (report.stages.size() == 1) return json;
  for (const StageReport& stage : report.stages) {
    Json entry{{"command", stage.declaration->name}};
    describe_choice(entry, stage);
    entry["timing_ms"] = {{"compute", milliseconds(stage.compute)}};
    entry["result"] = to_json(stage.result);
    if (stage.checks.worst()) entry["verify"] = verify_json(stage.checks);
    json["stages"].push_back(entry);
  }
  return json;
}

std::string json_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"; }

}  // namespace gpukit
