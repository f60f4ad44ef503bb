// Calls a program's functions with C arguments.
#include "capi/convert/callbacks.hpp"

#include <limits>
#include <map>
#include <mutex>

#include "capi/chapters/requests.hpp"
#include "mpixx/core/io/representation.hpp"
#include "mpixx/core/p2p/generalized_request.hpp"

namespace mpixx::capi {
namespace {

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

void check_conversion(int code, const char* callback) {
  if (code == MPI_SUCCESS) return;
  fail(errc::conversion, "the data representation's {} function failed: {}", callback,
       describe_code(code));
}

representation::conversion wrap(const datarep_functions::conversion& function, count_form form) {
  if (!function) return {};
  return [=](const buffer& data, const stream_prefix& part, std::byte* in_file) {
    if (form == count_form::plain && !std::in_range<int>(part.elements)) {
      fail(errc::conversion,
           "{} elements are too many for the conversion function\n  use MPI_Register_datarep_c",
           part.elements);
    }
    lent_handle<datatypes> type{datatype{*data.type}};
    check_conversion(function(data.base, *type.address(), part.elements, in_file), "conversion");
  };
}

}  // namespace

reduction user_reduction(MPI_User_function* function, bool commutative) {
  return {c_reduction<int>{function}, commutative};
}

reduction user_reduction(MPI_User_function_c* function, bool commutative) {
  return {c_reduction<MPI_Count>{function}, commutative};
}

MPI_Request start_user_request(const std::function<int(MPI_Status*)>& on_query,
                               const std::function<int()>& on_free,
                               const std::function<int(int complete)>& on_cancel) {
  const auto query = [=](status& result) {
    MPI_Status theirs{};
    write_status(result, theirs);
    const int code = on_query(&theirs);
    result = read_status(theirs);
    check_callback(code, "request query");
  };
  const auto free = [=] { check_callback(on_free(), "request free"); };
  const auto cancel = [=](bool complete) { check_callback(on_cancel(complete ? 1 : 0), "cancel"); };
  request started = start_generalized({query, free, cancel});
  operation& state = *started.state();
  MPI_Request handle = requests::add(std::move(started));
  unfinished_requests::all().add(handle, state);
  return handle;
}

void complete_user_request(MPI_Request handle) {
  complete_generalized(unfinished_requests::all().take(handle));
}

void register_datarep(std::string_view name, count_form form, const datarep_functions& functions) {
  const auto size_of = [extent = functions.extent](predefined basic) {
    lent_handle<datatypes> type{datatype{basic}};
    MPI_Aint size = 0;
    check_conversion(extent(*type.address(), &size), "extent");
    if (size <= 0 || size > std::numeric_limits<int>::max()) {
      fail(size == MPI_UNDEFINED ? errc::value_too_large : errc::conversion,
           "the data representation's extent function gave {} bytes for {}", size, name_of(basic));
    }
    return size;
  };
  register_representation(
      {std::string{name}, size_of, wrap(functions.read, form), wrap(functions.write, form)});
}

}  // namespace mpixx::capi
