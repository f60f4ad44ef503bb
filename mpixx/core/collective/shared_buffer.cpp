// Maps a communicator's shared buffer, and runs its rounds.
#include "mpixx/core/collective/shared_buffer.hpp"

#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/spin.hpp"
#include "mpixx/core/debug/wait_report.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail::collective {
namespace {

/// Each shared buffer takes one of the 65,530 mappings that Linux allows a process.
constexpr int most_buffers = 1024;
constinit std::atomic<int> buffers_mapped = 0;

static_assert(shared_range::reserved_bytes == sizeof(shared_buffer::header));

std::size_t bytes_before_areas(std::size_t ranks) noexcept {
  return ((2 * ranks + 1) * sizeof(shared_buffer::header) + 4095) / 4096 * 4096;
}

std::size_t bytes_for(std::size_t ranks) noexcept {
  return bytes_before_areas(ranks) + shared_buffer::areas_each * ranks * shared_buffer::area_bytes;
}

}  // namespace

bool shared_buffer::suits(const comm_state& comm) {
  const auto ranks = static_cast<std::size_t>(comm.size());
  // An area must hold a piece for every rank, even of the widest elements.
  const std::size_t most = std::min<std::size_t>(setting{"MPIXX_BOARD_RANKS"}.number(), 128);
  if (comm.is_inter() || ranks < 2 || ranks > most) return false;
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (!comm.engine.transports.is_local(comm.local.member(rank))) return false;
  }
  return true;
}

std::uint64_t shared_buffer::allocate(const comm_state& comm) noexcept try {
  return buffers_mapped < most_buffers
             ? comm.engine.transports.local().memory().allocate(bytes_for(comm.size()))
             : 0;
} catch (const std::exception&) {
  return 0;
}

std::shared_ptr<shared_buffer> shared_buffer::attach(const comm_state& comm,
                                                     std::uint64_t offset) noexcept try {
  return offset != 0 && buffers_mapped < most_buffers
             ? std::make_shared<shared_buffer>(comm, offset)
             : nullptr;
} catch (const std::exception&) {
  return nullptr;
}

shared_buffer::shared_buffer(const comm_state& comm, std::uint64_t offset)
    : rank{comm.rank},
      size{comm.size()},
      comm_{comm},
      lane_{comm.engine},
      memory_{lane_.transports.local().memory(), offset,
              lane_.transports.local().memory().map(offset, bytes_for(size))},
      headers_{reinterpret_cast<header*>(memory_.data() + shared_range::reserved_bytes)},
      areas_{memory_.data() + bytes_before_areas(size)} {
  for (int other = 0; other < size; ++other) {
    if (other != rank)
      others_.push_back(&lane_.transports.local().control_block_of(comm.local.member(other).rank));
  }
  ++buffers_mapped;
}

shared_buffer::~shared_buffer() { --buffers_mapped; }

bool shared_buffer::holds() noexcept {
  // Pairs with the release in `end_round`.
  while (awaited_ < size && (awaited_ == rank ||
                             header_of(awaited_).round.load(std::memory_order_acquire) == round_)) {
    ++awaited_;
  }
  return awaited_ == size;
}

void shared_buffer::explain(wait_account& account) const {
  for (int other = 0; other < size; ++other) {
    if (header_of(other).round.load(std::memory_order_relaxed) == round_) continue;
    account.for_process(comm_.local.member(other),
                        "to take part on " + describe_communicator(comm_.context.value()));
  }
}

void shared_buffer::end_round() {
  ++round_;
  header_of(rank).round.store(round_, std::memory_order_release);
  awaited_ = 0;
  lane_.wait_for_neighbors(
      *this, [this] { return holds(); }, [this](wait_account& account) { explain(account); });
  prefetch_for_write(&header_of(rank, 1));
  // The last rank to arrive never sleeps, so it always wakes the others here.
  for (control_block* other : others_) {
    if (other->asleep.anyone_listening()) [[unlikely]] {
      other->wake();
    }
  }
  // A rank that always arrives last never waits, so it would otherwise never poll.
  if (round_ % 256 == 0) lane_.progress();
}

}  // namespace mpixx::detail::collective
