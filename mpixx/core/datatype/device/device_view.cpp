// Chooses the copy or the kernel that moves data between two layouts on a GPU.
#include "mpixx/core/datatype/device/device_view.hpp"

#include <bit>
#include <optional>

#include "mpixx/core/datatype/device/device_work.hpp"
#include "mpixx/core/datatype/predefined_facts.hpp"

namespace mpixx::detail {

/// Made from device_kernels.cu by the build.
extern const char* const device_kernels_ptx;

namespace {

constexpr const char* move_kernel = "mpixx_move";
constexpr const char* reduce_kernel = "mpixx_reduce";

/// The GPU's number type for an element, or for the value of a pair.
std::optional<device_number> number_of(const predefined_facts& element) noexcept {
  using enum device_number;
  const predefined_facts& facts = element.is_pair() ? facts_of(element.value) : element;
  if (facts.width > 8 || facts.format == number_format::long_double) return std::nullopt;
  if (facts.format != number_format::ieee) {
    const device_number narrowest = facts.format == number_format::signed_integer ? int8 : uint8;
    return static_cast<device_number>(static_cast<int>(narrowest) +
                                      std::countr_zero(static_cast<unsigned>(facts.width)));
  }
  if (facts.width < 4) return std::nullopt;
  return facts.width == 4 ? float32 : float64;
}

device_second second_of(const predefined_facts& element) noexcept {
  using enum device_second;
  if (!element.is_pair()) return element.parts() == 2 ? imaginary_part : nothing;
  return facts_of(element.index).format == number_format::ieee ? real_index : int_index;
}

}  // namespace

void load_kernels(device_context& context) {
  for (const char* name : {move_kernel, reduce_kernel})
    context.load_kernel(device_kernels_ptx, name);
}

bool reduces_on_device(const type_state& type) noexcept {
  return type.element && number_of(facts_of(*type.element));
}

device_view::device_view(device_context& context, const buffer& data, chosen_stream stream)
    : context_{context}, data_{data}, stream_{stream} {
  if (data.contiguous) return;
  const type_state& type = *data.type;
  if (data.count() > 1) offset_bits_ = type.extent;
  for (const layout_node& node : type.layout) {
    offset_bits_ |= node.displacement | node.size | (node.count > 1 ? node.stride : 0);
  }
  if (!type.layout.back().is_leaf()) {
    nodes_ = context.copy_of(std::as_bytes(type.layout), type.share());
  }
}

device_stream device_view::stream_from(std::size_t offset) const noexcept {
  const auto start = static_cast<std::int64_t>(offset);
  if (data_.contiguous) {
    return {.base = reinterpret_cast<std::uintptr_t>(data_.first()), .offset = start};
  }
  return {.base = reinterpret_cast<std::uintptr_t>(data_.base),
          .offset = start,
          .size = data_.type->size,
          .extent = data_.type->extent,
          .root = data_.type->layout.back(),
          .nodes = reinterpret_cast<std::uintptr_t>(nodes_.get())};
}

void device_view::start_update(std::size_t offset, const device_view& from, std::size_t from_offset,
                               std::size_t bytes, predefined_reduction operation) const {
  const device_stream source = from.stream_from(from_offset);
  const device_stream target = stream_from(offset);
  const auto length = static_cast<std::int64_t>(bytes);
  if (operation != predefined_reduction::replace) {
    const predefined_facts& element = facts_of(*data_.type->element);
    const reduce_work work{source,
                           target,
                           length / data_.type->element_size,
                           operation,
                           *number_of(element),
                           second_of(element)};
    context_.start_kernel(device_kernels_ptx, reduce_kernel, &work, work.items, stream_);
  } else if (data_.contiguous && from.data_.contiguous) {
    context_.start_copy(data_.first() + offset, from.data_.first() + from_offset, bytes, stream_);
  } else {
    const std::uint64_t bits = offset_bits_ | from.offset_bits_ | source.base | target.base |
                               offset | from_offset | bytes | sizeof(two_words);
    const std::int64_t width = std::int64_t{1} << std::countr_zero(bits);
    const move_work work{source, target, length / width, width};
    context_.start_kernel(device_kernels_ptx, move_kernel, &work, work.items, stream_);
  }
}

}  // namespace mpixx::detail
