// The fabric transport against a stranger's datagrams, and on the double with its whims.
#include <sys/mman.h>

#include <algorithm>
#include <span>
#include <vector>

#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/net/address_record.hpp"
#include "mpixx/core/net/datagram.hpp"
#include "mpixx/core/net/endpoint.hpp"
#include "test/engine/support.hpp"
#include "test/net/double_control.hpp"

namespace mpixx::test {
namespace {

using namespace detail;

/// From pages that are read-only, and that are unmapped afterwards.
void pass_on(ring& all, std::size_t bytes, char value) {
  auto* const start = static_cast<char*>(
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::fill_n(start, bytes, value + all.rank);
  ::mprotect(start, bytes, PROT_READ);
  std::vector<char> got(bytes);
  request receiving = all.world.start_receive(got, from{all.previous});
  all.world.send(std::span<const char>{start, bytes}, to{all.next});
  receiving.wait();
  ::munmap(start, bytes);
  REQUIRE(std::ranges::count(got, value + all.previous) == std::ssize(got));
}

// Were they taken, each would stand in for a datagram that the previous rank has yet to send.
TEST_CASE_METHOD(ring, "datagrams that lack the receiver's key, or are too long, are dropped") {
  const auto record =
      address_record::from(runtime::current()->processes().look_up(rank, "fabric").value_or(""));
  auto stranger = alone([] { return std::make_unique<endpoint>(choose_provider(0)); });
  const fi_addr_t victim = alone([&] { return stranger->resolve(record.address); });
  datagram_header header{.from = comm.local.member(previous), .sequence = 0, .key = record.key ^ 1};
  while (header.sequence < 300) {
    alone([&] {
      const std::size_t size = header.sequence % 50 == 49 ? 5 : sizeof header;
      if (fi_inject(stranger->get(), &header, size, victim) == 0) ++header.sequence;
      stranger->poll();
    });
    std::this_thread::sleep_for(std::chrono::microseconds{200});
  }
  struct : posting {
    void completed(std::size_t /*bytes*/) override { done = true; }
    bool done = false;
  } sending;
  const std::vector<std::byte> too_long(2 * sizeof(datagram_storage) - 5000);
  registration region = alone([&] { return stranger->register_memory(too_long); });
  for (bool posted = false; !sending.done;
       std::this_thread::sleep_for(std::chrono::milliseconds{1})) {
    alone([&] {
      posted = posted || fi_send(stranger->get(), too_long.data(), too_long.size(),
                                 region.descriptor(), victim, sending.context()) == 0;
      stranger->poll();
    });
  }
  for (int each = 0; each < 100; ++each) pass_on(*this, 100, static_cast<char>(each));
  alone([&] {
    region = {};
    stranger.reset();
  });
}

TEST_CASE_METHOD(ring, "memory that is freed and mapped again is registered again") {
  const long registrations = counted("host registrations");
  for (char value = 0; value < 20; ++value) pass_on(*this, 300'000, value);
  CHECK(counted("host registrations") >= registrations + 20);
}

TEST_CASE_METHOD(ring, "what is too large for the provider, or cannot be registered, is cut up") {
  pass_on(*this, (1 << 20) + 1, 1);
  for (const int refusing : {0, 1}) {
    refuse_host_memory(rank == refusing);
    world.barrier();
    for (char value = 0; value < 8; ++value) pass_on(*this, 300'000, value);
  }
  refuse_host_memory(false);
  CHECK(world.allreduce(counted("refused registrations"), std::plus{}) >= 2);
}

TEST_CASE_METHOD(ring, "messages keep their order when completions do not") {
  while (world.allreduce(counted("shuffles") < 10 ? 1 : 0, std::plus{}) != 0) {
    for (int each = 0; each < 200; ++each) world.send(each, to{next});
    for (int each = 0; each < 200; ++each) REQUIRE(world.receive<int>(from{previous}) == each);
  }
  CHECK(counted("refused posts") > 0);
}

}  // namespace
}  // namespace mpixx::test
