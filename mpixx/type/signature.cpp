// Walks a datatype's sequence of basic types.
#include "mpixx/type/signature.hpp"

#include "mpixx/base/fail.hpp"
#include "mpixx/type/derived_type.hpp"
#include "mpixx/type/predefined_facts.hpp"

namespace mpixx::detail {
namespace {

/// The start of a stream, measured both ways.
struct prefix {
  std::int64_t bytes = 0;
  std::int64_t elements = 0;
};

/// The longest prefix of whole basic elements in which `unit` does not exceed `limit`.
class prefix_search {
 public:
  prefix_search(std::int64_t prefix::* unit, std::int64_t limit) : unit_{unit}, limit_{limit} {}

  prefix within(const type_state& outermost) {
    take(outermost, std::numeric_limits<std::int64_t>::max());
    const type_state* type = &outermost;
    while (!type->element && found_.*unit_ < limit_) type = &enter(as_derived(*type).blocks);
    if (type->element) {
      take(state_of(*type->element), std::numeric_limits<std::int64_t>::max());
      const predefined_facts& facts = facts_of(*type->element);
      if (facts.is_pair()) take(state_of(facts.value), 1);
    }
    return found_;
  }

 private:
  /// Takes as many of `count` elements as fit, and says whether that was all.
  bool take(const type_state& type, std::int64_t count) {
    if (type.size == 0) return true;
    const prefix one{type.size, basic_elements_of(type)};
    const std::int64_t taken = std::min(count, (limit_ - found_.*unit_) / one.*unit_);
    found_.bytes = checked_sum(found_.bytes, checked_product(taken, one.bytes));
    found_.elements += taken * one.elements;
    return taken == count;
  }

  /// Takes the blocks that fit, which is not all, and gives the type that the limit falls in.
  const type_state& enter(const block_list& blocks) {
    if (blocks.types.size() == 1) {
      take(blocks.type(0), std::numeric_limits<std::int64_t>::max());
      return blocks.type(0);
    }
    std::int64_t block = 0;
    while (take(blocks.type(block), blocks.length(block))) ++block;
    return blocks.type(block);
  }

  std::int64_t prefix::* unit_;
  std::int64_t limit_;
  prefix found_;
};

void visit_predefined(predefined type, std::int64_t count, const signature_visitor& visit) {
  const predefined_facts& facts = facts_of(type);
  if (!facts.is_pair()) {
    visit(type, count);
  } else if (facts.value == facts.index) {
    visit(facts.value, 2 * count);
  } else {
    for (std::int64_t i = 0; i < count; ++i) {
      visit(facts.value, 1);
      visit(facts.index, 1);
    }
  }
}

std::int64_t external_size_of(const predefined_facts& facts) noexcept {
  return facts.is_pair()
             ? facts_of(facts.value).external_width + facts_of(facts.index).external_width
             : facts.external_width * facts.parts();
}

}  // namespace

std::int64_t basic_elements_of(const type_state& type) noexcept {
  if (!type.named || !type.element) return as_derived(type).basic_elements;
  return facts_of(*type.element).is_pair() ? 2 : 1;
}

std::int64_t external_size_of(const type_state& type) noexcept {
  if (!type.named || !type.element) return as_derived(type).external_size;
  return external_size_of(facts_of(*type.element));
}

void visit_signature(const type_state& type, std::int64_t count, const signature_visitor& visit) {
  if (count == 0 || type.size == 0) return;
  if (type.element) {
    visit_predefined(*type.element, count * (type.size / type.element_size), visit);
    return;
  }
  const block_list& blocks = as_derived(type).blocks;
  if (blocks.types.size() == 1) {
    visit_signature(blocks.type(0), count * (type.size / blocks.type(0).size), visit);
    return;
  }
  for (std::int64_t element = 0; element < count; ++element) {
    for (std::int64_t i = 0; i < blocks.count; ++i) {
      visit_signature(blocks.type(i), blocks.length(i), visit);
    }
  }
}

}  // namespace mpixx::detail

namespace mpixx {

std::optional<std::int64_t> datatype::count_in(std::int64_t bytes) const noexcept {
  if (size() == 0) return bytes == 0 ? std::optional<std::int64_t>{0} : std::nullopt;
  return bytes % size() == 0 ? std::optional{bytes / size()} : std::nullopt;
}

std::optional<std::int64_t> datatype::elements_in(std::int64_t bytes) const noexcept {
  if (size() == 0) return count_in(bytes);
  const auto found = detail::prefix_search{&detail::prefix::bytes, bytes}.within(*state_);
  return found.bytes == bytes ? std::optional{found.elements} : std::nullopt;
}

std::int64_t datatype::bytes_of_elements(std::int64_t elements) const {
  if (elements < 0) detail::fail(errc::count, "count {} is negative", elements);
  if (size() == 0) return 0;
  return detail::prefix_search{&detail::prefix::elements, elements}.within(*state_).bytes;
}

}  // namespace mpixx
