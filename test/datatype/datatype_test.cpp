// The properties of random types, and the corners of datatypes and reductions that they miss.
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <climits>
#include <complex>
#include <map>
#include <string>
#include <vector>

#include "mpixx/core/datatype/copy/packing.hpp"
#include "mpixx/core/datatype/type_object.hpp"
#include "mpixx/core/datatype/wire.hpp"
#include "mpixx/core/reduce/reduction.hpp"
#include "mpixx/error.hpp"
#include "mpixx/type/detail/copy.hpp"
#include "mpixx/type/reduction.hpp"
#include "mpixx/type/transmittable.hpp"
#include "test/datatype/properties.hpp"

using namespace mpixx;
using namespace mpixx::detail;
using numbers = std::vector<std::int64_t>;

namespace {

template <class Call>
errc class_of(Call call) {
  try {
    call();
  } catch (const error& failure) {
    return failure.error_class();
  }
  return errc::success;
}

template <class T>
buffer view(const T& value) {
  return {&value, 1, state_of<T>()};
}

/// Reduces enough equal elements to fill vectors and leave a remainder.
template <class T>
T reduced(predefined_reduction operation, T left, T right) {
  std::array<T, 67> in{};
  std::array<T, 67> inout{};
  in.fill(left);
  inout.fill(right);
  check(operation, state_of<T>());
  reduce(operation, view(in), view(inout));
  for (const T& each : inout) REQUIRE((each == inout[0]));
  return inout[0];
}

enum class colour : short { red };
struct particle {
  double position[3];
  colour tint;
  alignas(4) char kind;
  std::tuple<char, std::complex<float>> extra;
};
struct with_pointer {
  int count;
  std::array<int*, 2> items;
};
struct account {
  std::string owner;
  double balance = 0;
};

}  // namespace

template <>
struct mpixx::type_map<account> {
  static constexpr auto members(const account& value) { return std::tie(value.balance); }
};

static_assert(transmittable<particle> && transmittable<const particle[2]> &&
              transmittable<account>);
static_assert(!transmittable<with_pointer> && !transmittable<std::vector<int>>);
static_assert(member_offsets<particle> == std::array<std::int64_t, 4>{0, 24, 28, 32});

// Runs that touch are merged, and evenly spaced ones become a loop, all by the compiler.
static_assert(static_layout<std::array<double, 6>> == std::array{layout_node{.size = 48}});
static_assert(static_layout<std::pair<int, char>[4]> ==
              std::array{layout_node{.count = 4, .stride = 8, .size = 5}});
static_assert(static_layout<std::pair<char, double>> ==
              std::array{layout_node{.size = 1},
                         layout_node{.displacement = 8, .size = 8, .start = 1},
                         layout_node{.size = 9, .children = 2}});
static_assert(static_layout<std::array<int, 0>>.empty());

TEST_CASE("random types behave as their type maps say") {
  for (const auto& property : test::type_properties()) {
    DYNAMIC_SECTION(property.name) {
      for (std::uint32_t seed = 0; seed < 600; ++seed) {
        CAPTURE(seed);
        REQUIRE_NOTHROW(property.check(seed));
      }
    }
  }
}

TEST_CASE("a C++ type travels without its padding and its unlisted members") {
  const particle sent{{1, 2, 3}, colour::red, 'k', {'x', {4, 5}}};
  particle got{};
  CHECK(datatype::of<particle>().size() == 36);
  CHECK(datatype::of<particle>().extent() == sizeof(particle));
  copy(view(sent), view(got), 36);
  CHECK((got.position[2] == 3 && got.kind == 'k' && got.extra == sent.extra));

  const account rich{"rich", 9};
  account poor{"poor", 0};
  copy(view(rich), view(poor), datatype::of<account>().size());
  CHECK((poor.owner == "poor" && poor.balance == 9));
  CHECK(datatype::of<std::pair<double, int>>() == predefined::double_int);
  CHECK(object_of(state_of<int>()).name == "MPI_INT");
}

