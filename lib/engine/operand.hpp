#pragma once

#include <mutex>

#include "lib/core/endpoints.hpp"
#include "lib/engine/report.hpp"

namespace gpukit {

using SharedArray = std::shared_ptr<const Array>;

// A stage's input: a file or an earlier result, with the copies of it that have been made. It moves only when asked for
// in a place where it is not. Safe for any number of threads, so the lanes of a batch share those that do not change.
class Operand {
 public:
  Operand(std::string name, std::unique_ptr<Source> source)
      : name_(std::move(name)), spec_(source->spec()), source_(std::move(source)) {}
  Operand(std::string name, SharedArray array)
      : name_(std::move(name)), spec_(array->spec), copies_{std::move(array)} {}

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Spec& spec() const { return spec_; }

  // A card that holds a copy, or null.
  Card* card();

  [[nodiscard]] double saved_by_card() const { return source_ ? source_->saved_by_card() : 0; }

  // In the workspace's place, sparse or dense as asked, in its own element type. `card_decodes` lets it try that.
  SharedArray fetch(bool sparse, const Workspace& workspace, Tally& tally,
                    const std::optional<Crowd>& card_decodes = {});

  // What can be done on the host while a card starts: decoding, or prefetching for as long as `wanted` says so.
  void get_ready(const Workspace& host, const std::function<bool()>& wanted, Tally& tally);

  // Its dense bytes, for reading in pieces. Frees the copies on cards, to make room for those pieces.
  ByteReader reader(const Workspace& host, Tally& tally);

 private:
  [[nodiscard]] SharedArray find(const Card* card, bool sparse) const;
  SharedArray on_host(bool sparse, const Workspace& host, Tally& tally);
  SharedArray keep(Array array);

  std::string name_;
  Spec spec_;
  std::unique_ptr<Source> source_;
  std::mutex mutex_;
  std::vector<SharedArray> copies_;
};

}  // namespace gpukit
