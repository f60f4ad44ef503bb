// Sends and receives that are ordered on a CUDA stream.
#pragma once

#include <utility>

#include "mpixx/comm/communicator.hpp"
#include "mpixx/detail/standard_library.hpp"
#include "mpixx/gpu/detail/stream_transfer.hpp"
#include "mpixx/gpu/device_memory.hpp"

namespace mpixx {

/// Puts transfers of device memory into a stream, and returns without waiting for the stream or for
/// another rank. Their memory must last until the stream has passed them, as for a kernel.
///
/// The destructor waits, and ends the job on an error; while an exception unwinds, it cancels.
class stream_queue {
 public:
  /// Makes a queue for messages on `comm` that are ordered on `stream`.
  stream_queue(communicator comm, cuda_stream stream)
      : comm_{std::move(comm)}, transfers_{stream} {}

  /// Sends what earlier work in the stream leaves in `data`. Later work may overwrite it, and does
  /// not wait for the receiver.
  template <class Data>
  void send(Data&& data, to destination, tag label = tag{0}) {
    detail::read_buffer<Data&> in{data};
    transfers_.send(comm_.state(), in.open(), destination.rank, label.value);
  }

  /// Receives a message, which must fill `data` exactly. Later work in the stream waits for it.
  template <class Data>
  void receive(Data&& data, from source, tag label = tag{any_tag}) {
    detail::write_buffer<Data&> out{data};
    transfers_.receive(comm_.state(), out.open(), source.rank, label.value);
  }

  /// Waits for the transfers so far, and throws the first error. `send` and `receive` may throw the
  /// error of an earlier transfer too, and then add none.
  void wait() { transfers_.wait(); }

 private:
  communicator comm_;
  detail::stream_transfers transfers_;
};

}  // namespace mpixx
