// Checks an access, then carries it out on mapped memory or sends it to its target.
#include "mpixx/window/detail/access.hpp"
#include "mpixx/core/base/findings.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/type_object.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/reduce/reduction.hpp"
#include "mpixx/core/rma/conflicts.hpp"
#include "mpixx/core/rma/failures.hpp"
#include "mpixx/core/rma/rdma/rdma_atomics.hpp"
#include "mpixx/core/rma/remote_access.hpp"
#include "mpixx/core/rma/update.hpp"

namespace mpixx::detail {
namespace {

/// An access that has passed its checks.
struct located {
  target_state& target;
  std::int64_t offset;  ///< In bytes from the target's base.
  std::size_t bytes;

  [[nodiscard]] bool is_mapped() const noexcept { return target.locks != nullptr; }
  [[nodiscard]] buffer memory(const place& where) const noexcept {
    return {displaced(target.base, offset), where.count, where.type};
  }
};

[[noreturn, gnu::cold, gnu::noinline]] void refuse_epoch(window_state& window, int rank) {
  blame_faults_for_closed_epoch(window);
  const bool other_targets = window.started || window.locked_targets != 0;
  fail(errc::rma_sync,
       "{} rank {}\n"
       "  open one with MPI_Win_fence, MPI_Win_start, MPI_Win_lock or MPI_Win_lock_all",
       other_targets ? "the open epoch does not include" : "no access epoch is open for", rank);
}

[[noreturn, gnu::cold, gnu::noinline]] void refuse_range(const target_state& target,
                                                         const place& where) {
  if (where.displacement < 0) fail(errc::disp, "invalid displacement {}", where.displacement);
  const auto [lower, upper] = footprint_of(where.count, where.type);
  const __int128_t offset = __int128_t{where.displacement} * target.unit;
  fail(errc::rma_range,
       "bytes {} to {} are outside the window of rank {}, which has {} bytes\n"
       "  the displacement is {}, in that rank's units of {} bytes",
       offset + lower, offset + upper - 1, where.rank, target.size, where.displacement,
       target.unit);
}

[[gnu::noinline]] void check_attached(window_state& window, const place& where) {
  if (where.rank != window.comm->rank) {
    // The target checks the address, but the footprint must not overflow there.
    static_cast<void>(footprint_of(where.count, where.type));
    return;
  }
  const std::scoped_lock held{window.comm->engine};
  if (const auto missing =
          window.regions.find_unattached(where.displacement, where.count, where.type)) {
    fail(errc::rma_range, "{}", window.regions.explain(*missing, where.rank));
  }
}

[[gnu::always_inline]] inline located locate(window_state& window, const place& where) {
  target_state& target = target_of(window, where.rank);
  std::int64_t bytes = 0;
  if (where.count < 0 || !where.type.committed ||
      __builtin_mul_overflow(where.count, where.type.size, &bytes)) [[unlikely]] {
    refuse_buffer(&where, where.count, where.type);
  }
  if (target.right.load(std::memory_order_relaxed) == access_right::none) {
    if (!window.fence_open.load(std::memory_order_relaxed)) refuse_epoch(window, where.rank);
    window.fence_used.store(true, std::memory_order_relaxed);
  }
  std::int64_t offset = where.displacement;
  if (window.flavor == window_flavor::dynamic) {
    check_attached(window, where);
  } else if (where.displacement < 0 ||
             (bytes != 0 && (__builtin_mul_overflow(where.displacement, target.unit, &offset) ||
                             !fits(target, offset, where.count, where.type)))) [[unlikely]] {
    refuse_range(target, where);
  }
  return {target, offset, static_cast<std::size_t>(bytes)};
}

/// As with a send and its receive, the side that gets the data may have room for more.
void check_room(std::string_view from, std::size_t bytes, std::string_view to, std::size_t room) {
  if (bytes > room) [[unlikely]] {
    fail(errc::truncate, "the {} describes {} bytes, and the {} has room for only {}", from, bytes,
         to, room);
  }
}

[[gnu::noinline]] void check_elements(std::string_view side, const type_state& type,
                                      const type_state& target) {
  if (type.element == target.element) return;
  fail(errc::type, "the {} is made of {} and the target of {}, but an accumulate needs one type",
       side, type.element ? name_of(*type.element) : "several types",
       name_of(target.element.value_or(predefined::byte)));
}

void check_elements(std::string_view side, const buffer& data, const type_state& target) {
  if (data.type != &target && data.size != 0) check_elements(side, *data.type, target);
}

/// Applies `update` to buffers of any layout, in pieces that stay in the cache. `result` may be
/// empty.
[[gnu::noinline]] void update_in_pieces(target_locks& locks, predefined_reduction operation,
                                        const buffer& origin, const buffer& result,
                                        const buffer& target, std::size_t bytes) {
  std::array<std::byte, 8192> packed;
  std::array<std::byte, 8192> before;
  const std::size_t step = packed.size() - packed.size() % target.type->element_size;
  for (std::size_t offset = 0; offset < bytes; offset += step) {
    const std::size_t size = std::min(step, bytes - offset);
    if (origin.size != 0) pack(origin, offset, {packed.data(), size});
    update(locks, operation, packed.data(), size, target, offset,
           result.size != 0 ? before.data() : nullptr);
    if (result.size != 0) unpack({before.data(), size}, result, offset);
  }
}

[[gnu::always_inline]] inline void combine(window_state& window, window_action action,
                                           const buffer& origin, const buffer& result,
                                           const place& where, const located& found,
                                           predefined_reduction operation, request* tracker) {
  const std::size_t bytes = action == window_action::accumulate ? origin.size : found.bytes;
  if (bytes == 0) return;
  if (window.rdma &&
      try_atomics(window, {action, where, found.offset, origin, result, operation}, tracker))
    return;
  if (!found.is_mapped()) {
    send_access(window, {action, where, found.offset, origin, result, operation}, tracker);
  } else if (origin.is_host_run() && result.is_host_run()) {
    update(*found.target.locks, operation, origin.first(), bytes, found.memory(where), 0,
           result.size != 0 ? result.first() : nullptr);
  } else {
    update_in_pieces(*found.target.locks, operation, origin, result, found.memory(where), bytes);
  }
}

/// Records an access if MPIXX_CHECK is set, and otherwise costs one branch.
[[gnu::always_inline]] inline void record_if_checked(window_state& window, access_kind kind,
                                                     const buffer& local, const place& where,
                                                     const located& found, const request* tracker) {
  if (inspecting.checks) [[unlikely]] {
    const std::size_t bytes = std::min(found.bytes, local.size);
    record_access(window, kind, local, where, found.offset, bytes, tracker != nullptr);
  }
}

/// Sets a finished request, which a remote access replaces. Returns false for `proc_null`.
bool begin(const place& where, request* tracker) noexcept {
  if (tracker != nullptr) *tracker = request::finished();
  return where.rank != proc_null;
}

void transfer(const buffer& from, const buffer& to, std::size_t bytes) {
  if (from.is_host_run()) {
    unpack({from.first(), bytes}, to, 0);
  } else {
    copy(from, to, bytes);
  }
}

/// The fast path: returns the target's memory if the access is valid and is a contiguous run of one
/// predefined type in mapped memory, and otherwise null. `local` has the target's type and count.
[[gnu::always_inline]] inline std::byte* fast_path_target(window_state& window, const buffer& local,
                                                          int rank,
                                                          std::int64_t displacement) noexcept {
  if (static_cast<std::size_t>(rank) >= window.targets.size() || !local.type->named ||
      !local.is_host_run()) {
    return nullptr;
  }
  const target_state& target = window.targets[rank];
  std::int64_t offset = 0;
  if (__builtin_mul_overflow(displacement, target.unit, &offset)) return nullptr;
  if (offset < 0 || offset > target.fast_path_size - static_cast<std::int64_t>(local.size))
    return nullptr;
  const bool in_epoch = target.right.load(std::memory_order_relaxed) != access_right::none ||
                        window.fence_used.load(std::memory_order_relaxed);
  return in_epoch ? target.base + offset : nullptr;
}

/// Takes the fast path only if both sides have the same type and count, and no request is wanted.
[[gnu::always_inline]] inline std::byte* fast_path_target(window_state& window, const buffer& local,
                                                          const place& where,
                                                          const request* tracker) noexcept {
  std::int64_t bytes = 0;
  const bool alike = local.type == &where.type &&
                     !__builtin_mul_overflow(where.count, where.type.size, &bytes) &&
                     static_cast<std::size_t>(bytes) == local.size;
  return alike && tracker == nullptr
             ? fast_path_target(window, local, where.rank, where.displacement)
             : nullptr;
}

/// Accumulates into what `fast_path_target` returned, or returns false. `before` may be null.
[[gnu::always_inline]] inline bool fast_path_accumulate(window_state& window, int rank,
                                                        std::byte* memory, const buffer& origin,
                                                        std::int64_t count, std::byte* before,
                                                        const reduction& operation) {
  const auto chosen = operation.as_predefined().value_or(predefined_reduction::no_op);
  if (memory == nullptr || chosen == predefined_reduction::no_op) return false;
  const type_state& type = *origin.type;
  const kernel apply = type.dense && type.element ? kernel_for(chosen, *type.element) : nullptr;
  if (apply == nullptr) return false;
  const std::scoped_lock held{window.targets[rank].locks->accumulates};
  if (before != nullptr) copy_run(before, memory, origin.size);
  apply(origin.base, memory, memory, count);
  return true;
}

[[gnu::flatten, gnu::noinline]] void put_general(window_state& window, const buffer& origin,
                                                 const place& where, request* tracker) {
  if (!begin(where, tracker)) return;
  const located found = locate(window, where);
  check_room("origin", origin.size, "target", found.bytes);
  record_if_checked(window, access_kind::put, origin, where, found, tracker);
  if (found.is_mapped()) {
    transfer(origin, found.memory(where), origin.size);
  } else if (origin.size != 0) {
    send_access(window, {window_action::put, where, found.offset, origin, {}}, tracker);
  }
}

[[gnu::flatten, gnu::noinline]] void get_general(window_state& window, const buffer& result,
                                                 const place& where, request* tracker) {
  if (!begin(where, tracker)) return;
  const located found = locate(window, where);
  check_room("target", found.bytes, "origin", result.size);
  record_if_checked(window, access_kind::get, result, where, found, tracker);
  if (found.is_mapped()) {
    transfer(found.memory(where), result, found.bytes);
  } else if (found.bytes != 0) {
    send_access(window, {window_action::get, where, found.offset, {}, result}, tracker);
  }
}

[[gnu::flatten, gnu::noinline]] void accumulate_general(window_state& window, const buffer& origin,
                                                        const place& where,
                                                        const reduction& operation,
                                                        request* tracker) {
  if (!begin(where, tracker)) return;
  const located found = locate(window, where);
  if (found.bytes != 0) check_accumulate(operation, where.type);
  check_room("origin", origin.size, "target", found.bytes);
  check_elements("origin", origin, where.type);
  const auto chosen = operation.as_predefined().value_or(predefined_reduction::replace);
  if (chosen == predefined_reduction::no_op) {
    fail(errc::op, "MPI_NO_OP is only for the accumulates that return a result");
  }
  record_if_checked(window, access_kind::accumulate, origin, where, found, tracker);
  combine(window, window_action::accumulate, origin, {}, where, found, chosen, tracker);
}

[[gnu::flatten, gnu::noinline]] void get_accumulate_general(
    window_state& window, const buffer& origin, const buffer& result, const place& where,
    const reduction& operation, request* tracker) {
  if (!begin(where, tracker)) return;
  const located found = locate(window, where);
  if (found.bytes != 0) check_accumulate(operation, where.type);
  check_room("target", found.bytes, "result", result.size);
  check_elements("result", result, where.type);
  const auto chosen = operation.as_predefined().value_or(predefined_reduction::no_op);
  if (chosen == predefined_reduction::no_op) {
    record_if_checked(window, access_kind::fetch, result, where, found, tracker);
    return combine(window, window_action::get_accumulate, {}, result, where, found, chosen,
                   tracker);
  }
  if (origin.size != found.bytes) {
    fail(errc::count, "the origin describes {} bytes and the target {}, but they must be equal",
         origin.size, found.bytes);
  }
  check_elements("origin", origin, where.type);
  record_if_checked(window, access_kind::accumulate, origin, where, found, tracker);
  combine(window, window_action::get_accumulate, origin, result, where, found, chosen, tracker);
}

}  // namespace

[[gnu::flatten]] void put(window_state& window, const buffer& origin, const place& where,
                          request* tracker) {
  std::byte* const memory = fast_path_target(window, origin, where, tracker);
  if (memory == nullptr) return put_general(window, origin, where, tracker);
  copy_run(memory, origin.base, origin.size);
}

[[gnu::flatten]] void get(window_state& window, const buffer& result, const place& where,
                          request* tracker) {
  const std::byte* const memory = fast_path_target(window, result, where, tracker);
  if (memory == nullptr) return get_general(window, result, where, tracker);
  copy_run(result.base, memory, result.size);
}

[[gnu::flatten]] void accumulate(window_state& window, const buffer& origin, const place& where,
                                 const reduction& operation, request* tracker) {
  std::byte* const memory = fast_path_target(window, origin, where, tracker);
  if (fast_path_accumulate(window, where.rank, memory, origin, where.count, nullptr, operation))
    return;
  accumulate_general(window, origin, where, operation, tracker);
}

[[gnu::flatten]] void get_accumulate(window_state& window, const buffer& origin,
                                     const buffer& result, const place& where,
                                     const reduction& operation, request* tracker) {
  if (result.type == origin.type && result.size == origin.size && result.is_host_run() &&
      fast_path_accumulate(window, where.rank, fast_path_target(window, origin, where, tracker),
                           origin, where.count, result.base, operation)) {
    return;
  }
  get_accumulate_general(window, origin, result, where, operation, tracker);
}

[[gnu::flatten]] void fetch_and_op(window_state& window, const buffer& origin, const buffer& result,
                                   int rank, std::int64_t displacement,
                                   const reduction& operation) {
  if (origin.kind == memory_kind::host &&
      fast_path_accumulate(window, rank, fast_path_target(window, result, rank, displacement),
                           origin, 1, result.base, operation)) {
    return;
  }
  get_accumulate_general(window, origin, result, {rank, displacement, 1, *result.type}, operation,
                         nullptr);
}

void compare_and_swap(window_state& window, const buffer& origin, const buffer& compare,
                      const buffer& result, const place& where, request* tracker) {
  const type_state& type = where.type;
  const auto allows = [&](predefined_reduction operation) {
    return type.element && kernel_for(operation, *type.element) != nullptr;
  };
  if (type.size != type.element_size || !allows(predefined_reduction::land)) [[unlikely]] {
    if (type.size != type.element_size || type.size > 8 || !allows(predefined_reduction::max)) {
      fail(errc::type, "only an integer, logical or byte type can be compared and swapped, not {}",
           type.named ? object_of(type).name : "a derived type");
    }
    tolerate("{} cannot be compared and swapped", name_of(*type.element));
  }
  if (!begin(where, tracker)) return;
  const located found = locate(window, where);
  record_if_checked(window, access_kind::accumulate, origin, where, found, tracker);
  std::array<std::byte, 2 * largest_compared> operands;
  pack(origin, 0, {operands.data(), found.bytes});
  pack(compare, 0, {operands.data() + found.bytes, found.bytes});
  const buffer none;
  const remote_access access{window_action::compare_and_swap,
                             where,
                             found.offset,
                             none,
                             result,
                             predefined_reduction::replace,
                             std::span{operands}.first(2 * found.bytes)};
  if (window.rdma && try_atomics(window, access, tracker)) return;
  if (found.is_mapped()) {
    std::array<std::byte, largest_compared> before;
    swap_if_equal(*found.target.locks, operands, found.memory(where), before.data());
    unpack({before.data(), found.bytes}, result, 0);
  } else {
    send_access(window, access, tracker);
  }
}

}  // namespace mpixx::detail
