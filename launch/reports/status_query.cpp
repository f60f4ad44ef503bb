// Connects to a running mpiexec, and reads its report. The answering side is in monitor.cpp.
#include "launch/reports/status_query.hpp"

#include <sys/stat.h>

#include <asio/io_context.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/read.hpp>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::launch {

// A name in the abstract namespace leaves no file behind. Containers that share a network share
// those names too, and may use the same process ids.
std::string status_address(int process) {
  struct stat process_ids{};
  ::stat("/proc/self/ns/pid", &process_ids);
  return detail::text("{}mpixx-status-{}-{}", '\0', process_ids.st_ino, process);
}

std::string status_of(int process) {
  std::string report;
  asio::io_context events;
  asio::local::stream_protocol::socket connection{events};
  if (std::error_code failure; connection.connect(status_address(process), failure) ||
                               detail::other_end_of(connection.native_handle()).pid != process) {
    detail::fail(errc::arg, "process {} is no mpiexec that runs a job on this machine", process);
  }
  std::size_t received = 0;
  asio::async_read(connection, asio::dynamic_buffer(report),
                   [&](std::error_code /*end*/, std::size_t bytes) { received = bytes; });
  events.run_for(std::chrono::seconds{15});
  if (received == 0) {
    detail::fail(errc::other,
                 "mpiexec {} did not answer: it has ended, is stopped, or is another user's",
                 process);
  }
  return detail::text("the job of mpiexec {}:\n{}", process, report);
}

}  // namespace mpixx::launch
