// Reads and replaces an object's error handler.
#include "mpixx/core/handle/error_handler.hpp"

#include <mutex>

namespace mpixx::detail {
namespace {

constinit std::mutex guard;

}  // namespace

std::shared_ptr<const error_handler> handler_of(const object& owner) {
  const std::scoped_lock lock{guard};
  return owner.handler.held != nullptr ? *owner.handler.held : nullptr;
}

void set_handler(const object& owner, std::shared_ptr<const error_handler> handler) {
  const std::scoped_lock lock{guard};
  if (owner.handler.held == nullptr) owner.handler.held = new std::shared_ptr<const error_handler>;
  owner.handler.held->swap(handler);
}

}  // namespace mpixx::detail
