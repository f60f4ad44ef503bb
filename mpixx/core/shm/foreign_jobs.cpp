// Shares memory with the processes of other jobs on this machine.
//
// Each end maps the other's arena, so what a process sent outlasts it.
#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <fstream>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/shm/shared_memory.hpp"
#include "mpixx/core/transport/contact.hpp"

namespace mpixx::detail {
namespace {

/// Gives a number that is equal in processes of one boot, user and PID namespace, or else 0.
std::uint64_t identify_machine() {
  std::string boot;
  struct stat processes{};
  if (!(std::ifstream{"/proc/sys/kernel/random/boot_id"} >> boot) ||
      ::stat("/proc/self/ns/pid", &processes) != 0) {
    return 0;
  }
  return std::hash<std::string>{}(
      text("{} {} {} {}", boot, processes.st_ino, ::geteuid(), ::getegid()));
}

}  // namespace

void shared_memory::describe(contact& own) const {
  static const std::uint64_t machine = identify_machine();
  own.machine = machine;
  own.signature = own_.identity.signature;
  own.pid = own_.identity.pid;
  own.control_block_offset = reinterpret_cast<std::byte*>(&own_) - memory_->start().data();
  memory_->describe(own);
}

void shared_memory::introduce(const contact& other) {
  std::erase_if(foreign_arenas_, [](const auto& each) { return each.second.expired(); });
  std::shared_ptr<const arena> memory = foreign_arenas_[other.arena_inode].lock();
  if (!memory) foreign_arenas_[other.arena_inode] = memory = std::make_shared<arena>(other);
  mapping start = memory->map(0, other.arena_start_bytes);
  auto& block = start.at<control_block>(other.control_block_offset);
  foreign_processes_.try_emplace(other.process, foreign_process{.memory = std::move(memory),
                                                                .start = std::move(start),
                                                                .block = &block,
                                                                .path = nullptr});
}

local_link& shared_memory::connect_foreign(process_id other) {
  foreign_process& found = foreign_processes_.at(other);
  if (!found.path) {
    if (!found.memory) fail(errc::proc_aborted, "rank {} of another job has ended", other.rank);
    found.path = std::make_unique<local_link>(setup_, other, *found.block, *found.memory);
  }
  return *found.path;
}

presence shared_memory::check_on(process_id other) {
  foreign_process& found = foreign_processes_.at(other);
  const bool dead = ::kill(found.block->identity.pid, 0) != 0 && errno == ESRCH;
  // Pairs with the release in `set_left`.
  const bool left = found.block->left.load(std::memory_order_acquire);
  if (!dead) return left ? presence::left : presence::present;
  if (inbox_.has_packet()) return presence::present;
  if (found.path) {
    if (found.path->reads_ring() && found.path->has_packet()) return presence::present;
    stop_polling(*found.path);
    found.path->let_go();
  }
  found.start = {};
  found.memory.reset();
  return left ? presence::exited : presence::died;
}

}  // namespace mpixx::detail
