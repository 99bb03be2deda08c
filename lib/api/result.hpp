// A result that a caller has asked for as an array.
#pragma once

#include "lib/api/tensors.hpp"

namespace gpukit::api {

// The engine puts the result into the caller's array if it has one in time, and otherwise leaves it here.
class ArrayResult final : public Sink {
 public:
  // `names_fields` makes a table of records from any matrix whose columns have names.
  ArrayResult(std::string name, bool names_fields) : name_(std::move(name)), names_fields_(names_fields) {}

  [[nodiscard]] const gpukit_result& description() const { return description_; }

  // Before a run. Null stands for a result whose shape is not known.
  void expect(const Spec* spec);
  void forget();  // its values and its target

  // Without `may_fill`, the array is left alone until the run has ended, since that may still be reading it.
  void aim_at(CallersArray array, bool may_fill);
  [[nodiscard]] const std::optional<CallersArray>& target() const { return target_; }

  // After a run: stores the result if it has a target, in `place`, or else describes it as ready.
  void finish(const Workspace& place, RunCounters& counters);

  void store_sparse(const gpukit_sparse& matrix);

  [[nodiscard]] bool is_in_memory() const override { return true; }
  void keep(const SharedArray& array) override { kept_ = array; }
  std::optional<Array> place_for(const Spec& spec, const Workspace& place) override;
  Opened open(const Spec& spec, const Workspace& host) override;
  Written write(const Array& array, const Workspace& /*host*/) override { return {array.spec}; }  // it keeps instead
  void commit() override {}

 private:
  [[nodiscard]] std::optional<Record> record_of(const Spec& spec) const;
  void describe_as(const Spec& spec, gpukit_result_state state);

  std::string name_;
  bool names_fields_;
  gpukit_result description_{.size = sizeof(gpukit_result)};
  DType dtype_ = DType::kFloat32;  // these three are what it describes
  Shape shape_;
  std::string record_;
  std::optional<CallersArray> target_;
  bool may_fill_ = false;
  SharedArray kept_;
};

}  // namespace gpukit::api
