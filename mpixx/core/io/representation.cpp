// Registers data representations, and translates datatypes into those that are not native.
#include "mpixx/core/io/representation.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/datatype/copy/bounce.hpp"
#include "mpixx/core/datatype/copy/external32.hpp"
#include "mpixx/core/datatype/copy/packing.hpp"
#include "mpixx/core/datatype/derived_type.hpp"
#include "mpixx/core/datatype/signature.hpp"

namespace mpixx::detail {
namespace {

using counts = datatype::counts;

void write_external32(const buffer& data, const stream_prefix& part, std::byte* in_file) {
  pack_external32(data, {in_file, static_cast<std::size_t>(part.file_bytes)}, 0);
}

/// The file may end inside an element of the buffer's type.
void read_external32(const buffer& data, const stream_prefix& part, const std::byte* in_file) {
  fill_from_external32(in_file, data, part.memory_bytes);
}

/// A user's conversion function cannot reach device memory.
void convert_on_host(representation::conversion& conversion, bool writes_data) {
  if (!conversion) return;
  conversion = [=, inner = conversion](const buffer& data, const stream_prefix& part,
                                       std::byte* in_file) {
    const host_copy on_host{data};
    inner(on_host.data, part, in_file);
    if (writes_data) on_host.write_back();
  };
}

struct registry {
  [[nodiscard]] const representation* find(std::string_view name) const {
    const auto found = std::ranges::find(all, name, &representation::name);
    return found != all.end() ? &*found : nullptr;
  }

  std::mutex mutex;
  std::deque<representation> all{
      {.name = "native"},
      {.name = "internal"},
      {.name = "external32",
       .size_of = [](predefined basic) { return external_size_of(state_of(basic)); },
       .read = read_external32,
       .write = write_external32}};
};

registry& known() {
  static auto* const never_destroyed = new registry;
  return *never_destroyed;
}

datatype darray_of(counts numbers, const datatype& old) {
  const std::size_t dimensions = numbers[2];
  const auto list = [&](int which) { return numbers.subspan(3 + which * dimensions, dimensions); };
  const auto integers = [&](int which) {
    return std::vector<int>(list(which).begin(), list(which).end());
  };
  std::vector<distribution> kinds;
  for (const std::int64_t each : list(1)) kinds.push_back(static_cast<distribution>(each));
  return datatype::darray(numbers[0], numbers[1], list(0), kinds, integers(2), integers(3),
                          static_cast<array_order>(numbers.back()), old);
}

/// Calls a type's constructor again with other types. So, as the standard asks, displacements
/// that count elements scale, and those that count bytes do not.
datatype rebuilt(const derived_type& type, std::span<const datatype> olds) {
  const counts numbers = type.arguments.numbers;
  const block_list& blocks = type.blocks;
  const auto list = [&](int which) { return numbers.subspan(1 + which * numbers[0], numbers[0]); };
  switch (type.arguments.combiner) {
    case combiner::contiguous:
      return datatype::contiguous(numbers[0], olds[0]);
    case combiner::vector:
      return datatype::vector(numbers[0], numbers[1], numbers[2], olds[0]);
    case combiner::hvector:
      return datatype::hvector(numbers[0], numbers[1], numbers[2], olds[0]);
    case combiner::indexed:
      return datatype::indexed(blocks.lengths, blocks.displacements, olds[0]);
    case combiner::hindexed:
      return datatype::hindexed(blocks.lengths, blocks.displacements, olds[0]);
    case combiner::indexed_block:
      return datatype::indexed_block(numbers[1], blocks.displacements, olds[0]);
    case combiner::hindexed_block:
      return datatype::hindexed_block(numbers[1], blocks.displacements, olds[0]);
    case combiner::struct_:
      return datatype::structure(blocks.lengths, blocks.displacements, olds);
    case combiner::subarray:
      return datatype::subarray(list(0), list(1), list(2), static_cast<array_order>(numbers.back()),
                                olds[0]);
    case combiner::darray:
      return darray_of(numbers, olds[0]);
    case combiner::resized:
      return datatype::resized(olds[0], numbers[0], numbers[1]);
    default:
      return olds[0];
  }
}

stream_prefix one_element(const representation& form, const type_state& type, std::int64_t limit) {
  stream_prefix found;
  bool ended = false;
  visit_signature(type, 1, [&](predefined basic, std::int64_t count) {
    if (ended) return;
    const std::int64_t size = form.size_of(basic);
    const std::int64_t taken = std::min(count, (limit - found.file_bytes) / size);
    found.elements += taken;
    found.memory_bytes += taken * state_of(basic).size;
    found.file_bytes += taken * size;
    ended = taken != count;
  });
  return found;
}

/// Translates a type, each part once. The stack is on the heap, so parts may nest to any depth.
datatype translated(const representation& form, const datatype& whole) {
  struct open_type {
    datatype type;
    std::vector<datatype> olds = {};  ///< The translations of the type's first parts.
  };
  std::unordered_map<const type_state*, datatype> done;
  for (std::vector<open_type> open{{whole}}; !open.empty();) {
    auto& [type, olds] = open.back();
    const type_state& state = type.state();
    if (state.named || type.is_predefined()) {
      // MPI_LB and MPI_UB have no data, and stay markers.
      const std::int64_t bytes = one_element(form, state, INT64_MAX).file_bytes;
      done[&state] = state.size == 0 ? type : datatype::contiguous(bytes, {});
      open.pop_back();
    } else if (const auto& parts = as_derived(state).arguments.types; olds.size() == parts.size()) {
      done[&state] = rebuilt(as_derived(state), olds);
      open.pop_back();
    } else if (const auto part = done.find(&parts[olds.size()].state()); part != done.end()) {
      olds.push_back(part->second);
    } else {
      open.push_back({parts[olds.size()]});
    }
  }
  return done[&whole.state()];
}

}  // namespace

datatype representation::in_file(const datatype& type) const {
  return is_native() ? type : translated(*this, type).commit();
}

stream_prefix representation::prefix_within(const buffer& data, std::int64_t file_bytes) const {
  if (data.size == 0) return {};
  const stream_prefix one = one_element(*this, *data.type, INT64_MAX);
  const std::int64_t whole = std::min(data.count(), file_bytes / one.file_bytes);
  const stream_prefix rest = whole == data.count()
                                 ? stream_prefix{}
                                 : one_element(*this, *data.type, file_bytes % one.file_bytes);
  return {.elements = whole * one.elements + rest.elements,
          .memory_bytes = whole * one.memory_bytes + rest.memory_bytes,
          .file_bytes = whole * one.file_bytes + rest.file_bytes};
}

const representation& find_representation(std::string_view name) {
  const std::scoped_lock held{known().mutex};
  if (const representation* found = known().find(name)) return *found;
  for (const auto& [capitals, meant] :
       {std::pair{"NATIVE", "native"}, {"INTERNAL", "internal"}, {"EXTERNAL32", "external32"}}) {
    if (name != capitals) continue;
    tolerate("the data representation is spelt \"{}\"", meant);
    return *known().find(meant);
  }
  fail(errc::unsupported_datarep,
       "there is no data representation \"{}\"\n"
       "  use \"native\", \"internal\", \"external32\" or one from MPI_Register_datarep",
       name);
}

void register_representation(representation added) {
  const std::scoped_lock held{known().mutex};
  if (known().find(added.name) != nullptr) {
    fail(errc::dup_datarep, "there is a data representation \"{}\" already", added.name);
  }
  added.calls_program = true;
  convert_on_host(added.read, true);
  convert_on_host(added.write, false);
  known().all.push_back(std::move(added));
}

}  // namespace mpixx::detail
