// Sends and receives of device memory that take their turn in a CUDA stream.
#pragma once

#include <deque>

#include "mpixx/comm/detail/queries.hpp"
#include "mpixx/comm/request.hpp"
#include "mpixx/detail/standard_library.hpp"
#include "mpixx/gpu/detail/program_memory.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

/// The transfers that have been put into one stream, and that nobody has waited for yet.
class stream_transfers {
 public:
  explicit stream_transfers(CUstream_st* stream) noexcept : stream_{stream} {}
  stream_transfers(const stream_transfers&) = delete;
  stream_transfers& operator=(const stream_transfers&) = delete;
  ~stream_transfers();

  void send(comm_state& comm, const buffer& data, int to, int tag);
  void receive(comm_state& comm, const buffer& data, int from, int tag);
  void wait();

 private:
  void finish_oldest();
  void finish_ready();

  CUstream_st* stream_;
  unchecked::deque<request> pending_;
};

}  // namespace mpixx::detail
