// Makes the datatypes of C++ classes.
#include "mpixx/type/transmittable.hpp"

#include <mutex>
#include <vector>

#include "mpixx/core/datatype/derived_type.hpp"

namespace mpixx::detail {

namespace {

const type_state& committed_for_good(datatype type, layout_view layout) {
  // A pair may have turned out to be a predefined type.
  if (!type.committed()) adopt_layout(const_cast<type_state&>(type.state()), layout);
  static std::mutex guard;
  static auto* const never_destroyed = new std::vector<datatype>;
  const std::scoped_lock held{guard};
  return never_destroyed->emplace_back(std::move(type)).state();
}

datatype class_type(std::span<const std::int64_t> offsets, std::span<const datatype> members,
                    std::int64_t size, bool is_pair) {
  if (is_pair && offsets[0] == 0) {
    const auto pair = datatype::value_index(members[0], members[1]);
    if (pair && pair->extent() == size && pair->true_extent() == offsets[1] + members[1].size()) {
      return *pair;
    }
  }
  const std::vector<std::int64_t> lengths(members.size(), 1);
  const datatype type = datatype::structure(lengths, offsets, members);
  // Resized bounds would override those of other members of an enclosing struct.
  return type.lower_bound() == 0 && type.extent() == size ? type : datatype::resized(type, 0, size);
}

}  // namespace

const type_state& lasting_array(std::int64_t length, const type_state& item, layout_view layout) {
  return committed_for_good(datatype::contiguous(length, datatype{item}), layout);
}

const type_state& lasting_class(std::initializer_list<const type_state*> members,
                                const std::int64_t* offsets, std::int64_t size, bool is_pair,
                                layout_view layout) {
  std::vector<datatype> types;
  for (const type_state* const each : members) types.emplace_back(*each);
  return committed_for_good(class_type({offsets, types.size()}, types, size, is_pair), layout);
}

}  // namespace mpixx::detail
