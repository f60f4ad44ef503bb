// A line of text for each error class.
#include "mpixx/error.hpp"

#include <array>
#include <cstddef>

namespace mpixx {
namespace {

constexpr auto meanings = std::to_array<std::string_view>({
    "no error",
    "invalid buffer",
    "invalid count",
    "invalid datatype",
    "invalid tag",
    "invalid communicator",
    "invalid rank",
    "invalid request",
    "invalid root",
    "invalid group",
    "invalid reduction operation",
    "invalid topology",
    "invalid dimensions",
    "invalid argument",
    "unknown error",
    "message truncated",
    "other error",
    "internal error",
    "request still pending",
    "the error is in a status",
    "permission denied",
    "invalid file access mode",
    "invalid assertion",
    "invalid file name",
    "invalid base address",
    "data conversion failed",
    "invalid displacement",
    "data representation already defined",
    "file exists",
    "file in use",
    "invalid file",
    "invalid info key",
    "info key not defined",
    "invalid info value",
    "invalid info object",
    "input or output failed",
    "invalid attribute key",
    "invalid lock type",
    "service name not published",
    "out of memory",
    "collective arguments differ between processes",
    "no space left",
    "no such file",
    "invalid port name",
    "quota exceeded",
    "read-only file or file system",
    "memory cannot be attached",
    "conflicting accesses to a window",
    "access outside the window",
    "memory cannot be shared",
    "wrong one-sided synchronisation",
    "invalid service name",
    "invalid size",
    "processes could not be spawned",
    "unsupported data representation",
    "unsupported operation",
    "invalid window",
    "wrong window flavour",
    "a peer process aborted",
    "value too large to store",
    "invalid session",
    "invalid error handler",
    "ABI mismatch",
});
static_assert(meanings.size() == static_cast<std::size_t>(errc::abi) + 1);

class category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "mpi"; }

  [[nodiscard]] std::string message(int value) const override {
    switch (static_cast<errc>(value)) {
      case errc::proc_failed:
        return "a process has failed";
      case errc::proc_failed_pending:
        return "a process has failed, and the wildcard receive is still pending";
      case errc::revoked:
        return "the communicator has been revoked";
      default:
        break;
    }
    const auto index = static_cast<std::size_t>(value);
    return std::string{index < meanings.size() ? meanings[index] : "unknown error class"};
  }
};

}  // namespace

const std::error_category& error_category() noexcept {
  static const category instance;
  return instance;
}

}  // namespace mpixx
