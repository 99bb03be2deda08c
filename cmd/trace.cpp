#include "cmd/trace.hpp"

#include <nlohmann/json.hpp>

#include "cmd/reports.hpp"
#include "lib/io/files/output_file.hpp"

namespace gpukit {
namespace {

// "Complete" events of the Trace Event Format, in microseconds.
void write_trace(const Timeline& timeline, io::OutputFile& file) {
  std::string text = R"({"displayTimeUnit": "ms", "traceEvents": [
{"name": "process_name", "ph": "M", "pid": 1, "args": {"name": "gpukit"}}
)";
  for (const auto& [name, thread, begin, end] : timeline.events()) {
    const auto start = std::llround(1e6 * begin);
    text += "," + json_line({{"name", name},
                             {"ph", "X"},
                             {"pid", 1},
                             {"tid", thread},
                             {"ts", start},
                             {"dur", std::llround(1e6 * end) - start}});
  }
  file.append(text + "]}\n");
  file.commit();
}

}  // namespace

void traced(Session& session, const std::string& path, const std::function<void(Timeline*)>& work) {
  if (path.empty()) return work(nullptr);
  io::OutputFile file(path, session.job);
  Timeline timeline;
  try {
    work(&timeline);
  } catch (...) {
    write_trace(timeline, file);
    throw;
  }
  if (timeline.events().size() == Timeline::kMostEvents)
    session.console.note(fmt::format("{} holds only the first {} events.", path, Timeline::kMostEvents));
  write_trace(timeline, file);
}

}  // namespace gpukit
