// The handles of messages that a matched probe found.
#pragma once

#include "capi/chapters/errors.hpp"

namespace mpixx::capi {

/// A message handle that a receive uses up.
class message_reference {
 public:
  explicit message_reference(argument<MPI_Message*> given)
      : handle_{*not_null(given)}, matched_{messages::find({handle_, given.name})} {}

  /// Frees the handle and calls `receive`, whose errors belong to the message's communicator.
  template <class Receive>
  auto consume(Receive receive) const {
    if (handle_ != MPI_MESSAGE_NO_PROC) messages::remove(handle_, errc::request);
    handle_ = messages::null();
    try {
      return receive(matched_);
    } catch (const std::exception&) {
      rethrow_on(matched_.context);
    }
  }

 private:
  MPI_Message& handle_;
  matched_message matched_;
};

namespace inout {

using message = message_reference;

}  // namespace inout
}  // namespace mpixx::capi
