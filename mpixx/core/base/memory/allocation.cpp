// Allocates memory for the program, and remembers which addresses it may free.
#include "mpixx/core/base/memory/allocation.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::detail {
namespace {

constinit std::mutex guard;

std::unordered_set<void*>& allocated() {
  static auto* const never_destroyed = new std::unordered_set<void*>;
  return *never_destroyed;
}

}  // namespace

std::size_t alignment_for(const info& hints) {
  constexpr std::size_t cache_line = 64;
  const auto hint = hints.get("mpi_minimum_memory_alignment");
  if (!hint) return cache_line;
  const std::size_t asked = parse_integer<std::size_t>(*hint).value_or(0);
  if (!std::has_single_bit(asked)) {
    tolerate("mpi_minimum_memory_alignment is \"{}\", but must be a power of two", *hint);
    return cache_line;
  }
  return std::max(asked, cache_line);
}

void* allocate_memory(std::size_t size, const info& hints) {
  void* address = nullptr;
  if (::posix_memalign(&address, alignment_for(hints), std::max<std::size_t>(size, 1)) != 0) {
    fail(errc::no_mem, "cannot allocate {} bytes", size);
  }
  std::unique_ptr<void, decltype(&std::free)> owner{address, &std::free};
  const std::scoped_lock lock{guard};
  allocated().insert(address);
  return owner.release();
}

void free_memory(void* address) {
  const std::scoped_lock lock{guard};
  if (address != nullptr && allocated().erase(address) == 0) {
    fail(errc::base, "{} did not come from MPI_Alloc_mem, or was freed already", address);
  }
  std::free(address);
}

}  // namespace mpixx::detail
