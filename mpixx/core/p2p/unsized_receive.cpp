// Starts a receive that has no buffer yet.
#include <mutex>

#include "mpixx/comm/detail/point_to_point.hpp"
#include "mpixx/core/comm/immediate.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/p2p/addressing.hpp"

namespace mpixx::detail {
namespace {

class unsized_receive final : public receive_operation {
 public:
  unsized_receive(lane& engine, const envelope& pattern,
                  std::unique_ptr<std::byte[]>& bytes) noexcept
      : receive_operation{engine, pattern, buffer{}}, bytes_{bytes} {}

  std::shared_ptr<comm_state> kept;

 private:
  /// If the allocation fails, the receive fails as truncated.
  void make_room(buffer& target, std::size_t size) noexcept override {
    bytes_.reset(new (std::nothrow) std::byte[size]);
    if (bytes_ != nullptr) target = buffer::of_bytes(bytes_.get(), size);
  }

  std::unique_ptr<std::byte[]>& bytes_;
};

}  // namespace

request start_unsized_receive(comm_state& comm, std::unique_ptr<std::byte[]>& bytes, int from,
                              int tag) {
  if (!check_source(comm, from, tag)) return immediate_request(comm.engine, nothing_received);
  lane& engine = comm.message_lane();
  auto receiving = std::make_unique<unsized_receive>(engine, pattern_for(comm, from, tag), bytes);
  const std::scoped_lock held{engine};
  engine.helper.start();
  receiving->kept = kept_for_failures(comm);
  receiving->start();
  return request{std::move(receiving)};
}

}  // namespace mpixx::detail
