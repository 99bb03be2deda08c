#include "lib/api/result.hpp"

#include <nlohmann/json.hpp>

#include "lib/arrays/records.hpp"
#include "lib/engine/transfer.hpp"
#include "lib/front/json_report.hpp"

namespace gpukit::api {

std::optional<Record> ArrayResult::record_of(const Spec& spec) const {
  if (const std::optional<Record>& own = spec.metadata.origin.record; own && !own->description.empty()) return own;
  if (!names_fields_ || spec.metadata.columns.empty() || spec.sparse()) return std::nullopt;
  Record record;
  Json fields;
  for (const std::string& name : spec.metadata.columns) {
    const Field& field = record.fields.emplace_back(Field{name, kind_of(spec.dtype), size_of(spec.dtype), record.size});
    fields.push_back(Json::array({name, fmt::format("<{}{}", field.kind, field.size)}));
    record.size += field.size;
  }
  record.description = json_line(fields);
  return record;
}

void ArrayResult::describe_as(const Spec& spec, gpukit_result_state state) {
  dtype_ = spec.dtype;
  shape_ = spec.shape;
  description_ = {sizeof description_,
                  state,
                  data_type_of(dtype_),
                  static_cast<std::int32_t>(shape_.size()),
                  shape_.data(),
                  spec.nonzeros.value_or(-1),
                  record_.empty() ? nullptr : record_.c_str()};
}

void ArrayResult::forget() {
  kept_.reset();
  target_.reset();
  record_.clear();
  description_.state = GPUKIT_RESULT_NONE;
}

void ArrayResult::expect(const Spec* spec) {
  forget();
  if (spec != nullptr && !spec->sparse() && !record_of(*spec)) describe_as(*spec, GPUKIT_RESULT_PLANNED);
}

void ArrayResult::aim_at(CallersArray array, bool may_fill) {
  const bool due = description_.state == GPUKIT_RESULT_PLANNED || description_.state == GPUKIT_RESULT_READY;
  if (!due || description_.entries >= 0) refuse("{} is not a dense array that is planned or ready.", name_);
  if (!array.holds({dtype_, shape_}))
    refuse("{} is {} {}, but the array for it has another shape or type.", name_, describe(shape_), name_of(dtype_));
  may_fill_ = may_fill && array.is_plain(true);
  target_ = std::move(array);
}

std::optional<Array> ArrayResult::place_for(const Spec& spec, const Workspace& place) {
  if (!target_ || !may_fill_ || target_->card() != place.card || !target_->holds(spec)) return std::nullopt;
  return target_->view(spec);
}

Sink::Opened ArrayResult::open(const Spec& spec, const Workspace& host) {
  std::optional<Array> own = place_for(spec, host);
  return {own ? writer_of(*own) : nullptr};
}

void ArrayResult::finish(const Workspace& place, RunCounters& counters) {
  if (target_) {
    if (kept_) target_->write(*kept_, place, counters);
    kept_.reset();
    target_.reset();
    description_.state = GPUKIT_RESULT_STORED;
    return;
  }
  description_.state = GPUKIT_RESULT_NONE;
  if (!kept_) return;
  if (const std::optional<Record> record = record_of(kept_->spec)) {
    const Workspace host = place.on_host();
    if (kept_->card != nullptr) kept_ = std::make_shared<Array>(download(*kept_, host, counters));
    Shape shape = kept_->shape();
    shape.back() = record->size;
    Array rows = host.allocate({DType::kUint8, shape});
    pack_records(*kept_, *record).copy(rows.data<char>(), static_cast<size_t>(rows.spec.bytes()));
    kept_ = std::make_shared<Array>(std::move(rows));
    record_ = record->description;
  }
  describe_as(kept_->spec, GPUKIT_RESULT_READY);
}

void ArrayResult::store_sparse(const gpukit_sparse& matrix) {
  if (description_.state != GPUKIT_RESULT_READY) refuse("{} is not ready.", name_);
  write_sparse(*kept_, matrix);
  kept_.reset();
  description_.state = GPUKIT_RESULT_STORED;
}

}  // namespace gpukit::api
