// The names of signals. glibc gives them only from 2.32 on.
#pragma once

#include <string_view>

namespace mpixx::detail {

/// Gives a name such as "SIGSEGV", or none for a real-time signal. A signal handler may call this.
[[nodiscard]] std::string_view signal_name(int number) noexcept;

}  // namespace mpixx::detail
