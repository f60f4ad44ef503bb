// A rank that uses only the job interface. Its argument says what rank 1 does after joining,
// or is `everyone` for a look at all ranks' records.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string>

#include "mpixx/core/boot/job.hpp"

namespace {

using mpixx::detail::job;

/// Makes an address record that holds every byte value, and is longer than one PMI value can be.
std::string record_of(int rank) {
  std::string record;
  for (int i = 0; i < 1500; ++i) record += static_cast<char>(i + rank);
  return record;
}

bool records_arrive(job& world) {
  world.publish("record", record_of(world.rank()));
  world.publish("empty", "");
  world.barrier();
  const int next = (world.rank() + 1) % world.size();
  return world.look_up(next, "record") == record_of(next) && world.look_up(next, "empty") == "";
}

/// Starts up as the library does, and looks up every rank. Without `waits`, as under sessions, it
/// first asks for its own record, which needs no other rank.
bool all_records_arrive(job& world, bool waits) {
  world.publish("record", record_of(world.rank()));
  if (!waits && world.look_up(world.rank(), "record") != record_of(world.rank())) return false;
  world.announce_ready();
  waits ? world.await_all_ready() : world.barrier();
  for (int rank = 0; rank < world.size(); ++rank) {
    if (world.look_up(rank, "record") != record_of(rank)) return false;
  }
  return true;
}

void misbehave(job& world, const std::string& action, const char* argument) {
  if (action == "abort") world.abort(std::stoi(argument));
  if (action == "exit") std::exit(std::stoi(argument));
  if (action == "die") std::raise(std::stoi(argument));
  if (action == "hang") ::pause();
  if (action == "start" && ::fork() == 0) ::execl(argument, argument, nullptr);
  if (action == "fork" && ::fork() == 0) {
    world.leave();
    ::_exit(0);
  }
  ::wait(nullptr);
}

}  // namespace

int main(int count, char** words) try {
  const auto world = job::join();
  if (count > 2 && words[1] == std::string{"everyone"}) {
    if (!all_records_arrive(*world, words[2] == std::string{"waits"})) world->abort(99);
    world->leave();
    return 0;
  }
  std::printf("rank %d of %d, program %d, %zu local\n", world->rank(), world->size(),
              world->program_number(), world->local_ranks().size());
  world->barrier();
  if (count > 1 && world->rank() == 1) misbehave(*world, words[1], words[2]);
  if (!records_arrive(*world)) world->abort(99);
  world->leave();
} catch (const std::exception& problem) {
  std::fprintf(stderr, "%s\n", problem.what());
  return 1;
}
