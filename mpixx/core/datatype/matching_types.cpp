// Finds a predefined type by what it must hold: Fortran kinds, sizes, and value-index pairs.
#include <array>
#include <cfloat>
#include <map>
#include <mutex>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/derived_type.hpp"
#include "mpixx/core/datatype/predefined_facts.hpp"
#include "mpixx/type/datatype.hpp"

namespace mpixx {
namespace {

using detail::fail;

constexpr int undefined = -32766;  // MPI_UNDEFINED in the standard ABI.

struct real_kind {
  int precision;
  int range;
  predefined real;
  predefined complex;
};

/// The real kinds, in the order in which SELECTED_REAL_KIND tries them.
constexpr std::array real_kinds{
    real_kind{6, 37, predefined::real4, predefined::complex8},
    real_kind{15, 307, predefined::real8, predefined::complex16},
    real_kind{LDBL_DIG, -LDBL_MIN_10_EXP, predefined::long_double,
              predefined::c_long_double_complex},
    real_kind{33, 4931, predefined::real16, predefined::complex32},
};

struct integer_kind {
  int range;
  predefined type;
};

constexpr std::array integer_kinds{
    integer_kind{2, predefined::integer1},   integer_kind{4, predefined::integer2},
    integer_kind{9, predefined::integer4},   integer_kind{18, predefined::integer8},
    integer_kind{38, predefined::integer16},
};

const real_kind& select_real_kind(std::optional<int> precision, std::optional<int> range) {
  if (!precision && !range) fail(errc::arg, "precision and range cannot both be MPI_UNDEFINED");
  for (const real_kind& kind : real_kinds) {
    if (precision.value_or(0) <= kind.precision && range.value_or(0) <= kind.range) return kind;
  }
  fail(errc::arg, "no real kind has precision {} and range {}: the most is {} and {}",
       precision.value_or(0), range.value_or(0), real_kinds.back().precision,
       real_kinds.back().range);
}

/// These types count as predefined, so each is made once and never destroyed.
datatype permanent(combiner kind, const std::vector<std::int64_t>& numbers, predefined type) {
  static std::mutex mutex;
  static auto& known = *new std::map<std::pair<combiner, std::vector<std::int64_t>>, datatype>;
  const std::scoped_lock lock{mutex};
  const auto [entry, added] = known.try_emplace({kind, numbers});
  if (added) entry->second = detail::reported_as({kind, count_form::plain, numbers}, type).commit();
  return entry->second;
}

}  // namespace

datatype datatype::f90_real(std::optional<int> precision, std::optional<int> range) {
  return permanent(combiner::f90_real, {precision.value_or(undefined), range.value_or(undefined)},
                   select_real_kind(precision, range).real);
}

datatype datatype::f90_complex(std::optional<int> precision, std::optional<int> range) {
  return permanent(combiner::f90_complex,
                   {precision.value_or(undefined), range.value_or(undefined)},
                   select_real_kind(precision, range).complex);
}

datatype datatype::f90_integer(int range) {
  for (const integer_kind& kind : integer_kinds) {
    if (range <= kind.range) return permanent(combiner::f90_integer, {range}, kind.type);
  }
  fail(errc::arg, "no integer kind has range {}: the most is {}", range,
       integer_kinds.back().range);
}

datatype datatype::match_size(type_class kind, std::int64_t size) {
  const auto search = [&](const char* what, std::initializer_list<predefined> candidates) {
    for (const predefined type : candidates) {
      if (detail::state_of(type).size == size) return type;
    }
    fail(errc::arg, "no {} type has {} bytes", what, size);
  };
  using enum predefined;
  switch (kind) {
    case type_class::integer:
      return search("integer", {integer1, integer2, integer4, integer8, integer16});
    case type_class::real:
      return search("real", {real2, real4, real8, real16});
    case type_class::complex:
      return search("complex", {complex4, complex8, complex16, complex32});
  }
  fail(errc::arg, "type class {} is not MPI_TYPECLASS_INTEGER, _REAL or _COMPLEX",
       static_cast<int>(kind));
}

std::optional<datatype> datatype::value_index(const datatype& value, const datatype& index) {
  for (const detail::predefined_facts& facts : detail::predefined_table) {
    if (facts.is_pair() && value == facts.value && index == facts.index) return facts.type;
  }
  return std::nullopt;
}

bool datatype::is_predefined() const noexcept {
  if (state_->named) return true;
  const combiner kind = detail::as_derived(*state_).arguments.combiner;
  return kind == combiner::f90_real || kind == combiner::f90_complex ||
         kind == combiner::f90_integer;
}

}  // namespace mpixx
