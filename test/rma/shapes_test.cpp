// Accesses with random datatypes on both sides, on every flavour of window, against a naive model.
#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <cstring>
#include <numeric>

#include "mpixx/core/rma/window_state.hpp"
#include "test/datatype/model.hpp"
#include "test/engine/support.hpp"

namespace mpixx::test {
namespace {

using namespace detail;

/// A window that starts as a copy of a modelled buffer. Every rank draws the same random numbers,
/// so each knows what its neighbour does to it.
class exposed_copy {
 public:
  exposed_copy(comm_state& comm, window_flavor flavor, const modelled_buffer& model, int target)
      : storage_{model.memory} {
    const auto size = std::ssize(storage_);
    window = make_window(
        comm, flavor,
        flavor == window_flavor::dynamic ? window_part{} : window_part{storage_.data(), size, 1},
        {});
    memory_ = flavor == window_flavor::allocate ? window->own().base : storage_.data();
    std::ranges::copy(model.memory, memory_);
    displacement = model.origin;
    if (flavor == window_flavor::dynamic) {
      attach(*window, memory_, size);
      displacement += communicator{comm.shared_from_this()}.allgather(
          reinterpret_cast<std::intptr_t>(memory_))[target];
    }
    fence(*window, 0);
  }

  bytes close() {
    fence(*window, assertion::no_succeed);
    bytes contents(memory_, memory_ + storage_.size());
    close_window(*window);
    return contents;
  }

  std::shared_ptr<window_state> window;
  std::int64_t displacement = 0;

