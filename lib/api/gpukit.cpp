// The C functions. Each checks its pointers, turns an exception into a status and a message, and leaves the calling
// thread's GPU as it was.
#include "lib/api/gpukit.h"

#include <nlohmann/json.hpp>

#include "lib/api/named_graph.hpp"
#include "lib/core/config.hpp"
#include "lib/core/memory.hpp"
#include "lib/cuda/platform.hpp"
#include "lib/front/json_report.hpp"

struct gpukit_graph : gpukit::api::NamedGraph {};

namespace gpukit::api {
namespace {

struct LastCall {
  std::optional<Error> error;
  RunRecord run;
  std::optional<Error> failure_of_run;
  std::string text;  // that gpukit_notes() or gpukit_report() has returned
};
thread_local LastCall last;

// `array` is one that the call is given, which may be the first to start a GPU. Runs do that on threads of their own.
template <class Call>
gpukit_status guarded(const Call& call, const DLTensor* array = nullptr) {
  last.error.reset();
  try {
    const bool on_card = array != nullptr && card_of(*array, "the array");
    const std::shared_ptr<void> device =
        (on_card || shared_runtime().found_a_card()) && !is_forked_from_gpu() ? cuda::keep_current_device() : nullptr;
    call();
    return GPUKIT_OK;
  } catch (...) {
    static_assert(GPUKIT_ERROR_FILE + static_cast<int>(ErrorKind::kInterrupted) == GPUKIT_ERROR_INTERRUPTED);
    return static_cast<gpukit_status>(GPUKIT_ERROR_FILE + static_cast<int>(last.error.emplace(current_error()).kind()));
  }
}

template <class T>
T* required(T* pointer, std::string_view what) {
  if (pointer == nullptr) refuse("{} is NULL.", what);
  return pointer;
}

template <class T>
std::span<T> items_of(T* first, size_t count, std::string_view what) {
  return {count > 0 ? required(first, what) : first, count};
}

GivenOption option_of(gpukit_option option) {
  return {required(option.name, "an option's name"),
          option.value != nullptr ? std::optional<std::string>(option.value) : std::nullopt};
}

// Null if there is no memory even for that.
template <class Make>
const char* as_last_text(const Make& make) {
  try {
    return (last.text = make()).c_str();
  } catch (...) {
    return nullptr;
  }
}

}  // namespace

extern "C" {

const char* gpukit_version(void) { return kVersion; }

const char* gpukit_operations(void) { return as_last_text(describe_operations); }

const char* gpukit_message(void) {
  return as_last_text([] {
    if (!last.error) return std::string();
    return fmt::format("{}{}{}", last.error->what(), last.error->quotation().empty() ? "" : "\n",
                       last.error->quotation());
  });
}

const char* gpukit_notes(void) {
  return last.run.notes.empty() ? "" : as_last_text([] { return join(last.run.notes, "\n"); });
}

const char* gpukit_report(void) {
  return as_last_text([] {
    Json json = to_json(last.run.report, last.run.paths, last.run.notes);
    if (last.failure_of_run) json["error"] = to_json(*last.failure_of_run);
    return json_line(json);
  });
}

gpukit_status gpukit_add_wheels(const char* folder) {
  return guarded([&] { cuda::add_wheels_folder(required(folder, "folder")); });
}

gpukit_status gpukit_release_memory(void) {
  return guarded([] { shared_runtime().trim(); });
}

int64_t gpukit_host_memory_size(void) { return host_memory_size(); }

gpukit_status gpukit_create(gpukit_graph** graph) {
  return guarded([&] {
    gpukit_graph*& made = *required(graph, "graph");
    made = new gpukit_graph;
  });
}

void gpukit_destroy(gpukit_graph* graph) {
  std::optional<Error> earlier = last.error;
  guarded([&] {
    if (graph != nullptr && graph->is_of_this_process()) delete graph;
  });
  last.error = std::move(earlier);
}

gpukit_status gpukit_set(gpukit_graph* graph, gpukit_option setting) {
  return guarded([&] { required(graph, "graph")->set(option_of(setting)); });
}

gpukit_status gpukit_set_array(gpukit_graph* graph, const char* name, const DLTensor* array, void* stream) {
  return guarded(
      [&] {
        required(graph, "graph")
            ->set_array(required(name, "name"), *required(array, "array"), static_cast<StreamHandle>(stream));
      },
      array);
}

gpukit_status gpukit_set_sparse(gpukit_graph* graph, const char* name, const gpukit_sparse* matrix) {
  return guarded([&] { required(graph, "graph")->set_sparse(required(name, "name"), *required(matrix, "matrix")); });
}

gpukit_status gpukit_set_file(gpukit_graph* graph, const char* name, const char* path) {
  return guarded([&] { required(graph, "graph")->set_file(required(name, "name"), required(path, "path")); });
}

gpukit_status gpukit_add_stage(gpukit_graph* graph, const char* name, const char* operation, const char* const* words,
                               size_t word_count, const gpukit_option* options, size_t option_count) {
  return guarded([&] {
    std::vector<std::string> texts;
    for (const char* word : items_of(words, word_count, "words"))
      texts.emplace_back(required(word, "one of the words"));
    std::vector<GivenOption> given;
    std::ranges::transform(items_of(options, option_count, "options"), std::back_inserter(given), option_of);
    required(graph, "graph")->add_stage(required(name, "name"), required(operation, "operation"), texts, given);
  });
}

gpukit_status gpukit_add_output(gpukit_graph* graph, const char* name, const char* path, const gpukit_result** result) {
  return guarded([&] {
    const gpukit_result& added =
        required(graph, "graph")->add_output(required(name, "name"), path != nullptr ? path : "");
    if (result != nullptr) *result = &added;
  });
}

gpukit_status gpukit_plan(gpukit_graph* graph) {
  const gpukit_status status = guarded([&] { required(graph, "graph")->plan(); });
  if (status == GPUKIT_OK) return status;
  last.run = {};
  last.failure_of_run = last.error;
  return status;
}

gpukit_status gpukit_run(gpukit_graph* graph, int milliseconds) {
  bool ended = true;
  const gpukit_status status = guarded([&] { ended = required(graph, "graph")->run(milliseconds, last.run); });
  if (ended) last.failure_of_run = last.error;
  return ended ? status : GPUKIT_RUNNING;
}

gpukit_status gpukit_cancel(gpukit_graph* graph) {
  return guarded([&] {
    if (required(graph, "graph")->is_of_this_process()) graph->cancel();
  });
}

gpukit_status gpukit_store(gpukit_graph* graph, const gpukit_result* result, const DLTensor* array, void* stream) {
  return guarded(
      [&] {
        required(graph, "graph")
            ->store(*required(result, "result"), *required(array, "array"), static_cast<StreamHandle>(stream));
      },
      array);
}

gpukit_status gpukit_store_sparse(gpukit_graph* graph, const gpukit_result* result, const gpukit_sparse* matrix) {
  return guarded(
      [&] { required(graph, "graph")->store_sparse(*required(result, "result"), *required(matrix, "matrix")); });
}

}  // extern "C"
}  // namespace gpukit::api
