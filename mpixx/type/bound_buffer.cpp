// Makes the datatypes of strided views.
#include "mpixx/type/bound_buffer.hpp"

#include <array>

#include "mpixx/base/fail.hpp"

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

void check_gatherable(const void* first_element) {
  if (buffer{first_element, 1, byte_type()}.is_host_run()) return;
  fail(errc::buffer,
       "this call would have to gather the view at {}, but the host cannot read device memory\n"
       "  pass a contiguous range, or a typed_span whose datatype describes the elements",
       first_element);
}

}  // namespace mpixx::detail