TEST_CASE("a layout is as small as its description") {
  const auto nodes = [](const datatype& type) { return type.commit().state().layout.size(); };
  CHECK(nodes(datatype::vector(1'000'000'000, 1, 2, predefined::double_)) == 1);

  numbers rows;
  for (std::int64_t i = 0; i < 100'000; ++i) rows.push_back(i / 100 * 5000 + i % 100 * 16);
  CHECK(nodes(datatype::indexed_block(8, std::span{rows}.first(100), predefined::double_)) == 1);
  CHECK(nodes(datatype::indexed_block(8, rows, predefined::double_)) == 2);

  datatype doubled = predefined::short_int;
  for (int i = 0; i < 50; ++i) {
    doubled = datatype::structure(numbers{1, 1, 1}, numbers{0, doubled.extent() + 1, -3},
                                  std::array<datatype, 3>{doubled, doubled, predefined::char_});
  }
  CHECK(nodes(doubled) < 2000);
}

TEST_CASE("a stream longer than 32 bits is found in memory") {
  const auto type = datatype::vector(1'000'000'000, 1, 2, predefined::double_).commit();
  numbers seen;
  visit_runs(type.state(), 7'999'999'995, 5,
             [&](std::int64_t at, std::int64_t length) { seen.insert(seen.end(), {at, length}); });
  CHECK(seen == numbers{15'999'999'987, 5});
}

TEST_CASE("a type that is committed each time it grows shares its layout with its parts") {
  datatype type = predefined::char_;
  std::map<const layout_node*, std::size_t> arrays;
  constexpr int blocks = 20'000;
  for (int i = 1; i < blocks; ++i) {
    type = datatype::structure(numbers{1, 1}, numbers{0, type.extent() + 1 + i * i % 7},
                               std::array<datatype, 2>{type, predefined::byte});
    const layout_view layout = type.commit().state().layout;
    arrays[layout.data()] = layout.size();
  }
  std::size_t nodes = 0;
  for (const auto& [first, length] : arrays) nodes += length;
  CHECK(nodes < 60 * std::size_t{blocks});
  CHECK(decode(encode(type.state()).bytes)->size == blocks);
}

TEST_CASE("bad arguments give the standard's error classes") {
  const datatype real = predefined::double_;
  CHECK(class_of([&] { datatype::contiguous(-1, real); }) == errc::count);
  CHECK(class_of([&] { datatype::vector(1, -1, 1, real); }) == errc::arg);
  CHECK(class_of([&] { datatype::contiguous(INT64_MAX / 4, real); }) == errc::value_too_large);
  CHECK(class_of([&] { datatype::hvector(3, 1, INT64_MIN / 2, real); }) == errc::value_too_large);
  CHECK(class_of([&] { datatype::resized(real, INT64_MAX, 1); }) == errc::value_too_large);
  CHECK(class_of([&] {
          datatype::subarray(numbers{4}, numbers{3}, numbers{2}, array_order::c, real);
        }) == errc::arg);
  const double value = 1;
  const datatype uncommitted = datatype::contiguous(1, real);
  CHECK(class_of([&] { checked_buffer(&value, 1, uncommitted.state()); }) == errc::type);
  CHECK(class_of([&] { checked_buffer(nullptr, 1, real.state()); }) == errc::buffer);
  std::array<std::byte, 10> packed{};
  CHECK(class_of([&] { pack_at(view(value), packed, 3); }) == errc::truncate);
  CHECK(class_of([&] { pack_external32(view(LONG_MAX), packed, 0); }) == errc::conversion);
}

TEST_CASE("contents give back the arguments in the form that they came in") {
  const auto plain = datatype::hindexed(numbers{1, 2}, numbers{8, 40}, predefined::int_).contents();
  CHECK(plain.integers == std::vector{2, 1, 2});
  CHECK(plain.addresses == numbers{8, 40});
  const auto large = datatype::subarray(numbers{4}, numbers{2}, numbers{1}, array_order::c,
                                        predefined::int_, count_form::large);
  CHECK(large.contents().integers == std::vector{1, 12});
  CHECK(large.contents().large_counts == numbers{4, 2, 1});
  CHECK(class_of([&] { (void)large.envelope(count_form::plain); }) == errc::type);
  CHECK(datatype::f90_real(7, {}) == datatype::f90_real(7, {}));
  CHECK(datatype::f90_real(7, {}).size() == 8);
  CHECK(datatype::match_size(type_class::complex, 16) == predefined::complex16);
}

TEST_CASE("external32 gives long double the quadruple format and long four bytes") {
  const std::tuple<long double, long> sent{-1.5L, -2};
  std::tuple<long double, long> got;
  std::array<unsigned char, 20> image{};
  const auto external = std::as_writable_bytes(std::span{image});
  CHECK(pack_external32(view(sent), external, 0) == 20);
  CHECK(image == std::array<unsigned char, 20>{0xbf, 0xff, 0x80, 0, 0, 0, 0,    0,    0,    0,
                                               0,    0,    0,    0, 0, 0, 0xff, 0xff, 0xff, 0xfe});
  unpack_external32(external, 0, view(got));
  CHECK((got == sent));
}

TEST_CASE("each predefined operation computes what the standard says") {
  using enum predefined_reduction;
  using complex = std::complex<double>;
  using located = std::pair<double, int>;
  CHECK(reduced(sum, INT_MAX, 1) == INT_MIN);
  CHECK(reduced<short>(prod, -1, -1) == 1);
  CHECK(reduced(min, -1, 1) == -1);
  CHECK(reduced(min, ULONG_MAX, 1UL) == 1);
  CHECK(reduced(max, 1.5F, -2.0F) == 1.5F);
  CHECK(reduced(sum, 1.5L, 2.0L) == 3.5L);
  CHECK((reduced(band, 6, 3) == 2 && reduced(bor, 6, 3) == 7 && reduced(bxor, 6, 3) == 5));
  CHECK((reduced(land, 4, 3) == 1 && reduced(lor, 4, 0) == 1 && reduced(lxor, 4, 3) == 0));
  CHECK((reduced(sum, complex{1, 2}, complex{3, 4}) == complex{4, 6}));
  CHECK((reduced(prod, complex{1, 2}, complex{3, 4}) == complex{-5, 10}));
  CHECK((reduced(maxloc, located{2, 7}, located{1, 3}) == located{2, 7}));
  CHECK((reduced(maxloc, located{2, 7}, located{2, 3}) == located{2, 3}));
  CHECK(class_of([] { check(band, state_of<double>()); }) == errc::op);
  CHECK(class_of([] { check(sum, state_of<particle>()); }) == errc::op);
  CHECK(class_of([] { check(replace, state_of<int>()); }) == errc::op);
  CHECK(class_of([] { check_accumulate(replace, state_of<int>()); }) == errc::success);
}

TEST_CASE("a user's function gets at most INT_MAX elements a call") {
  numbers counts;
  const reduction record{
      [&](const void*, void*, std::int64_t count, const type_state&) { counts.push_back(count); },
      false};
  const buffer untouched = buffer::of_bytes(&counts, std::size_t{INT_MAX} + 5);
  reduce(record, untouched, untouched);
  CHECK(counts == numbers{INT_MAX, 5});
}
