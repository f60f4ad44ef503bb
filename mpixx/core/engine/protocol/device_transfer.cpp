// Messages to and from device memory.
//
// Within a process, the receiver copies. Between local processes with device memory on both sides,
// the data goes by CUDA IPC: see ipc_transfer.cpp. Between machines the link writes one run to
// another, if it can. Everything else, and whatever those fail to move, travels in packets through
// pinned memory.
#include <optional>
#include <vector>

#include "mpixx/core/datatype/device/device_staging.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail {

/// What a receive into device memory holds while its data comes in packets.
struct device_arrival : device_writer {
  using device_writer::device_writer;
};

/// One range of a rendezvous, sent as a `data` message for each staged piece. Ranges for one peer
/// take turns, which bounds the pinned memory in use.
class staged_range final : public outgoing {
 public:
  static void send(send_operation& owner, const requested_range& request) {
    auto* const range = new staged_range{owner, request};
    if (staged_range* const before = std::exchange(owner.to_.newest_staged, range)) {
      before->successor_ = range;
    } else {
      send_next(range);
    }
  }

 private:
  staged_range(send_operation& owner, const requested_range& request)
      : owner_{owner}, rest_{request}, size_{request.size} {}

  static void send_next(staged_range* range) {
    while (range != nullptr && !range->stage_piece()) range = range->finish();
    if (range != nullptr) range->owner_.to_.send(*range);
  }

  /// Returns false at the end of the range, and after a failure, which both ends then report.
  bool stage_piece() {
    if (rest_.size == 0 || owner_.to_.is_lost) return false;
    try {
      if (!reader_) reader_.emplace(owner_.source(), rest_.offset, rest_.size);
      const std::span<const std::byte> piece = reader_->next();
      data = buffer::of_bytes(piece.data(), piece.size());
    } catch (const std::exception&) {
      owner_.failure = std::current_exception();
      owner_.to_.send_fields(header_of(packet_kind::unreadable, rest_.receiver, rest_.size));
      return false;
    }
    prepare(header_of(packet_kind::data, rest_.receiver, data.size), bytes_of(rest_.offset));
    rest_.offset += data.size;
    rest_.size -= data.size;
    return true;
  }

  /// Ends this range, and gives the next one in line.
  staged_range* finish() {
    const std::unique_ptr<staged_range> self{this};
    reader_.reset();
    if (successor_ == nullptr) owner_.to_.newest_staged = nullptr;
    owner_.account(size_);
    return successor_;
  }

  void sent() override { send_next(this); }

  send_operation& owner_;
  requested_range rest_;
  std::size_t size_;
  std::optional<device_reader> reader_;
  staged_range* successor_ = nullptr;
};

namespace {

/// Says whether a quicker way worked. If the memory is at fault, the slower way will report that.
template <class Attempt>
bool succeeds(Attempt attempt) {
  try {
    attempt();
    return true;
  } catch (const error&) {
    return false;
  }
}

}  // namespace

// Packing an eager message first costs one wait for the GPU, instead of one for each packet.
bool send_operation::send_copy() {
  std::vector<std::byte> packed(data.size);
  if (!succeeds([&] { pack(data, 0, packed); })) return false;
  to_.credit -= credit_for(data.size);
  stage_ = stage::eager;
  to_.send_copy(envelope_header(packet_kind::eager, key_, data.size), std::move(packed), this);
  return true;
}

void send_operation::send_staged(const requested_range& request) {
  staged_range::send(*this, request);
}

/// Gives the bytes that it has moved itself, and asks for the rest.
std::size_t receive_operation::request_with_device(const rendezvous_request& request) {
  const std::size_t wanted = outcome.bytes;
  const lane& own = rendezvous_peer_->engine;
  const process_id other = rendezvous_peer_->path.other();
  if (other == own.self() && combination_ == nullptr) {
    const buffer& source = send_operation::named_by(request.sender).source();
    if (succeeds([&] { copy(source, data_, wanted); })) return wanted;
  } else if (own.transports.is_local(other)) {
    if (request.is_on_device() && data_.kind == memory_kind::device &&
        request_by_ipc(request.sender))
      return 0;
  } else if (request.address >= rendezvous_request::writable_from_device && data_.contiguous &&
             data_.kind != memory_kind::mixed && combination_ == nullptr &&
             wanted >= rendezvous_peer_->path.limits().smallest_write) {
    request_write(request.sender, 0, wanted);
    return 0;
  }
  request_packets(request.sender, 0, wanted);
  return 0;
}

// Pieces for device memory come in order. After a failure they are dropped.
void receive_operation::store_on_device(std::span<const std::byte> piece,
                                        std::size_t offset) noexcept {
  if (failure || piece.empty()) return;
  try {
    if (piece.size() == outcome.bytes || data_.kind == memory_kind::mixed) {
      unpack(piece, data_, offset);
    } else {
      if (!device_)
        device_ = std::make_shared<device_arrival>(data_, offset, outcome.bytes - offset);
      device_->write(piece);
    }
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  if (failure || offset + piece.size() == outcome.bytes) device_.reset();
}

void receive_operation::on_unreadable(peer& /*from*/, const packet_header& header,
                                      std::span<const std::byte> /*fields*/) {
  auto& receive = from_token<receive_operation>(header.word);
  receive.device_.reset();
  receive.failure = std::make_exception_ptr(
      error{errc::other, "the message is incomplete: its sender could not read its device memory"});
  receive.moved(header.size);
}

}  // namespace mpixx::detail
