// Calls a program's functions with C arguments.
#include "capi/callbacks.hpp"

#include <map>
#include <mutex>

#include "capi/requests.hpp"
#include "mpixx/comm/generalized_request.hpp"

namespace mpixx::capi {
namespace {

template <class Count>
reduction wrap(void (*function)(void*, void*, Count*, MPI_Datatype*), bool commutative) {
  const auto combine = [function](const void* in, void* inout, std::int64_t count,
                                  const type_state& type) {
    lent_handle<datatypes> lent{datatype{type}};
    auto length = static_cast<Count>(count);
    function(const_cast<void*>(in), inout, &length, lent.address());
  };
  return {combine, commutative};
}

/// The generalised requests that are not complete yet. Their handles may have been freed.
class unfinished_requests {
 public:
  static unfinished_requests& all() {
    static auto* const never_destroyed = new unfinished_requests;
    return *never_destroyed;
  }

  void add(MPI_Request handle, operation& started) {
    const std::scoped_lock lock{guard_};
    operations_.emplace(handle, &started);
  }

  operation& take(MPI_Request handle) {
    const std::scoped_lock lock{guard_};
    const auto found = operations_.find(handle);
    if (found == operations_.end()) {
      fail(errc::request, "request is not from MPI_Grequest_start, or is complete already");
    }
    return *operations_.extract(found).mapped();
  }

 private:
  std::mutex guard_;
  std::multimap<MPI_Request, operation*> operations_;
};

}  // namespace

reduction user_reduction(MPI_User_function* function, bool commutative) {
  return wrap(function, commutative);
}

reduction user_reduction(MPI_User_function_c* function, bool commutative) {
  return wrap(function, commutative);
}

MPI_Request start_user_request(MPI_Grequest_query_function* on_query,
                               MPI_Grequest_free_function* on_free,
                               MPI_Grequest_cancel_function* on_cancel, void* extra_state) {
  const auto query = [=](status& result) {
    MPI_Status theirs{};
    write_status(result, theirs);
    const int code = on_query != nullptr ? on_query(extra_state, &theirs) : MPI_SUCCESS;
    result = read_status(theirs);
    check_callback(code, "request query");
  };
  const auto free = [=] {
    if (on_free != nullptr) check_callback(on_free(extra_state), "request free");
  };
  const auto cancel = [=](bool complete) {
    if (on_cancel != nullptr) check_callback(on_cancel(extra_state, complete ? 1 : 0), "cancel");
  };
  request started = start_generalized({query, free, cancel});
  operation& state = *started.state();
  MPI_Request handle = requests::add(std::move(started));
  unfinished_requests::all().add(handle, state);
  return handle;
}

void complete_user_request(MPI_Request handle) {
  complete_generalized(unfinished_requests::all().take(handle));
}

}  // namespace mpixx::capi
