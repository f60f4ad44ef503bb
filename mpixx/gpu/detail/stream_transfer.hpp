// Sends and receives of device memory that take their turn in a CUDA stream.
#pragma once

#include <memory>

#include "mpixx/comm/detail/queries.hpp"
#include "mpixx/comm/request.hpp"
#include "mpixx/detail/standard_library.hpp"
#include "mpixx/gpu/detail/program_memory.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

/// The transfers that have been put into one stream, and that nobody has waited for yet.
class stream_transfers {
 public:
  explicit stream_transfers(CUstream_st* stream);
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
  /// A deque, which is hidden so that programs need not compile it.
  struct queue;
  std::shared_ptr<queue> pending_;
};

}  // namespace mpixx::detail
