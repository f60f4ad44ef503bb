// Submits runs together through Linux's asynchronous I/O.
#include "mpixx/core/io/storage/run_writer.hpp"

#include <linux/aio_abi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <utility>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {
namespace {

/// With this many, 512 ranks take half of a node's default fs.aio-max-nr.
constexpr std::size_t most_runs = 64;

/// The process's one context, which is never destroyed, as that takes tens of milliseconds. It is 0
/// if the system refuses it, and then every submission fails.
aio_context_t process_context() noexcept {
  static const aio_context_t context = [] {
    aio_context_t made = 0;
    ::syscall(SYS_io_setup, most_runs, &made);
    return made;
  }();
  return context;
}

constinit std::mutex context_mutex;

}  // namespace

void run_writer::collect(run next) {
  file_.check_size_limit(next.offset + std::ssize(next.bytes), next.bytes.size());
  runs_.push_back(next);
  if (runs_.size() == most_runs) write_collected();
}

// Runs that were not written at once get an ordinary write, which succeeds or gives the reason.
void run_writer::write_collected() {
  if (runs_.size() > 1) try_all_at_once();
  for (const run& each : runs_) {
    if (!each.bytes.empty()) file_.write(each.offset, each.bytes);
  }
  runs_.clear();
}

void run_writer::try_all_at_once() {
  std::array<iocb, most_runs> requests{};
  std::array<iocb*, most_runs> listed{};
  for (std::size_t each = 0; each < runs_.size(); ++each) {
    iocb& request = *(listed[each] = &requests[each]);
    request.aio_data = each;
    request.aio_lio_opcode = IOCB_CMD_PWRITE;
    request.aio_fildes = file_.descriptor_.get();
    request.aio_buf = reinterpret_cast<std::uintptr_t>(runs_[each].bytes.data());
    request.aio_nbytes = runs_[each].bytes.size();
    request.aio_offset = runs_[each].offset;
  }
  const std::scoped_lock held{context_mutex};
  const aio_context_t context = process_context();
  std::array<io_event, most_runs> events{};
  for (long left = ::syscall(SYS_io_submit, context, runs_.size(), listed.data()); left > 0;) {
    const long ended = ::syscall(SYS_io_getevents, context, left, left, events.data(), nullptr);
    if (ended < 0 && errno == EINTR) continue;
    if (ended < 0) fail_system("wait for writes to a file");
    left -= ended;
    for (const io_event& event : std::span{events}.first(ended)) {
      std::span<const std::byte>& bytes = runs_[event.data].bytes;
      if (std::cmp_not_equal(event.res, bytes.size())) continue;
      file_.count_write(bytes.size());
      bytes = {};
    }
  }
}

}  // namespace mpixx::detail
