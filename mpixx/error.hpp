// The standard's error classes, and the exception that carries one.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "mpixx/detail/standard_library.hpp"

namespace mpixx {

/// An MPI error class. The values are those of the standard ABI.
enum class errc : int {
  success,
  buffer,
  count,
  type,
  tag,
  comm,
  rank,
  request,
  root,
  group,
  op,
  topology,
  dims,
  arg,
  unknown,
  truncate,
  other,
  intern,
  pending,
  in_status,
  access,
  amode,
  assertion,
  bad_file,
  base,
  conversion,
  disp,
  dup_datarep,
  file_exists,
  file_in_use,
  file,
  info_key,
  info_nokey,
  info_value,
  info,
  io,
  keyval,
  locktype,
  name,
  no_mem,
  not_same,
  no_space,
  no_such_file,
  port,
  quota,
  read_only,
  rma_attach,
  rma_conflict,
  rma_range,
  rma_shared,
  rma_sync,
  service,
  size,
  spawn,
  unsupported_datarep,
  unsupported_operation,
  win,
  rma_flavor,
  proc_aborted,
  value_too_large,
  session,
  errhandler,
  abi,
  // These three are of User-Level Failure Mitigation, which is not yet part of the standard.
  proc_failed = 101,
  proc_failed_pending,
  revoked,
};

/// The category of the codes that `errc` makes.
const std::error_category& error_category() noexcept;

/// Lets an `errc` convert to a `std::error_code`, and compare with one.
inline std::error_code make_error_code(errc value) noexcept {
  return {static_cast<int>(value), error_category()};
}

/// What every failing call throws. `what()` gives the values and, on further lines, what to do.
class error : public std::runtime_error {
 public:
  error(errc error_class, const std::string& text) : runtime_error{text}, class_{error_class} {}

  /// The MPI error class.
  [[nodiscard]] errc error_class() const noexcept { return class_; }
  /// The error class as a `std::error_code`.
  [[nodiscard]] std::error_code code() const noexcept { return make_error_code(class_); }

 private:
  errc class_;
};

/// What a call throws because processes have failed, or because its communicator has been revoked.
class process_failure : public error {
 public:
  /// A `std::vector<int>`, whose layout _GLIBCXX_DEBUG does not change.
  using rank_list = detail::unchecked::vector<int>;

  process_failure(errc error_class, const std::string& text, rank_list ranks = {})
      : error{error_class, text}, ranks_{std::make_shared<rank_list>(std::move(ranks))} {}

  /// The ranks that were known to have failed, in ascending order. They are ranks of the call's
  /// communicator, or of its remote group. A revoked communicator may have none.
  [[nodiscard]] const rank_list& ranks() const noexcept { return *ranks_; }

 private:
  std::shared_ptr<const rank_list> ranks_;  ///< Copying an exception must not throw.
};

}  // namespace mpixx

template <>
struct std::is_error_code_enum<mpixx::errc> : std::true_type {};
