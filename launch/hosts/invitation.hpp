// The line that tells an agent how to reach mpiexec, and which of the job's hosts it serves.
//
// It holds the name of mpiexec's port, which is the secret that admits the agent. So it travels on
// standard input, or in a file that only the user can read, and never on a command line.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::launch {

/// Invites the agent of host number `host`, or else whichever is told its number in another way.
/// Further fields may follow the name in `port`.
std::string invitation_to(const std::string& port, std::optional<std::size_t> host = {});
/// Invites one task on each of these nodes of a Slurm step. A node's number is its place here.
std::string invitation_to_step(const std::string& port, std::span<const std::string> nodes);

/// Gives a descriptor from which a process can read the invitation.
detail::descriptor as_input(const std::string& invitation);

/// A file in the home folder, which other hosts share. It is removed with this object, or by a
/// signal that asks the process to end. There may be only one at a time.
class invitation_file {
 public:
  explicit invitation_file(const std::string& invitation);
  invitation_file(const invitation_file&) = delete;
  invitation_file& operator=(const invitation_file&) = delete;
  ~invitation_file() { remove(); }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  void remove() const;

  std::string path_;
};

/// Reads an agent's invitation from standard input, or by the arguments `FILE HOST`. The result has
/// the fields `port`, `timeout` and `host`. A task of a step that is not invited gets nothing.
std::optional<detail::pmi_message> read_invitation(std::span<const std::string> arguments);

}  // namespace mpixx::launch
