// The native file.
#include <ranges>
#include <stdexcept>
#include <string>

#include "test/native/world.hpp"

using mpixx::at;
using mpixx::errc;
using mpixx::file;
using mpixx::file_pointer;

namespace {

struct file_ring : ring {
  using enum mpixx::open_mode;

  std::string name = scratch_name();
  file shared{comm, name, read_write | create | truncate};

  /// The whole file, once everyone has written.
  [[nodiscard]] std::vector<int> contents() const {
    shared.set_view<int>();
    return shared.read_all(std::vector<int>(1000), at{0});
  }
};

}  // namespace

TEST_CASE_METHOD(file_ring, "a file is written at offsets and read back in every form") {
  shared.set_view<int>();
  const std::vector<int> mine = ascending(4, 4 * rank);
  shared.write(mine[0], at{4 * rank});
  shared.start_write(mine[1] + 0, at{4 * rank + 1}).wait();
  shared.write_all(std::span{mine}.subspan(2, 1), at{4 * rank + 2});
  shared.start_write_all(mine | std::views::drop(3), at{4 * rank + 3}).wait();
  CHECK(contents() == ascending(4 * size, 0));
  CHECK(shared.size() == 16 * size);

  std::vector<int> got(4);
  CHECK(mpixx::count_in<int>(shared.read(got | std::views::reverse, at{4 * size - 2})) == 2);
  CHECK(got == std::vector{0, 0, 4 * size - 1, 4 * size - 2});
  CHECK(shared.start_read(int{}, at{3}).get() == 3);
  CHECK(shared.start_read_all(std::vector<int>(2), at{rank}).get() == ascending(2, rank));
  CHECK(error_of([&] { return shared.read(particle{}, at{4 * size - 1}); }) == errc::type);
  CHECK(error_of([&] { return shared.read(int{}, at{4 * size}); }) == errc::io);
}

TEST_CASE_METHOD(file_ring, "the shared pointer orders a collective write by rank") {
  shared.write_all(ascending(rank + 1, rank * (rank + 1) / 2), file_pointer::shared);
  const int total = size * (size + 1) / 2;
  comm.barrier();
  CHECK(shared.tell(file_pointer::shared).index == 4 * total);
  CHECK(contents() == ascending(total, 0));
  shared.seek(at{total - 1});
  CHECK(shared.read(int{}) == total - 1);
  CHECK(shared.tell().index == total);
}

TEST_CASE_METHOD(file_ring, "each rank writes its block of an array, and a rank may have none") {
  const bool idle = size > 1 && rank == size - 1;
  const int columns = std::max(size - 1, 1);
  shared.set_view<int>(0, {2, columns}, {0, rank}, {2, idle ? 0 : 1});
  shared.write_all(idle ? std::vector<int>{} : std::vector{rank, columns + rank});
  CHECK(contents() == ascending(2 * columns, 0));
}

TEST_CASE_METHOD(file_ring, "aggregates lie in a file without their padding") {
  shared.set_view<particle>(3);
  shared.write_all(particle{{1, 2, 3}, rank, 'p'}, at{rank});
  shared.sync();
  CHECK(shared.size() == 3 + 29 * size);
  CHECK(shared.read(particle{}, at{next.rank}) == particle{{1, 2, 3}, next.rank, 'p'});
}

TEST_CASE_METHOD(file_ring, "a file closes for every copy, and its errors are exceptions") {
  const file copy = shared;
  shared.resize(100);
  shared.close();
  CHECK(error_of([&] { return copy.size(); }) == errc::file);
  CHECK(error_of([&] { return file{}.size(); }) == errc::file);
  CHECK(error_of([&] { file{comm, name, read_only}.write(1); }) == errc::read_only);
  CHECK(error_of([&] { return file{comm, name, write_only | create | exclusive}; }) ==
        errc::file_exists);
  CHECK(file(comm, name, write_only | append).tell().index == 100);
  CHECK(file(comm, name, write_only | truncate | delete_on_close).size() == 0);
  CHECK(error_of([&] { return file{comm, name, read_only}; }) == errc::no_such_file);
}

TEST_CASE_METHOD(file_ring, "a file that an exception destroys waits for nobody") {
  try {
    const file abandoned{comm, name, write_only | create};
    if (rank != 0) CHECK(comm.receive<int>(mpixx::from{0}) == 1);
    throw std::runtime_error{"in turn"};
  } catch (const std::runtime_error&) {
    for (int other = 1; rank == 0 && other < size; ++other) comm.send(1, mpixx::to{other});
  }
}
