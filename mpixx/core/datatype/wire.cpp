// The wire form is a header and then the layout's nodes, in the byte order that a job shares.
#include "mpixx/core/datatype/wire.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <type_traits>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/copy/unaligned.hpp"
#include "mpixx/core/datatype/derived_type.hpp"
#include "mpixx/core/datatype/signature.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {
namespace {

constexpr std::uint32_t wire_mark = 0x6d'78'74'01;  // "mxt", and the version.
constexpr std::uint32_t no_element = predefined_count;

struct wire_header {
  std::uint32_t mark;
  std::uint32_t element;
  std::int64_t lower_bound;
  std::int64_t extent;
  std::uint64_t nodes;
};

static_assert(std::has_unique_object_representations_v<wire_header> && sizeof(wire_header) == 32);
static_assert(std::has_unique_object_representations_v<layout_node> && sizeof(layout_node) == 48);

std::vector<std::byte> bytes_of(const type_state& type) {
  const wire_header header{wire_mark,
                           type.element ? static_cast<std::uint32_t>(*type.element) : no_element,
                           type.lower_bound, type.extent, type.layout.size()};
  const auto nodes = std::as_bytes(type.layout);
  std::vector<std::byte> bytes(sizeof header + nodes.size());
  store(bytes.data(), header);
  std::ranges::copy(nodes, bytes.begin() + sizeof header);
  return bytes;
}

void require(bool holds, const char* otherwise) {
  if (!holds) fail(errc::type, "a datatype arrived malformed: {}", otherwise);
}

/// The summary of a node and its earlier siblings. The last sibling thus summarises a whole body,
/// which keeps checking linear however many nodes share that body.
struct body_so_far {
  std::size_t first = 0;
  std::int64_t size = 0;
  bounds data;
  int depth = 0;
};

/// The bounds and depth of one repetition of `node`.
body_so_far check_body(const layout_node& node, std::span<const body_so_far> earlier) {
  if (node.is_leaf()) return {.data = {0, node.size}};
  const std::size_t end = std::size_t{node.first_child} + node.children;
  require(end <= earlier.size(), "a node's children do not come before it");
  const body_so_far& body = earlier[end - 1];
  require(body.first == node.first_child && body.size == node.size,
          "a node's children do not add up to it");
  require(body.depth < max_layout_depth, "it nests too deeply");
  return body;
}

/// Checks every node and sums up the root. Each run must be a multiple of `granule`.
body_so_far check_layout(layout_view nodes, std::int64_t granule) {
  std::vector<body_so_far> sums;
  sums.reserve(nodes.size());
  for (const layout_node& node : nodes) {
    require(node.count > 0 && node.size > 0, "a node is empty");
    require(node.size % granule == 0, "a run splits an element");
    const body_so_far body = check_body(node, sums);
    body_so_far sum{.first = sums.size(), .data = {}};
    if (node.start != 0) {
      require(!sums.empty() && sums.back().size == node.start, "a node starts in the wrong place");
      sum = sums.back();
    }
    sum.size = checked_sum(sum.size, checked_product(node.count, node.size));
    sum.data.include(body.data.repeated(node.count, node.stride).shifted(node.displacement));
    sum.depth = std::max(sum.depth, body.depth + 1);
    sums.push_back(sum);
  }
  require(nodes.back().start == 0, "the root has siblings");
  return sums.back();
}

void measure_layout(derived_type& type) {
  const type_state& element = state_of(type.element.value_or(predefined::byte));
  require(element.size != 0, "its element type has no data");
  const body_so_far root = check_layout(type.nodes->all, element.single_run ? element.size : 1);
  require(root.size % element.size == 0, "it ends within an element");
  type.size = root.size;
  type.true_lower_bound = root.data.lower;
  type.true_extent = root.data.extent();
  type.alignment = element.alignment;
  if (type.element) {
    type.element_size = element.size;
    type.basic_elements = type.size / element.size * basic_elements_of(element);
    type.external_size = type.size / element.size * external_size_of(element);
  }
}

std::shared_ptr<const type_state> decode_or_overflow(std::span<const std::byte> bytes) {
  require(bytes.size() >= sizeof(wire_header), "it is shorter than its header");
  const auto header = load<wire_header>(bytes.data());
  const auto nodes = bytes.subspan(sizeof header);
  require(header.mark == wire_mark, "it has another version or byte order");
  require(header.element <= no_element, "its element type is unknown");
  require(
      nodes.size() % sizeof(layout_node) == 0 && nodes.size() / sizeof(layout_node) == header.nodes,
      "its length disagrees with its header");

  auto type = std::make_shared<derived_type>();
  type->nodes = std::make_shared<shared_nodes>();
  type->lower_bound = header.lower_bound;
  type->extent = bounds::of(header.lower_bound, header.extent).extent();
  if (header.nodes != 0) {
    if (header.element != no_element) type->element = static_cast<predefined>(header.element);
    type->nodes->all.resize(header.nodes);
    std::memcpy(type->nodes->all.data(), nodes.data(), nodes.size());
    measure_layout(*type);
  }
  adopt_layout(*type, type->nodes->all);
  return type;
}

encoded_type encode_named(const type_state& type) {
  static const auto& encodings = *new auto([] {
    std::array<std::vector<std::byte>, predefined_count> all;
    std::ranges::transform(predefined_types, all.begin(),
                           [](auto* each) { return bytes_of(*each); });
    return all;
  }());
  const auto index = static_cast<std::size_t>(type.element.value_or(predefined::byte));
  return {index + 1, encodings[index]};
}

}  // namespace

encoded_type encode(const type_state& type) {
  if (type.named) return encode_named(type);
  if (!type.committed) refuse_buffer(nullptr, 0, type);
  // Relaxed order suffices, since the number only has to be unique.
  static std::atomic<std::uint64_t> next_id{predefined_count + 1};
  const derived_type& derived = as_derived(type);
  const std::scoped_lock lock{derived.mutex};
  if (derived.wire_id == 0) {
    derived.wire_bytes = bytes_of(type);
    derived.wire_id = next_id.fetch_add(1, std::memory_order_relaxed);
  }
  return {derived.wire_id, derived.wire_bytes};
}

std::shared_ptr<const type_state> decode(std::span<const std::byte> bytes) {
  try {
    return decode_or_overflow(bytes);
  } catch (const error& failure) {
    require(failure.error_class() != errc::value_too_large, "its size or bounds overflow");
    throw;
  }
}

}  // namespace mpixx::detail
