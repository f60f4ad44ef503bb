// Hands native collectives to the core, under their names for a profile.
#include "mpixx/comm/detail/results.hpp"

#include <array>
#include <variant>

namespace mpixx::detail {
namespace {

using form_names = std::array<const char*, 3>;

/// The names are in the order of the alternatives of `collective::description`.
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

}  // namespace mpixx::detail
