// Moves the file pointers. The shared pointer is an atomic in a window, and needs no file system.
#include "mpixx/core/io/pointers.hpp"

#include <mutex>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/io/atomic_mode.hpp"
#include "mpixx/core/io/collective/agreement.hpp"
#include "mpixx/core/rma/failures.hpp"
#include "mpixx/window/detail/access.hpp"
#include "mpixx/window/detail/epochs.hpp"

namespace mpixx::detail {
namespace {

buffer integer_at(const std::int64_t& value) noexcept {
  return {&value, 1, state_of(predefined::int64_t)};
}

/// Updates the shared pointer atomically, and returns its previous value.
std::int64_t update_shared(file_state& file, predefined_reduction how, std::int64_t operand) {
  throw_if_any(file.pointer_failure);
  std::int64_t before = 0;
  get_accumulate(*file.shared_pointer, integer_at(operand), integer_at(before),
                 {.rank = 0, .displacement = 0, .count = 1, .type = state_of(predefined::int64_t)},
                 how);
  flush(*file.shared_pointer, 0, flush_kind::remote);
  return before;
}

/// Advances the shared pointer in rank order. The last rank updates it, because the scan gives that
/// rank the total only after every rank has made its earlier accesses.
std::int64_t advance_in_order(file_state& file, std::int64_t etypes) {
  finish_accesses(file);
  comm_state& comm = file.comm();
  const int last = comm.size() - 1;
  std::int64_t through_mine = 0;
  collective::run(
      comm, collective::scan{.send = integer_at(etypes), .receive = integer_at(through_mine)});
  std::int64_t start = 0;
  if (comm.rank == last) start = update_shared(file, predefined_reduction::sum, through_mine);
  collective::run(comm, collective::broadcast{.data = integer_at(start), .root = last});
  return start + through_mine - etypes;
}

std::int64_t sought(file_state& file, std::int64_t current, std::int64_t distance,
                    seek_origin from) {
  std::int64_t origin = from == seek_origin::current ? current : 0;
  if (from == seek_origin::end) origin = file.view.etypes_in(size_of(file));
  std::int64_t index = 0;
  if (__builtin_add_overflow(origin, distance, &index) || index < 0) {
    fail(errc::arg, "{} etypes from offset {} is outside the view of \"{}\"", distance, origin,
         file.storage.name());
  }
  static_cast<void>(file.view.positions(index, 0));
  return index;
}

}  // namespace

void seek(file_state& file, std::int64_t distance, seek_origin from) {
  check_random_access(file);
  const std::scoped_lock held{file.pointer_mutex};
  file.individual_pointer = sought(file, file.individual_pointer, distance, from);
}

void seek_shared(file_state& file, std::int64_t distance, seek_origin from) {
  check_random_access(file);
  finish_accesses(file);
  change_together(file, [&] {
    require_same(file.comm(), distance, "the offset");
    require_same(file.comm(), static_cast<std::int64_t>(from), "whence");
    run_collectively(file, [&] {
      if (file.comm().rank != 0) return;
      const std::int64_t current = advance(file, positioning::shared, 0);
      update_shared(file, predefined_reduction::replace, sought(file, current, distance, from));
    });
  });
}

std::int64_t advance(file_state& file, positioning pointer, std::int64_t etypes) {
  if (pointer == positioning::ordered)
    return change_together(file, [&] { return advance_in_order(file, etypes); });
  if (pointer == positioning::shared) return update_shared(file, predefined_reduction::sum, etypes);
  const std::scoped_lock held{file.pointer_mutex};
  const std::int64_t start = file.individual_pointer;
  const std::int64_t unit = file.view.unit();
  file.individual_pointer = file.view.positions(start, etypes * unit).end / unit;
  return start;
}

std::int64_t position_of(file_state& file, positioning pointer) {
  check_random_access(file);
  return advance(file, pointer, 0);
}

std::int64_t byte_offset_of(const file_state& file, std::int64_t index) {
  return file.view.offset_of(file.view.positions(index, 0).first);
}

void reset_pointers(file_state& file, std::int64_t index) {
  file.individual_pointer = index;
  change_together(file, [&] {
    run_collectively(file, [&] {
      if (file.comm().rank == 0) update_shared(file, predefined_reduction::replace, index);
    });
  });
}

}  // namespace mpixx::detail
