// Applies an accumulate element by element, and waits for it, which keeps accumulates in order.
#include "mpixx/core/rma/rdma/rdma_atomics.hpp"

#include <cstring>
#include <vector>

#include "mpixx/core/reduce/reduction.hpp"
#include "mpixx/core/rma/completion.hpp"
#include "mpixx/core/rma/rdma/rdma_access.hpp"
#include "mpixx/core/rma/update.hpp"

namespace mpixx::detail {
namespace {

using kind = rdma_atomic::kind;

constexpr std::size_t most_at_once = 64;

/// Logical types count as integers, since they too can be compared and swapped.
bool is_for_atomics(const type_state& type) noexcept {
  return type.element && (type.element_size == 4 || type.element_size == 8) &&
         (kernel_for(predefined_reduction::band, *type.element) != nullptr ||
          kernel_for(predefined_reduction::land, *type.element) != nullptr);
}

/// Gives nothing for an operation that takes a loop of compare-and-swaps.
std::optional<kind> kind_for(const remote_access& access) noexcept {
  if (access.action == window_action::compare_and_swap) return kind::compare_and_swap;
  switch (access.operation) {
    case predefined_reduction::no_op:
      return kind::read;
    case predefined_reduction::replace:
      return kind::write;
    case predefined_reduction::sum:
      return kind::sum;
    case predefined_reduction::band:
      return kind::band;
    case predefined_reduction::bor:
      return kind::bor;
    case predefined_reduction::bxor:
      return kind::bxor;
    default:
      return std::nullopt;
  }
}

/// Applies the elements of one accumulate.
class updater {
 public:
  updater(window_state& window, const remote_access& access)
      : window_{window},
        access_{access},
        record_{window.rdma->targets[access.where.rank]},
        path_{window.comm->engine.transports.network()->connect(
            window.comm->local.member(access.where.rank))} {
    record_.atomics_path = &path_;
    ++record_.updates;
  }
  updater(const updater&) = delete;
  updater& operator=(const updater&) = delete;
  ~updater() {
    --record_.updates;
    note_access_ended(window_, access_.where.rank);
  }

  /// `operand` is null for MPI_NO_OP. The old value is in `before` once `finish` has returned.
  void apply(std::int64_t offset, const std::byte* operand, std::byte* before) {
    const published_part& part = record_.part;
    const std::size_t width = access_.where.type.element_size;
    rdma_atomic atomic{.operation = kind_for(access_).value_or(kind::read),
                       .width = width,
                       .target = {part.memory.address + offset, part.memory.key},
                       .before = before};
    if (operand != nullptr) std::memcpy(atomic.operand.data(), operand, width);
    if (atomic.operation == kind::compare_and_swap) {
      std::memcpy(atomic.compared.data(), operand + width, width);
    }
    start(atomic);
    if (kind_for(access_)) return;
    finish();
    atomic.operation = kind::compare_and_swap;
    const kernel combine = kernel_for(access_.operation, *access_.where.type.element);
    do {
      std::memcpy(atomic.compared.data(), before, width);
      combine(operand, before, atomic.operand.data(), 1);
      start(atomic);
      finish();
    } while (std::memcmp(before, atomic.compared.data(), width) != 0);
  }

  void finish() { await(window_, awaited_); }

 private:
  void start(const rdma_atomic& atomic) {
    window_.comm->engine.wait_until([&] {
      if (window_.targets[access_.where.rank].is_cut_off) return true;
      const bool started =
          awaited_.pending < most_at_once && path_.rdma->update(path_, atomic, awaited_);
      if (started) ++awaited_.pending;
      return started;
    });
  }

  window_state& window_;
  const remote_access& access_;
  rdma_target& record_;
  link& path_;
  awaited_transfers awaited_;
};

}  // namespace

bool try_atomics(window_state& window, const remote_access& access, request* tracker) {
  const type_state& type = access.where.type;
  if (!window.rdma->uses_atomics || !is_for_atomics(type)) return false;
  const std::size_t bytes = access.action == window_action::accumulate
                                ? access.origin.size
                                : access.where.count * type.size;
  const std::size_t width = type.element_size;
  std::vector<std::byte> operands{access.operands.begin(), access.operands.end()};
  if (access.origin.size != 0) {
    operands.resize(bytes);
    pack(access.origin, 0, operands);
  }
  std::vector<std::byte> before(bytes);

  // A card takes only aligned elements, and every part starts aligned. Each other element goes the
  // usual way from every rank.
  std::vector<std::pair<std::int64_t, std::size_t>> unaligned;
  {
    const held_lane held{window.comm->engine};
    await_lock(window, access.where.rank);
    await_overlapping(window, access);
    if (drops_access(window, access.where.rank, tracker)) return true;
    if (window.rdma->targets[access.where.rank].has_shut_out) return false;
    updater network{window, access};
    std::size_t at = 0;
    visit_runs(type, 0, bytes, [&](std::int64_t offset, std::size_t length) {
      for (offset += access.offset; length != 0; length -= width, offset += width, at += width) {
        if (offset % width != 0) {
          unaligned.emplace_back(offset, at);
        } else {
          network.apply(offset, operands.empty() ? nullptr : &operands[at], &before[at]);
        }
      }
    });
    network.finish();
    if (drops_access(window, access.where.rank, tracker)) return true;
  }
  for (const auto& [offset, at] : unaligned) {
    const type_state& element = state_of(*type.element);
    const bool swaps = access.action == window_action::compare_and_swap;
    const buffer origin = swaps || operands.empty() ? buffer{} : buffer{&operands[at], 1, element};
    const buffer result{&before[at], 1, element};
    const target_state& target = window.targets[access.where.rank];
    if (target.locks == nullptr) {
      send_access(window,
                  {swaps ? access.action : window_action::get_accumulate,
                   {access.where.rank, 0, 1, element},
                   offset,
                   origin,
                   result,
                   access.operation,
                   access.operands},
                  nullptr);
    } else if (const buffer memory{target.base + offset, 1, element}; swaps) {
      swap_if_equal(*target.locks, access.operands, memory, result.base);
    } else {
      update(*target.locks, access.operation, origin.base, width, memory, 0, result.base);
    }
  }
  if (!unaligned.empty()) {
    const held_lane held{window.comm->engine};
    complete_accesses(window, access.where.rank, flush_kind::local);
    if (drops_access(window, access.where.rank, tracker)) return true;
  }
  if (access.result.size != 0) unpack(before, access.result, 0);
  return true;
}

}  // namespace mpixx::detail
