// Walks a datatype's sequence of basic types.
#include "mpixx/core/datatype/signature.hpp"

#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/derived_type.hpp"
#include "mpixx/core/datatype/predefined_facts.hpp"

namespace mpixx::detail {
namespace {

/// The start of a stream, measured in bytes and in basic elements.
struct prefix {
  std::int64_t bytes = 0;
  std::int64_t elements = 0;
};

/// Finds the longest prefix of whole basic elements in which `measure` does not exceed `limit`.
class prefix_search {
 public:
  prefix_search(std::int64_t prefix::* measure, std::int64_t limit)
      : measure_{measure}, limit_{limit} {}

  prefix within(const type_state& outermost) {
    const type_state* unit = &take_units_of(outermost);
    while (!unit->element && found_.*measure_ < limit_) {
      unit = &take_units_of(enter(as_derived(*unit).blocks));
    }
    if (unit->element && facts_of(*unit->element).is_pair()) {
      take(state_of(facts_of(*unit->element).value), 1);
    }
    return found_;
  }

 private:
  /// Takes as many of `count` elements as fit, and says whether that was all.
  bool take(const type_state& type, std::int64_t count) {
    if (type.size == 0) return true;
    const prefix one{type.size, basic_elements_of(type)};
    const std::int64_t taken = std::min(count, (limit_ - found_.*measure_) / one.*measure_);
    found_.bytes = checked_sum(found_.bytes, checked_product(taken, one.bytes));
    found_.elements += taken * one.elements;
    return taken == count;
  }

  /// Takes as many of a type's signature units as fit, and returns that unit.
  const type_state& take_units_of(const type_state& type) {
    const type_state& unit = signature_unit_of(type);
    take(unit, INT64_MAX);
    return unit;
  }

  /// Takes the blocks that fit, which are not all, and returns the type in which the limit falls.
  const type_state& enter(const block_list& blocks) {
    std::int64_t block = 0;
    while (take(blocks.type(block), blocks.length(block))) ++block;
    return blocks.type(block);
  }

  std::int64_t prefix::* measure_;
  std::int64_t limit_;
  prefix found_;
};

/// Walks a signature. Its stack of structs is on the heap, so that they may nest to any depth.
class signature_walk {
 public:
  signature_walk(const signature_visitor& visit, std::int64_t bytes)
      : visit_{visit}, bytes_left_{bytes} {}

  void run(const type_state& type, std::int64_t count) {
    enter(type, count);
    while (!structs_.empty() && bytes_left_ > 0) {
      open_struct& innermost = structs_.back();
      const block_list& blocks = *innermost.blocks;
      const std::int64_t block = innermost.next_block++;
      if (innermost.next_block == blocks.count) {
        innermost.next_block = 0;
        if (--innermost.elements_left == 0) structs_.pop_back();
      }
      enter(blocks.type(block), blocks.length(block));
    }
  }

 private:
  struct open_struct {
    const block_list* blocks;
    std::int64_t elements_left;
    std::int64_t next_block = 0;
  };

  void enter(const type_state& type, std::int64_t count) {
    if (count == 0 || type.size == 0) return;
    const type_state& unit = signature_unit_of(type);
    count *= type.size / unit.size;
    if (unit.element) {
      visit_predefined(facts_of(*unit.element), count);
    } else {
      structs_.push_back({.blocks = &as_derived(unit).blocks, .elements_left = count});
    }
  }

  void visit_predefined(const predefined_facts& facts, std::int64_t count) {
    if (!facts.is_pair()) return visit_basic(facts.type, count);
    if (facts.value == facts.index) return visit_basic(facts.value, 2 * count);
    for (; count > 0 && bytes_left_ > 0; --count) {
      visit_basic(facts.value, 1);
      visit_basic(facts.index, 1);
    }
  }

  void visit_basic(predefined basic, std::int64_t count) {
    visit_(basic, count);
    bytes_left_ -= count * state_of(basic).size;
  }

  const signature_visitor& visit_;
  std::int64_t bytes_left_;
  std::vector<open_struct> structs_;
};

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

void visit_signature(const type_state& type, std::int64_t count, const signature_visitor& visit,
                     std::int64_t bytes) {
  signature_walk{visit, bytes}.run(type, count);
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
