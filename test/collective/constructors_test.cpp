// Every way of making a communicator.
#include <sched.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <functional>
#include <memory>
#include <vector>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/comm/detail/point_to_point.hpp"
#include "mpixx/core/comm/session_state.hpp"
#include "mpixx/core/topology/hardware.hpp"
#include "test/collective/world.hpp"

namespace mpixx::test {
namespace {

using detail::blocks;
using detail::buffer;
using detail::comm_state;
using detail::split_kind;
namespace collective = detail::collective;
using ranks = std::vector<int>;

/// The world ranks that answer on a communicator, which is thereby shown to work.
ranks reached(const std::shared_ptr<comm_state>& comm) {
  if (!comm) return {};
  ranks found(comm->remote.size());
  collective::run(*comm,
                  collective::allgather{buffer::of_bytes(&world().rank, sizeof(int)),
                                        blocks{buffer::of_bytes(found.data(), sizeof(int))}});
  for (int rank = 0; rank < comm->remote.size(); ++rank) {
    REQUIRE(comm->remote.translate(rank, world().local) == found[rank]);
  }
  return found;
}

ranks world_ranks(const std::function<bool(int)>& wanted, bool descending = false) {
  ranks chosen;
  for (int rank = 0; rank < world().size(); ++rank) {
    if (wanted(rank)) chosen.insert(descending ? chosen.begin() : chosen.end(), rank);
  }
  return chosen;
}

bool any(int /*rank*/) { return true; }
bool has_my_parity(int rank) { return rank % 2 == world().rank % 2; }

/// Gives each rank a different next context id, so that using the wrong rank's id fails.
void skew_contexts() {
  for (int each = 0; each < world().rank; ++each) const detail::context_id wasted;
}

TEST_CASE("a duplicate has the same ranks and its own messages") {
  skew_contexts();
  const auto copy = duplicate(world(), {{"key", "value"}});
  CHECK(reached(copy) == world_ranks(any));
  CHECK(copy->hints.get("key") == "value");
  const int next = (world().rank + 1) % world().size();
  request sent = start_send(*copy, {}, next, 1, send_mode::standard);
  probe(*copy, any_source, 1);
  CHECK(!try_probe(world(), any_source, any_tag));
  status result;
  receive(*copy, {}, any_source, 1, result);
  sent.wait();
}

TEST_CASE("nonblocking duplicates may complete in any order") {
  auto first = start_duplicate(world());
  auto second = start_duplicate(world());
  (world().rank % 2 == 0 ? first : second).completion.wait();
  (world().rank % 2 == 0 ? second : first).completion.wait();
  CHECK(reached(second.made) == world_ranks(any));
  CHECK(reached(first.made) == world_ranks(any));
}

TEST_CASE("a split orders each color by key, and then by rank") {
  const int rank = world().rank;
  CHECK(reached(split(world(), rank % 2, -rank)) == world_ranks(has_my_parity, true));
  CHECK(reached(split(world(), rank == 0 ? undefined : 9, 0)) ==
        world_ranks([&](int other) { return rank != 0 && other != 0; }));
  CHECK(split(world(), -5, 0)->size() == world().size());
}

TEST_CASE("the ranks of one machine share memory, whatever the transport") {
  const ranks sharing = world_ranks(any);
  CHECK(reached(split_type(world(), split_kind::shared, 0, {})) == sharing);
  CHECK(reached(split_type(world(), split_kind::hardware_guided, 0,
                           {{"mpi_hw_resource_type", "mpi_shared_memory"}})) == sharing);
  CHECK(reached(split_type(world(), split_kind::resource_guided, 0,
                           {{"mpi_pset_name", "mpi://SELF"}})) == ranks{world().rank});
  CHECK(!split_type(world(), split_kind::hardware_guided, 0, {{"mpi_hw_resource_type", "Moon"}}));
  CHECK(!split_type(world(), split_kind::none, 0, {}));
  CHECK(outcome_of([] { split_type(world(), split_kind{5}, 0, {}); }) == errc::arg);
}

TEST_CASE("a split knows a process set by the names that a session does") {
  const auto split_by_set = [](const char* name) {
    return split_type(world(), split_kind::resource_guided, 0, {{"mpi_pset_name", name}});
  };
  CHECK(!split_by_set("mpi://MOON"));
  for (const char* name : {"mpi://WORLD", "mpi://world", "MPI://Self"}) {
    const auto made = split_by_set(name);
    REQUIRE(made);
    CHECK(made->local == members_of(*detail::runtime::current(), name));
  }
}

TEST_CASE("a new communicator belongs to the session of its parent") {
  const auto session =
      std::make_shared<detail::session_state>(info{{"thread_level", "MPI_THREAD_SINGLE"}});
  const auto parent = create_from_group(world().engine, session->members_of("mpi://WORLD"), "");
  for (const auto& made :
       {parent, duplicate(*parent), split(*parent, 0, 0), create(*parent, world().local),
        create_group(*parent, world().local, 0)}) {
    CHECK(made->local.session == session);
    CHECK(made->remote.session == session);
  }
  CHECK(create_group(world(), parent->local, 0)->local.session == nullptr);
  session->close();
}

TEST_CASE("ranks are split by the processor that they are bound to") {
  cpu_set_t before;
  REQUIRE(::sched_getaffinity(0, sizeof before, &before) == 0);
  int processor = 0;
  while (!CPU_ISSET(processor, &before)) ++processor;
  cpu_set_t single{};
  CPU_SET(processor, &single);
  REQUIRE(::sched_setaffinity(0, sizeof single, &single) == 0);
  ranks processors(world().size());
  collective::run(world(),
                  collective::allgather{buffer::of_bytes(&processor, sizeof(int)),
                                        blocks{buffer::of_bytes(processors.data(), sizeof(int))}});
  const ranks sharing = world_ranks([&](int rank) { return processors[rank] == processor; });

  CHECK(detail::hardware_resources().get("hwloc://PU") == "true");
  for (const char* name : {"hwloc://PU", "pu"}) {
    CHECK(reached(split_type(world(), split_kind::hardware_guided, 0,
                             {{"mpi_hw_resource_type", name}})) == sharing);
  }
  const auto part = split_type(world(), split_kind::hardware_unguided, 0, {});
  CHECK((part != nullptr) == (std::ssize(sharing) < world().size()));
  if (part) {
    CHECK(std::ranges::includes(reached(part), sharing));
    CHECK(part->size() < world().size());
    CHECK(part->hints.get("mpi_hw_resource_type").value().starts_with("hwloc://"));
  }
  ::sched_setaffinity(0, sizeof before, &before);
}

TEST_CASE("communicators are made from disjoint groups") {
  const ranks mine = world_ranks(has_my_parity, true);
  const group members = world().local.include(mine);
  CHECK(reached(create(world(), members)) == mine);
  CHECK(reached(create_group(world(), members, largest_tag)) == mine);
  CHECK(reached(create_from_group(world().engine, members, "parity")) == mine);
  CHECK(!create(world(), group{}));
  CHECK(!create_group(world(), group{}, 0));
  if (world().size() == 1) return;
  comm_state& self = *detail::runtime::current()->self();
  CHECK(outcome_of([&] { create(self, world().local); }) == errc::group);
  const group differing = world().local.include(world_ranks(any, world().rank == 0));
  CHECK(outcome_of([&] { create(world(), differing); }) == errc::group);
}

TEST_CASE("groups that overlap may use one tag in turn") {
  const int last = world().size() - 1;
  for (int other = 0; other < last; ++other) {
    if (world().rank != other && world().rank != last) continue;
    const ranks pair{other, last};
    CHECK(reached(create_group(world(), world().local.include(pair), 0)) == pair);
    CHECK(reached(create_from_group(world().engine, world().local.include(pair), "")) == pair);
  }
}

TEST_CASE("intercommunicators are made, duplicated, split and merged") {
  if (world().size() == 1) return;
  const int lower = world().size() / 2;
  const bool is_lower = world().rank < lower;
  const auto is_remote = [&](int rank) { return (rank < lower) != is_lower; };
  const auto inter = divided_world(lower);
  CHECK(reached(inter) == world_ranks(is_remote));
  CHECK(reached(duplicate(*inter)) == world_ranks(is_remote));
  CHECK(reached(split(*inter, 3, -world().rank)) == world_ranks(is_remote, true));
  CHECK(!split(*inter, is_lower ? 0 : 1, 0));
  CHECK(reached(create(*inter, inter->local.include(ranks{0}))) ==
        (inter->rank == 0 ? ranks{is_lower ? lower : 0} : ranks{}));
  CHECK(reached(create_inter_from_groups(world().engine, inter->local, inter->size() - 1,
                                         inter->remote, inter->remote.size() - 1, "halves")) ==
        world_ranks(is_remote));

  CHECK(reached(merge(*inter, !is_lower)) == world_ranks(any));
  CHECK(reached(merge(*inter, true)) == world_ranks(any));
  CHECK(reached(merge(*inter, is_lower)).front() == lower);
  CHECK(outcome_of([] { merge(world(), false); }) == errc::comm);
}

TEST_CASE("a leader's bad argument fails its whole group") {
  CHECK(outcome_of([] { create_inter(world(), 0, &world(), world().size(), 0); }) == errc::rank);
  CHECK(outcome_of([] { create_inter(world(), 0, &world(), 0, 0); }) == errc::rank);
  CHECK(outcome_of([] { create_inter(world(), 0, nullptr, 0, 0); }) == errc::comm);
}

TEST_CASE("100,000 communicators can be alive at once") {
  std::vector<std::shared_ptr<comm_state>> alive;
  for (int batch = 0; batch < 100; ++batch) {
    // Context ids are each process's own, so most need no messages to be used up.
    comm_state& parent = batch % 33 == 0 ? world() : *detail::runtime::current()->self();
    std::vector<detail::pending_duplicate> pending(1000);
    for (auto& each : pending) each = start_duplicate(parent);
    for (auto& each : pending) {
      each.completion.wait();
      alive.push_back(each.made);
    }
  }
  CHECK(reached(alive.front()) == world_ranks(any));
  CHECK(reached(alive.back()) == world_ranks(any));
}

}  // namespace
}  // namespace mpixx::test
