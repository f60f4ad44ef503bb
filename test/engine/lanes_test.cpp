// Communicators that have side lanes, alone and beside each other. With no threads, or over a
// network, the same programs run on the main lane.
#include <atomic>
#include <numeric>
#include <random>
#include <vector>

#include "mpixx/core/engine/lane.hpp"
#include "test/engine/support.hpp"

namespace mpixx::test {
namespace {

struct rings : ring {
  rings() {
    for (int each = 0; each < 4; ++each) others.push_back(world.duplicate());
  }

  std::vector<communicator> others;
};

TEST_CASE_METHOD(rings, "communicators made in a row get different lanes, if threads may call") {
  const bool apart = has_threads() && comm.engine.transports.is_local(comm.local.member(next));
  CHECK((&others[0].state().message_lane() != &others[1].state().message_lane()) == apart);
  CHECK((&others[0].state().message_lane() != &comm.engine) == apart);
}

TEST_CASE_METHOD(rings, "a wait on one communicator moves the messages and collectives of others") {
  const std::vector<int> large(300000, rank);
  std::vector<int> got(large.size());
  request barrier = others[2].start_barrier();
  request sending = others[0].start_send(large, to{next});
  request receiving = others[0].start_receive(got, from{previous});
  // The token goes round only as each rank's other operations end.
  if (rank == 0) {
    barrier.wait();
    receiving.wait();
    others[1].send(rank, to{next});
    CHECK(others[1].receive<int>(from{previous}) == previous);
  } else {
    CHECK(others[1].receive<int>(from{previous}) == previous);
    while (!receiving.test()) {
    }
    others[1].send(rank, to{next});
  }
  CHECK((got == std::vector<int>(large.size(), previous)));
}

TEST_CASE_METHOD(rings, "threads on their own communicators get their own messages, by any wait") {
  std::atomic<int> wrong = 0;
  const auto talk = [&](int label) {
    const communicator& own = others[label];
    const communicator& shared = world;
    std::mt19937 random{static_cast<std::uint32_t>(label)};
    for (int round = 0; round < 300; ++round) {
      // Long enough for the peer to tie its lane, and to sleep.
      if (round % 100 == rank) std::this_thread::sleep_for(std::chrono::milliseconds{3});
      std::vector<int> sent(random() % 8 == 0 ? 1 << random() % 17 : 2);
      std::iota(sent.begin(), sent.end(), round * label);
      std::vector<int> got(sent.size());
      int word = 0;
      std::vector<request> all;
      all.push_back(own.start_receive(got, from{previous}));
      all.push_back(own.start_send(sent, to{next}));
      if (random() % 4 == 0) {
        all.push_back(shared.start_receive(word, from{previous}, tag{label}));
        all.push_back(shared.start_send(round, to{next}, tag{label}));
      }
      const auto way = random() % 3;
      while (way == 0 && wait_any(all)) {
      }
      for (request& each : all) {
        while (way == 1 && !each.test()) {
        }
        each.wait();
      }
      wrong += got == sent && (all.size() == 2 || word == round) ? 0 : 1;
    }
  };
  {
    std::vector<std::jthread> threads;
    for (int label = 1; has_threads() && label < 4; ++label) threads.emplace_back(talk, label);
    talk(0);
  }
  REQUIRE(wrong == 0);
}

TEST_CASE_METHOD(rings, "a send whose request was freed arrives among later ones") {
  static const std::vector<int> large(100000, 7);
  others[3].start_send(large, to{next}).detach();
  request later = others[3].start_send(rank, to{next});
  CHECK((others[3].receive<std::vector<int>>(from{previous}) == large));
  CHECK(others[3].receive<int>(from{previous}) == previous);
}

}  // namespace
}  // namespace mpixx::test
