// Proves who a process is, and copies with process_vm_readv and process_vm_writev.
#include "mpixx/core/shm/link/direct_copy.hpp"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <new>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::detail {
namespace {

/// `call` is process_vm_readv or process_vm_writev, which move at most 2 GiB at a time.
template <class Call>
bool copy_across(Call call, pid_t pid, const std::byte* local, std::uint64_t remote,
                 std::size_t bytes) noexcept {
  for (std::size_t done = 0; done < bytes;) {
    const iovec here{.iov_base = const_cast<std::byte*>(local + done), .iov_len = bytes - done};
    const iovec there{.iov_base = reinterpret_cast<void*>(remote + done), .iov_len = bytes - done};
    const ssize_t moved = call(pid, &here, 1, &there, 1, 0);
    if (moved <= 0) return false;
    done += static_cast<std::size_t>(moved);
  }
  return true;
}

}  // namespace

process_identity process_identity::prove() {
  const std::uint64_t signature = random_word();
  void* const page =
      ::mmap(nullptr, sizeof signature, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) fail_system("map a page");
  ::madvise(page, sizeof signature, MADV_DONTFORK);
  return {.pid = ::getpid(),
          .proof_address = reinterpret_cast<std::uintptr_t>(new (page) std::uint64_t{~signature}),
          .signature = signature};
}

bool direct_copier::is_reachable() noexcept {
  if (!reachable_) {
    std::uint64_t seen = 0;
    reachable_ = copy_across(::process_vm_readv, other_->pid, reinterpret_cast<std::byte*>(&seen),
                             other_->proof_address, sizeof seen) &&
                 seen == ~other_->signature;
  }
  return *reachable_;
}

bool direct_copier::read(std::uint64_t address, std::span<std::byte> to) noexcept {
  return is_reachable() &&
         copy_across(::process_vm_readv, other_->pid, to.data(), address, to.size());
}

bool direct_copier::write(std::span<const std::byte> from, std::uint64_t address) noexcept {
  return is_reachable() &&
         copy_across(::process_vm_writev, other_->pid, from.data(), address, from.size());
}

}  // namespace mpixx::detail