 private:
  bytes storage_;
  std::byte* memory_;
};

struct shape {
  modelled_type type;
  std::int64_t count;
};

/// Room for at least `bytes` bytes, in a type that can be written through.
shape writable_shape(type_generator& random, std::int64_t bytes) {
  for (;;) {
    modelled_type type = random.next();
    if (type.type.size() == 0) continue;
    const std::int64_t count = (bytes + type.type.size() - 1) / type.type.size();
    if (!type.overlaps(count)) return {std::move(type), count};
  }
}

/// A displacement cannot be negative, so neither can the base of a buffer in a window.
modelled_buffer target_buffer(type_generator& random, std::int64_t bytes) {
  for (;;) {
    const auto [type, count] = writable_shape(random, bytes);
    modelled_buffer made{type, count, random};
    if (made.origin >= 0) return made;
  }
}

modelled_buffer buffer_for(type_generator& random, std::size_t bytes) {
  const auto [type, count] = writable_shape(random, static_cast<std::int64_t>(bytes));
  return {type, count, random};
}

/// The sizes lie below a slot, around a packet, around 16 KiB, and beyond the eager limit.
constexpr std::array<std::int64_t, 7> sizes{1, 40, 4000, 4200, 16000, 17000, 70000};

auto flavors() {
  return Catch::Generators::values(
      {window_flavor::create, window_flavor::allocate, window_flavor::dynamic});
}

TEST_CASE_METHOD(ring, "put and get move exactly the model's bytes") {
  const window_flavor flavor = GENERATE(flavors());
  type_generator random{static_cast<std::uint32_t>(flavor)};
  for (const std::int64_t wanted : sizes) {
    modelled_buffer origin = buffer_for(random, wanted);
    modelled_buffer target = target_buffer(random, std::ssize(origin.offsets));
    modelled_buffer result = buffer_for(random, target.offsets.size());
    CAPTURE(flavor, wanted);
    exposed_copy exposed{comm, flavor, target, next};
    const place where{next, exposed.displacement, target.count, target.type.state()};
    const bytes expected_result = result.memory_after(target.stream());
    get(*exposed.window, result.view(), where);
    fence(*exposed.window, 0);
    put(*exposed.window, origin.view(), where);
    REQUIRE((exposed.close() == target.memory_after(origin.stream())));
    REQUIRE((result.memory == expected_result));
  }
}

TEST_CASE_METHOD(ring, "a fence completes its updates, whether or not as many came before") {
  constexpr int long_update = 20000;
  std::vector<int> exposed(long_update);
  const std::vector<int> ones(long_update, 1);
  const type_state& type = state_of(predefined::int_);
  const auto window = make_window(comm, window_flavor::create,
                                  {displaced(exposed.data(), 0), long_update * sizeof(int), 1}, {});
  int expected = 0;
  for (const int count : {1, long_update}) {
    for (const int updates : {1, 1, 3, 3, 2, 0, 2, 4, 1}) {
      fence(*window, assertion::no_precede);
      for (int each = 0; each < updates; ++each) {
        accumulate(*window, {ones.data(), count, type}, {next, 0, count, type},
                   predefined_reduction::sum);
      }
      fence(*window, 0);
      expected += updates;
      REQUIRE(exposed.front() == expected);
    }
  }
  close_window(*window);
}

TEST_CASE_METHOD(ring, "a long get finds a type's data behind its lower bound") {
  constexpr std::int64_t count = 300000;
  std::vector<int> exposed(count + 7);
  std::iota(exposed.begin(), exposed.end(), rank);
  const type_state& type = state_of(predefined::int_);
  const auto shifted = datatype::indexed_block(count, std::array{5L}, predefined::int_).commit();
  const auto window =
      make_window(comm, window_flavor::create,
                  {displaced(exposed.data(), 0), (count + 7) * sizeof(int), sizeof(int)}, {});
  std::vector<int> got(count + 1, -1);
  fence(*window, 0);
  get(*window, {got.data(), count + 1, type}, {next, 2, 1, shifted.state()});
  fence(*window, 0);
  close_window(*window);
  std::vector<int> expected(count + 1, -1);
  std::iota(expected.begin(), expected.end() - 1, next + 7);
  REQUIRE((got == expected));
}

bytes sums_of(const bytes& left, bytes right) {
  for (std::size_t at = 0; at < left.size(); at += sizeof(std::uint32_t)) {
    std::array<std::uint32_t, 2> terms{};
    std::memcpy(terms.data(), &left[at], sizeof terms[0]);
    std::memcpy(&terms[1], &right[at], sizeof terms[1]);
    terms[0] += terms[1];
    std::memcpy(&right[at], terms.data(), sizeof terms[0]);
  }
  return right;
}

TEST_CASE_METHOD(ring, "accumulates apply in order, and fetch what the one before left") {
  const window_flavor flavor = GENERATE(flavors());
  type_generator random{static_cast<std::uint32_t>(flavor), {predefined::uint32_t}};
  for (const std::int64_t wanted : sizes) {
    modelled_buffer origin = buffer_for(random, wanted);
    modelled_buffer target = target_buffer(random, std::ssize(origin.offsets));
    modelled_buffer fetched = buffer_for(random, target.offsets.size());
    modelled_buffer read = buffer_for(random, target.offsets.size());
    const bytes replacement = random.random_bytes(target.offsets.size());
    CAPTURE(flavor, wanted);
    exposed_copy exposed{comm, flavor, target, next};
    const place where{next, exposed.displacement, target.count, target.type.state()};
    const bytes expected_fetched = fetched.memory_after(sums_of(origin.stream(), target.stream()));
    const bytes expected_read = read.memory_after(replacement);

    accumulate(*exposed.window, origin.view(), where, predefined_reduction::sum);
    get_accumulate(
        *exposed.window,
        {replacement.data(), std::ssize(replacement) / 4, state_of(predefined::uint32_t)},
        fetched.view(), where, predefined_reduction::replace);
    get_accumulate(*exposed.window, {}, read.view(), where, predefined_reduction::no_op);
    REQUIRE((exposed.close() == target.memory_after(replacement)));
    REQUIRE((fetched.memory == expected_fetched));
    REQUIRE((read.memory == expected_read));
  }
}

TEST_CASE_METHOD(ring, "a long accumulate never cuts a padded pair in two") {
  struct pair {
    short value;
    int index;
  };
  constexpr int count = 30000;
  std::vector<pair> exposed(count, pair{5, 1});
  std::vector<pair> offered(count);
  for (int each = 0; each < count; ++each) offered[each] = {static_cast<short>(each % 11), each};
  const type_state& type = state_of(predefined::short_int);
  const auto window = make_window(comm, window_flavor::create,
                                  {displaced(exposed.data(), 0), count * sizeof(pair), 1}, {});
  fence(*window, 0);
  accumulate(*window, {offered.data(), count, type}, {next, 0, count, type},
             predefined_reduction::maxloc);
  fence(*window, 0);
  close_window(*window);
  int wrong = 0;
  for (int each = 0; each < count; ++each) {
    const pair expected = each % 11 > 5 ? offered[each] : pair{5, 1};
    wrong += exposed[each].value != expected.value || exposed[each].index != expected.index ? 1 : 0;
  }
  REQUIRE(wrong == 0);
}

}  // namespace
}  // namespace mpixx::test
