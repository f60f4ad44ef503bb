// Hashes the start of a type signature.
#include "mpixx/core/datatype/type_label.hpp"

#include <algorithm>
#include <utility>

#include "mpixx/core/datatype/predefined_facts.hpp"
#include "mpixx/core/datatype/signature.hpp"

namespace mpixx::detail {
namespace {

/// A number that is equal for types with the same binary format. One-byte types have no sign here.
constexpr std::uint32_t representation_of(const predefined_facts& facts) noexcept {
  const int format = facts.width == 1 ? 0 : static_cast<int>(facts.format);
  return ((facts.width * 4) + format) * 2 + facts.parts();
}

constexpr bool fits_anything(const predefined_facts& facts) noexcept {
  return facts.type == predefined::byte || facts.type == predefined::packed;
}

class labeller {
 public:
  explicit labeller(std::size_t bytes) : left_{std::min<std::int64_t>(bytes, 1024)} {}

  void add_elements(const type_state& type) {
    if (type.size == 0) return;
    visit_signature(
        type, left_ / type.size + 1,
        [&](predefined basic, std::int64_t count) {
          add_run(facts_of(basic), std::min(count * state_of(basic).size, left_));
        },
        left_);
  }

  [[nodiscard]] type_label result() const noexcept {
    if (untyped_) return {};
    return {first_, static_cast<std::uint16_t>(runs_ == 1 ? 2 * last_ : sum_ >> 16 | 1)};
  }

 private:
  void add_run(const predefined_facts& facts, std::int64_t bytes) noexcept {
    if (bytes == 0) return;
    untyped_ |= fits_anything(facts);
    if (first_ == 0) first_ = static_cast<std::uint16_t>(facts.type) + 1;
    // Only changes of representation are hashed, so it does not matter how runs are divided.
    if (std::exchange(last_, representation_of(facts)) != representation_of(facts)) {
      ++runs_;
      sum_ = (sum_ + (last_ << 11) + static_cast<std::uint32_t>(left_)) * 0x9e37'79b9;
    }
    left_ -= bytes;
  }

  std::int64_t left_;
  std::uint16_t first_ = 0;
  std::uint32_t last_ = 0;
  std::uint32_t sum_ = 0;
  int runs_ = 0;
  bool untyped_ = false;
};

}  // namespace

type_label type_label::of(const type_state& type, std::size_t bytes) {
  if (type.element && bytes != 0 && !facts_of(*type.element).is_pair()) [[likely]] {
    const predefined_facts& facts = facts_of(*type.element);
    if (fits_anything(facts)) return {};
    return {static_cast<std::uint16_t>(static_cast<int>(facts.type) + 1),
            static_cast<std::uint16_t>(2 * representation_of(facts))};
  }
  labeller walk{bytes};
  walk.add_elements(type);
  return walk.result();
}

std::string type_label::name() const {
  const std::string type{name_of(static_cast<predefined>(std::max(first - 1, 0)))};
  return hash % 2 == 0 ? type : "mixed types that begin with " + type;
}

}  // namespace mpixx::detail
