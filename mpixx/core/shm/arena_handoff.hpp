// How the ranks of a machine find their memory file under a launcher that does not provide one.
//
// They may come in any order, and some may never come. The first makes the file and listens on a
// socket that is named after the job. Each later one gets the file and that socket, and helps to
// serve those after it, so that any of them may exit meanwhile.
#pragma once

#include <memory>
#include <string>

#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::detail {

class job;

class arena_handoff {
 public:
  explicit arena_handoff(const job& processes);

  [[nodiscard]] const std::shared_ptr<const descriptor>& file() const noexcept { return file_; }
  /// The last rank to come ends the handoff. Any other serves it in the background until then.
  void leave(bool is_last) &&;

 private:
  bool try_to_create();
  bool try_to_fetch();

  std::string name_;  ///< The name starts with a zero if it is in the abstract namespace.
  std::shared_ptr<const descriptor> file_;
  descriptor listener_;
};

}  // namespace mpixx::detail
