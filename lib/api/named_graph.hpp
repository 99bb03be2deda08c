// A Graph whose values have names, with all that it needs to run again and again. This is the C API in C++.
#pragma once

#include <deque>
#include <future>
#include <map>

#include "lib/api/declarations.hpp"
#include "lib/api/process.hpp"
#include "lib/api/result.hpp"
#include "lib/engine/runner.hpp"

namespace gpukit::api {

// What a run has to tell.
struct RunRecord final : Log {
  Report report;
  std::vector<std::string> paths;  // of the outputs; empty for an array
  std::vector<std::string> notes;

  void note(const std::string& message) override;
  void detail(const std::string& /*message*/) override {}
};

class NamedGraph {
 public:
  NamedGraph();
  NamedGraph(const NamedGraph&) = delete;
  NamedGraph& operator=(const NamedGraph&) = delete;
  ~NamedGraph();

  // named_graph.cpp: what the graph is.
  void set(const GivenOption& setting);
  void set_array(const std::string& name, const DLTensor& tensor, StreamHandle stream);
  void set_sparse(const std::string& name, const gpukit_sparse& matrix);
  void set_file(const std::string& name, const std::string& path);
  void add_stage(const std::string& name, const std::string& operation, std::vector<std::string> words,
                 const std::vector<GivenOption>& options);
  const gpukit_result& add_output(const std::string& name, const std::string& path);

  // running.cpp. run() returns false if its time is up. Once it has ended, in whatever way, `told` has its record.
  void plan();
  bool run(int milliseconds, RunRecord& told);
  void cancel();
  void store(const gpukit_result& result, const DLTensor& tensor, StreamHandle stream);
  void store_sparse(const gpukit_result& result, const gpukit_sparse& matrix);

  // False in a forked child, which must not even destroy it.
  [[nodiscard]] bool is_of_this_process() const { return &runtime_ == &shared_runtime(); }

 private:
  struct Input {
    ValueId value;
    std::string path;                  // if it is a file
    std::shared_ptr<Operand> operand;  // otherwise; null between runs
    Card* card = nullptr;
    std::pair<const std::byte*, const std::byte*> extent;
  };
  struct Wish {
    ValueId value;
    std::string path;
    ArrayResult array;
  };

  void require_idle() const;
  void require_new_name(const std::string& name) const;
  Input& input_named(const std::string& name);
  void give_values(Input& input, Array array);
  ValueId value_or_file(const std::string& word);
  void forget_plan();

  [[nodiscard]] Workers workers() const {
    return {runtime_.threads(), static_cast<int>(options_.settings.threads), job_.cancelled};
  }
  Card* card_for(const DLTensor& tensor, const std::string& name, StreamHandle stream);
  Workspace place_of(Card* card, ObjectPool<Stream>::Lease& stream);
  void make_runner(Card* card);
  [[nodiscard]] bool is_brief(const Plan& plan) const;
  void execute();
  void drop_inputs();
  ArrayResult& array_of(const gpukit_result& result);

  Runtime& runtime_ = shared_runtime();
  Job job_;
  JobOptions options_;
  std::optional<MemoryQuota> quota_;  // made when first needed, and outlives all that is charged to it
  Graph graph_;
  std::vector<Directions> directions_;  // of each stage
  std::map<std::string, ValueId> values_;
  std::deque<Input> inputs_;
  std::deque<Wish> wishes_;
  RunRecord record_;
  std::optional<Runner> runner_;
  Card* runners_card_ = nullptr;  // where the inputs were when that was made

  // From the plan to the end of its run.
  bool planned_ = false;
  bool brief_ = false;
  Operands operands_;
  std::vector<std::unique_ptr<Sink>> files_;
  std::vector<Output> outputs_;
  std::future<void> running_;
};

}  // namespace gpukit::api
