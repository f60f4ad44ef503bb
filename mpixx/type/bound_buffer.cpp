// Makes the datatypes of strided views.
#include "mpixx/type/bound_buffer.hpp"

#include <array>

namespace mpixx::detail {

// A loop sends the same few views again and again, and making a type costs more than a message.
datatype type_of_run(const type_state& element, std::int64_t length, std::int64_t stride) {
  struct remembered {
    const type_state* element = nullptr;
    std::int64_t length = 0;
    datatype type;
  };
  thread_local std::array<remembered, 8> recent;
  thread_local std::size_t made = 0;
  for (const remembered& each : recent) {
    if (each.element == &element && each.length == length && each.type.extent() == stride) {
      return each.type;
    }
  }
  datatype type = datatype::resized(datatype::contiguous(length, datatype{element}), 0, stride);
  recent[made++ % recent.size()] = {&element, length, type.commit()};
  return type;
}

}  // namespace mpixx::detail
