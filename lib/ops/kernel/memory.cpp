#include "lib/ops/kernel/memory.hpp"

#include "lib/arrays/records.hpp"

namespace gpukit::kernel {
namespace {

constexpr Index kGuard = Index{64} << 10;
constexpr char kGuardByte = '\xa5';

}  // namespace

Memory::Memory(const std::vector<Argument>& arguments, const std::vector<Parameter>& parameters, const Run& run)
    : run_(run) {
  const Workspace& card = run.workspace;
  const std::string guard(kGuard, kGuardByte);
  places_.reserve(arguments.size());
  for (const Argument& argument : arguments) {
    const Parameter& parameter = parameters[places_.size()];
    Place& place = places_.emplace_back(Place{&argument, argument.bytes});
    const std::optional<Record> record = argument.record();
    if (argument.reads_file() && (record || !is_pointer(parameter))) {
      Array table = card.on_host().allocate(argument.spec);
      card.get(table.data(), run.input(argument.input).data(), table.spec.bytes());
      place.bytes = record ? pack_records(table, *record)
                           : std::string(table.data<char>(), static_cast<size_t>(table.spec.bytes()));
    }
    pointers_.push_back(is_pointer(parameter) ? static_cast<void*>(&place.address) : place.bytes.data());
    if (!is_pointer(parameter)) continue;
    if (parameter.type.ends_with("const*") && !record) {
      place.address = run.input(argument.input).buffer.get();
      continue;
    }
    place.guarded = card.allocate_bytes(argument.size() + 2 * kGuard);
    place.address = place.guarded.get() + kGuard;
    for (std::byte* const zone : {place.guarded.get(), place.address + argument.size()})
      card.put(zone, guard.data(), kGuard);
  }
}

void Memory::refresh() const {
  const Workspace& card = run_.workspace;
  for (const Place& place : places_) {
    const Argument& argument = *place.argument;
    if (!place.guarded) continue;
    if (!argument.reads_file()) {
      card.zero(place.address, argument.size());
    } else if (argument.record()) {
      card.put(place.address, place.bytes.data(), argument.size());
    } else {
      card.stream->copy(place.address, run_.input(argument.input).data(), argument.size());
    }
  }
}

void Memory::require_guards_intact(const std::string& name) const {
  for (const Place& place : places_) {
    for (const bool after : {true, false}) {
      if (!place.guarded) continue;
      const std::byte* const zone = after ? place.address + place.argument->size() : place.guarded.get();
      if (std::ranges::count(run_.workspace.fetch(reinterpret_cast<const char*>(zone), kGuard), kGuardByte) == kGuard)
        continue;
      fail(ErrorKind::kDevice,
           "{} wrote {} of {}. A grid can have more threads than there are elements, so test the index.", name,
           after ? "past the end" : "before the start", place.argument->word);
    }
  }
}

Array Memory::fetch(const Place& place) const {
  const Argument& argument = *place.argument;
  Array array = run_.workspace.on_host().allocate(argument.spec);
  const std::optional<Record> record = argument.record();
  if (!record) {
    run_.workspace.get(array.data(), place.address, argument.size());
    return array;
  }
  const std::vector<std::byte> elements = run_.workspace.fetch(place.address, argument.size());
  if (const Field* const lost =
          unpack_records(elements.data(), record->size, record->fields, 0, argument.size() / record->size, array))
    fail(ErrorKind::kAnswer,
         "the field {} of {} now has integers past 2^53, which cannot be kept beside floating fields.",
         excerpt(lost->name), argument.word);
  return array;
}

std::vector<Array> Memory::results() const {
  std::vector<Array> arrays;
  for (const Place& place : places_) {
    if (place.argument->is_result()) arrays.push_back(fetch(place));
  }
  return arrays;
}

void Memory::deliver() const {
  size_t results = 0;
  for (const Place& place : places_) {
    if (!place.argument->is_result()) continue;
    std::byte* const to = (results == 0 ? run_.output : run_.further[results - 1]).data();
    ++results;
    if (place.argument->record()) {
      run_.workspace.put(to, fetch(place).data(), place.argument->spec.bytes());
    } else {
      run_.workspace.stream->copy(to, place.address, place.argument->size());
    }
  }
  run_.workspace.wait();
}

}  // namespace gpukit::kernel
