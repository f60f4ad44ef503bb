// Request handles, and the calls that complete one or many of them.
//
// A status pointer is null where the program ignores it. `call` names the entry point in the codes
// that go into statuses. Flags, indices and counts are set even when a request has failed. A
// wildcard receive that a process failure has stalled is reported like a failed one, but stays.
#pragma once

#include <optional>
#include <span>

#include "capi/chapters/errors.hpp"
#include "capi/convert/statuses.hpp"
#include "mpixx/core/debug/pending_requests.hpp"

namespace mpixx::capi {

struct requests : family<MPI_Request, &handle_tables::requests> {
  /// Gives the handle that all sends share that were complete as soon as they started. A network
  /// link may hold such a send back, so a call that completes any ends with `send_batched`.
  static handle finished() noexcept {
    return handle_from<handle>(static_cast<std::uint32_t>(handle_kind::request)
                               << handle_kind_shift);
  }
};

class request_output {
 public:
  [[gnu::always_inline]] explicit request_output(argument<MPI_Request*> given)
      : to_{not_null(given)} {}

  [[gnu::always_inline]] void operator=(request&& started) const {
    if (started.state() == &finished_send) {
      started.release();
      *to_ = requests::finished();
    } else {
      if (inspecting.checks) [[unlikely]] {
        note_request(started.state());
      }
      *to_ = handle_from<MPI_Request>(requests::table().insert(std::move(started)));
    }
  }

  void operator=(MPI_Request made) const noexcept { *to_ = made; }

 private:
  MPI_Request* to_;
};

using request_list = std::span<MPI_Request>;

/// What a call does with the requests that are ready: `keep` is for MPI_Request_get_status.
enum class then : bool { keep, finish };

void wait(MPI_Request& handle, MPI_Status* status);
void test(MPI_Request& handle, int& flag, MPI_Status* status, then action);

/// Once a process failure or a revocation has hit one request, the `_all` calls wait for no other.
/// Without statuses, they and the `_some` calls then give that class, and not MPI_ERR_IN_STATUS.
void wait_all(const char* call, request_list list, MPI_Status* statuses);
void test_all(const char* call, request_list list, int& flag, MPI_Status* statuses, then action);

/// The `_any` calls set `index` to MPI_UNDEFINED unless a request was ready. They take the lowest
/// ready index, except in a long array, and check only the handles that they reach.
void wait_any(request_list list, int& index, MPI_Status* status);
void test_any(request_list list, int& index, int& flag, MPI_Status* status, then action);

/// The `_some` calls set `count` to MPI_UNDEFINED if no request is active.
void wait_some(const char* call, request_list list, int& count, std::span<int> indices,
               MPI_Status* statuses);
void test_some(const char* call, request_list list, int& count, std::span<int> indices,
               MPI_Status* statuses, then action);

/// Runs one of the request's own calls, whose error belongs to its communicator.
template <class Action>
void on_request(request& target, Action action) {
  const std::uint32_t context = target.state()->context;
  try {
    action();
  } catch (const std::exception&) {
    rethrow_on(context);
  }
}

template <class Action>
void with_request(MPI_Request handle, Action action) {
  request& found = requests::find({handle, "request"});
  on_request(found, [&] { action(found); });
}

void start(MPI_Request handle);
void cancel(MPI_Request handle);
void free_request(MPI_Request& handle);

namespace in {

inline MPI_Request request(argument<MPI_Request> given) noexcept { return given.value; }
/// Converts the handles of a call that keeps its requests, and so writes no handle.
request_list request_array(argument<const MPI_Request*> given, int length);
request_list searched_request_array(argument<const MPI_Request*> given, int length);

}  // namespace in

namespace out {

using request = request_output;

}  // namespace out

namespace inout {

inline MPI_Request& request(argument<MPI_Request*> given) { return *not_null(given); }
/// Checks every handle first, so that a bad one is reported before anything is waited for.
request_list request_array(argument<MPI_Request*> given, int length);
request_list searched_request_array(argument<MPI_Request*> given, int length);

}  // namespace inout

}  // namespace mpixx::capi
