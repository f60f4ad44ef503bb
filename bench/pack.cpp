// Times packing and unpacking against hand-written loops, in fragments as a message would go.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <vector>

#include "mpixx/type/detail/copy.hpp"
#include "mpixx/type/transmittable.hpp"

namespace {

using mpixx::datatype;
using mpixx::predefined;
using numbers = std::vector<std::int64_t>;

constexpr std::size_t fragment = 32768;

struct particle {
  std::array<double, 3> position;
  double skipped;
  int id;
  char kind;
  double mass;
};

template <class Work>
double microseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  asm volatile("" ::: "memory");  // Keeps the compiler from dropping the stores.
  const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
  return taken.count();
}

/// Takes the least of many alternating runs, which other load on the machine disturbs least.
template <class Library, class Hand>
void compare(const char* name, const char* direction, Library library, Hand hand) {
  double ours = 1e9;
  double theirs = 1e9;
  for (int run = 0; run < 500; ++run) {
    ours = std::min(ours, microseconds(library));
    theirs = std::min(theirs, microseconds(hand));
  }
  std::printf("%-8s %-7s %8.1f us  by hand %8.1f us  ratio %.2f\n", name, direction, ours, theirs,
              ours / theirs);
}

/// `each_field(data, move)` calls `move` on every field, in order.
template <class T, class Fields>
void measure(const char* name, std::vector<T> data, std::int64_t count, const datatype& type,
             Fields each_field) {
  const mpixx::detail::buffer view{data.data(), count, type.commit().state()};
  std::vector<std::byte> packed(view.size);
  const auto in_fragments = [&](auto step) {
    for (std::size_t done = 0; done < view.size; done += fragment) {
      step(done, std::span{packed}.subspan(done, std::min(fragment, view.size - done)));
    }
  };
  const auto by_hand = [&](auto move) {
    each_field(data.data(), [move, cursor = packed.data()](auto& field) mutable {
      move(field, cursor);
      cursor += sizeof field;
    });
  };
  compare(
      name, "pack", [&] { in_fragments([&](auto at, auto part) { pack(view, at, part); }); },
      [&] { by_hand([](auto& field, std::byte* to) { std::memcpy(to, &field, sizeof field); }); });
  compare(
      name, "unpack", [&] { in_fragments([&](auto at, auto part) { unpack(part, view, at); }); },
      [&] { by_hand([](auto& field, std::byte* at) { std::memcpy(&field, at, sizeof field); }); });
}

}  // namespace

template <>
struct mpixx::type_map<particle> {
  static constexpr auto members(const particle& p) {
    return std::tie(p.position, p.id, p.kind, p.mass);
  }
};

int main() {
  constexpr std::int64_t blocks = 131072;
  measure("vector", std::vector<double>(2 * blocks, 1), 1,
          datatype::vector(blocks, 1, 2, predefined::double_), [](double* data, auto move) {
            for (std::int64_t i = 0; i < blocks; ++i) move(data[2 * i]);
          });

  constexpr std::int64_t edge = 128;
  measure("face", std::vector<double>(edge * edge * edge, 1), 1,
          datatype::subarray(numbers{edge, edge, edge}, numbers{edge, edge, 1}, numbers{0, 0, 0},
                             mpixx::array_order::c, predefined::double_),
          [](double* data, auto move) {
            for (std::int64_t i = 0; i < edge * edge; ++i) move(data[i * edge]);
          });

  constexpr std::int64_t particles = 16384;
  measure("structs", std::vector<particle>(particles), particles, datatype::of<particle>(),
          [](particle* data, auto move) {
            for (particle& p : std::span{data, particles}) {
              move(p.position);
              move(p.id);
              move(p.kind);
              move(p.mass);
            }
          });
}
