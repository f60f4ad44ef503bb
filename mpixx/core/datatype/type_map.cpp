// Makes the datatypes of C++ classes.
#include "mpixx/type/transmittable.hpp"

#include <vector>

#include "mpixx/core/datatype/derived_type.hpp"

namespace mpixx::detail {

datatype committed_as(datatype type, layout_view layout) {
  // A pair may have turned out to be a predefined type.
  if (!type.committed()) adopt_layout(const_cast<type_state&>(type.state()), layout);
  return type;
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

}  // namespace mpixx::detail
