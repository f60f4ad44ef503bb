// Finds the mounts that assume that no other host uses their files.
#pragma once

#include <sys/types.h>

#include <istream>
#include <optional>
#include <string>

namespace mpixx::detail {

/// Gives the type and the option by which the mount of `device` makes that assumption, if it does.
/// `mounts` has the format of /proc/self/mountinfo.
std::optional<std::string> single_client_mount(std::istream& mounts, dev_t device);

}  // namespace mpixx::detail
