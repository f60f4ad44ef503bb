// A send or a receive that no request owns.
#pragma once

#include <memory>
#include <utility>

#include "mpixx/core/engine/operation.hpp"

namespace mpixx::detail {

/// Makes an operation for the caller to release and start. When the operation completes it calls
/// `then(operation)`, under the rules for a `completion_handler`, and frees itself. So what `then`
/// captures lasts as long as the transfer.
template <class Operation, class Then, class... Arguments>
std::unique_ptr<Operation> make_self_owned(Then then, Arguments&&... arguments) {
  class self_owned final : public Operation, completion_handler {
   public:
    explicit self_owned(Then&& ending, Arguments&&... given)
        : Operation{std::forward<Arguments>(given)...}, then_{std::move(ending)} {
      this->handler = this;
    }

   private:
    void completed(operation& /*finished*/) noexcept override {
      then_(*this);
      delete this;
    }

    Then then_;
  };
  return std::make_unique<self_owned>(std::move(then), std::forward<Arguments>(arguments)...);
}

}  // namespace mpixx::detail
