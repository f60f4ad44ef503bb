// Hands native collectives to the core, and divides their buffers by checked counts.
#include "mpixx/comm/calls/results.hpp"

#include <algorithm>
#include <array>
#include <variant>

#include "mpixx/base/fail.hpp"

namespace mpixx::detail {
namespace {

/// Visits each part's first element and size, and gives the end of the furthest.
template <class Visit>
std::int64_t visit_parts(const counts& shares, std::size_t parts, Visit visit) {
  const auto sizes = shares.sizes();
  const auto displacements = shares.displacements();
  if (sizes.size() != parts || (!displacements.empty() && displacements.size() != parts)) {
    fail(errc::count, "{} counts and {} displacements were given for {} ranks", sizes.size(),
         displacements.size(), parts);
  }
  std::int64_t end = 0;
  std::int64_t furthest = 0;
  for (std::size_t each = 0; each < parts; ++each) {
    const std::int64_t first = displacements.empty() ? end : displacements[each];
    if (first < 0 || sizes[each] < 0 || __builtin_add_overflow(first, sizes[each], &end)) {
      fail(errc::count, "part {} has the invalid count {} or displacement {}", each, sizes[each],
           first);
    }
    visit(first, sizes[each]);
    furthest = std::max(furthest, end);
  }
  return furthest;
}

void check_part(std::size_t part, std::int64_t first, std::int64_t size, std::int64_t elements) {
  if (size != 0 && first + size > elements) {
    fail(errc::count, "part {} is elements {} to {}, but the buffer has only {}", part, first,
         first + size - 1, elements);
  }
}

using form_names = std::array<const char*, 3>;

/// In the order of `collective::description`.
constexpr std::array names{
    form_names{"barrier", "start_barrier", "persistent_barrier"},
    form_names{"broadcast", "start_broadcast", "persistent_broadcast"},
    form_names{"gather", "start_gather", "persistent_gather"},
    form_names{"scatter", "start_scatter", "persistent_scatter"},
    form_names{"allgather", "start_allgather", "persistent_allgather"},
    form_names{"alltoall", "start_alltoall", "persistent_alltoall"},
    form_names{"reduce", "start_reduce", "persistent_reduce"},
    form_names{"allreduce", "start_allreduce", "persistent_allreduce"},
    form_names{"reduce_scatter", "start_reduce_scatter", "persistent_reduce_scatter"},
    form_names{"scan", "start_scan", "persistent_scan"},
    form_names{"neighbor_allgather", "start_neighbor_allgather", "persistent_neighbor_allgather"},
    form_names{"neighbor_alltoall", "start_neighbor_alltoall", "persistent_neighbor_alltoall"},
};

std::size_t size_of(const buffer& data) noexcept { return data.size; }

std::size_t size_of(const blocks& all) noexcept {
  std::size_t bytes = all.equal() ? all[0].size : 0;
  for (const buffer& each : all.listed()) bytes += each.size;
  return bytes;
}

template <class What>
observed_call observe(const collective::description& whole, std::size_t form) {
  [[maybe_unused]] const What& what = std::get<What>(whole);
  std::size_t bytes = 0;
  if constexpr (requires { what.data; }) bytes = what.data.size;
  if constexpr (requires { what.send; }) {
    if (call_observer::current != nullptr) bytes = size_of(what.send);
    if (call_observer::current != nullptr && bytes == 0) bytes = size_of(what.receive);
  }
  return observed_call{names[whole.index()][form], bytes};
}

}  // namespace

template <class What>
void collective_forms<What>::run(comm_state& comm, What&& what) {
  const collective::description whole{std::move(what)};
  const observed_call seen = observe<What>(whole, 0);
  collective::run(comm, whole);
}

template <class What>
request collective_forms<What>::start(comm_state& comm, What&& what) {
  collective::description whole{std::move(what)};
  const observed_call seen = observe<What>(whole, 1);
  return collective::start(comm, std::move(whole));
}

template <class What>
request collective_forms<What>::persistent(comm_state& comm, What&& what) {
  collective::description whole{std::move(what)};
  const observed_call seen = observe<What>(whole, 2);
  return collective::persistent(comm, std::move(whole));
}

template struct collective_forms<collective::barrier>;
template struct collective_forms<collective::broadcast>;
template struct collective_forms<collective::gather>;
template struct collective_forms<collective::scatter>;
template struct collective_forms<collective::allgather>;
template struct collective_forms<collective::alltoall>;
template struct collective_forms<collective::reduce>;
template struct collective_forms<collective::allreduce>;
template struct collective_forms<collective::reduce_scatter>;
template struct collective_forms<collective::scan>;
template struct collective_forms<collective::neighbor_allgather>;
template struct collective_forms<collective::neighbor_alltoall>;

void refuse_division(std::int64_t elements, std::size_t parts) {
  fail(errc::count,
       "{} elements do not divide evenly among {} ranks\n"
       "  for parts of different sizes, use the collective's `v` form",
       elements, parts);
}

void refuse_block_size(const buffer& own, const buffer& block) {
  fail(errc::count,
       "this rank's own part has {} bytes, but the buffer of all ranks has {} for each\n"
       "  give storage of exactly the right size: it is never resized",
       own.size, block.size);
}

std::size_t elements_needed(const counts& shares, std::size_t parts) {
  return static_cast<std::size_t>(visit_parts(shares, parts, [](std::int64_t, std::int64_t) {}));
}

blocks counted_blocks(const buffer& whole, const counts& shares, std::size_t parts) {
  std::vector<buffer> listed;
  listed.reserve(parts);
  visit_parts(shares, parts, [&](std::int64_t first, std::int64_t size) {
    check_part(listed.size(), first, size, whole.count());
    const std::int64_t offset = size == 0 ? 0 : first * whole.type->extent;
    listed.push_back(blocks::block_at(whole.base, offset, size, *whole.type));
  });
  return blocks{std::move(listed)};
}

counts equal_counts(std::int64_t elements, std::size_t parts) {
  if (parts == 0) return {};
  const auto ranks = static_cast<std::int64_t>(parts);
  if (elements % ranks != 0) refuse_division(elements, parts);
  return counts{std::vector(parts, elements / ranks)};
}

std::vector<std::int64_t> starts_of(const counts& shares, std::size_t parts,
                                    std::int64_t elements) {
  std::vector<std::int64_t> starts;
  visit_parts(shares, parts, [&](std::int64_t first, std::int64_t size) {
    check_part(starts.size(), first, size, elements);
    starts.push_back(size == 0 ? 0 : first);
  });
  return starts;
}

std::size_t share_of(const buffer& whole, const counts& shares, int parts, int rank) {
  if (!shares.displacements().empty()) fail(errc::arg, "reduce_scatter takes no displacements");
  return counted_blocks(whole, shares, static_cast<std::size_t>(parts))[rank].size;
}

}  // namespace mpixx::detail
