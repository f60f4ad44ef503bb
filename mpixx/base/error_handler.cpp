// Reads and replaces an object's error handler.
#include "mpixx/base/error_handler.hpp"

#include <mutex>

namespace mpixx::detail {
namespace {

constinit std::mutex guard;

}  // namespace

std::shared_ptr<const error_handler> handler_of(const object& owner) {
  const std::scoped_lock lock{guard};
  return owner.handler;
}

void set_handler(const object& owner, std::shared_ptr<const error_handler> handler) {
  const std::scoped_lock lock{guard};
  owner.handler.swap(handler);
}

}  // namespace mpixx::detail
