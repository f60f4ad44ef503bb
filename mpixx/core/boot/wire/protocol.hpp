// What a launcher and its ranks agree on: PMI-1 lines, job names and exit statuses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::detail {

/// This bound is far above any line that PMI-1's limits on keys and values allow.
inline constexpr std::size_t longest_pmi_line = 16384;

/// Our launcher sends only this line unasked, and only to our ranks. See
/// launch/reports/inquiry.hpp.
inline constexpr std::string_view inquiry_line = "cmd=inquire";

/// An MPI library that speaks only PMIx would find no server under our mpiexec, and make each rank
/// a world of one. With this variable PMIx looks for a component that does not exist, so that it
/// fails and prints the component's name. A comma would end that name.
inline constexpr std::pair<const char*, const char*> pmix_guard{
    "PMIX_MCA_bfrops",
    "(none. This process has loaded an MPI library that speaks only PMIx but was started by the "
    "mpiexec of mpixx. It would be a world of one. Add --drop-in to run it on mpixx.)"};

/// One line of PMI-1, such as `cmd=get key=colour`, without its newline.
class pmi_message {
 public:
  pmi_message() = default;
  explicit pmi_message(std::string line) : line_{std::move(line)} {}

  [[nodiscard]] const std::string& line() const { return line_; }
  [[nodiscard]] std::optional<std::string_view> find(std::string_view field) const;
  /// These three throw if the field is missing or malformed.
  [[nodiscard]] std::string_view at(std::string_view field) const;
  [[nodiscard]] int number(std::string_view field) const;
  [[nodiscard]] std::uint64_t large_number(std::string_view field) const;
  [[nodiscard]] bool succeeded() const { return find("rc").value_or("0") == "0"; }

 private:
  std::string line_;
};

/// The client's end of a PMI connection, on which one request at a time is in flight. Calls block.
class pmi_socket {
 public:
  explicit pmi_socket(int number) noexcept : number_{number} {}

  [[nodiscard]] int number() const noexcept { return number_; }
  /// Sends a line and a newline. It returns false if the other end has gone.
  [[nodiscard]] bool send(const std::string& line) const;
  /// Receives one whole line or more. A descriptor that comes with them goes to `attached`.
  [[nodiscard]] pmi_message receive(descriptor* attached = nullptr) const;

 private:
  int number_;
};

/// The mpiexec of a spawned job has its connection to the parent on this descriptor.
inline constexpr int parent_socket_number = 3;

/// Makes a name that no other job has.
std::string fresh_job_name();

/// Gives the exit status for an abort's error code. Only 8 bits survive, and 256 must not mean
/// success.
constexpr int exit_status_of(int code) { return code != 0 && (code & 255) == 0 ? 1 : code & 255; }

}  // namespace mpixx::detail
