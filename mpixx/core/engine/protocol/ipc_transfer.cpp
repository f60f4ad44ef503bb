// Messages from device memory to device memory between local processes, by CUDA IPC.
//
// A program may free its buffer as soon as a receive has completed. Freeing memory that another
// process has mapped is undefined, and mapping it for each message is slow. So a sender maps only a
// landing buffer: memory of the receiver's library, which is never freed. The sender packs a piece
// into one half while the receiver unpacks the other.
//
//   receiver: ipc_request   sender: ipc_written   receiver: released
#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/datatype/device/device_copy.hpp"
#include "mpixx/core/datatype/device/device_view.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/shm/shared_memory.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail {
namespace {

/// At NVLink's speeds this takes several times as long as starting a copy and waiting for it do.
constexpr std::size_t largest_half = std::size_t{16} << 20;
/// Halves are a multiple of this, so that kernels can move wide words.
constexpr std::size_t half_granule = 256;

/// The fields of an `ipc_request` packet.
struct ipc_request_fields {
  requested_range request;
  exported_address target;
};

/// The fields of an `ipc_written` packet.
struct ipc_written_fields {
  std::uint64_t place;    ///< The offset in the landing buffer that was asked for.
  std::uint64_t refused;  ///< This is not 0 if the sender could not write there.
};

struct ipc_receive;

/// The buffer to which one process writes what is received into one CUDA context. The main lane
/// guards it.
struct landing_buffer {
  /// Gives null if no landing buffer can be made.
  static landing_buffer* find(const buffer& data, process_id sender);

  /// Asks for a piece for each free half.
  void request_pieces();

  device_context& context;
  std::size_t half_size;
  lent_memory memory;
  exported_address exported;
  std::vector<std::uint64_t> free_halves{half_size, 0};  ///< The offsets of the free halves.
  std::deque<ipc_receive*> waiting{};                    ///< These have pieces yet to ask for.
};

/// A receive's progress. Its pieces come in order.
struct ipc_receive {
  receive_operation& receive;
  peer& from;
  std::uint64_t sender;
  landing_buffer& through;
  std::size_t requested = 0;
  std::size_t answered = 0;
  std::size_t placed = 0;  ///< This is below `answered` once the sender has refused a piece.
};

landing_buffer* landing_buffer::find(const buffer& data, process_id sender) {
  static auto& known = *new std::map<std::pair<device_context*, process_id>, landing_buffer>;
  try {
    device_context& context = context_of(data);
    const std::pair key{&context, sender};
    if (const auto found = known.find(key); found != known.end()) return &found->second;

    const std::size_t senders = lane::current->transports.local().rank_count() - 1;
    const std::size_t share = setting{"MPIXX_GPU_LANDING_LIMIT"}.number() / senders;
    const std::size_t half = std::min(share / 2 / half_granule * half_granule, largest_half);
    if (half == 0) return nullptr;
    lent_memory memory = context.borrow(device_context::place::device, 2 * half);
    const std::optional<exported_address> exported = export_address(memory.get());
    if (!exported) return nullptr;
    return &known.emplace(key, landing_buffer{context, half, std::move(memory), *exported})
                .first->second;
  } catch (const error&) {
    return nullptr;  // If the program's memory is at fault, staging will report that.
  }
}

void landing_buffer::request_pieces() {
  while (!waiting.empty() && !free_halves.empty()) {
    ipc_receive& next = *waiting.front();
    const std::size_t size = std::min(half_size, next.receive.outcome.bytes - next.requested);
    ipc_request_fields fields{{.receiver = token_of(next), .offset = next.requested, .size = size},
                              exported};
    fields.target.offset = free_halves.back();
    free_halves.pop_back();
    next.requested += size;
    if (next.requested == next.receive.outcome.bytes) waiting.pop_front();
    next.from.send_fields(header_of(packet_kind::ipc_request, next.sender), bytes_of(fields));
  }
}

}  // namespace

bool receive_operation::request_by_ipc(std::uint64_t sender) {
  landing_buffer* const through = landing_buffer::find(data_, rendezvous_peer_->path.other());
  if (through == nullptr) return false;
  lane::current->helper.start();  // The sender needs this side for every piece.
  // `on_ipc_written` deletes this state with the last answer.
  through->waiting.push_back(new ipc_receive{*this, *rendezvous_peer_, sender, *through});
  through->request_pieces();
  return true;
}

void send_operation::on_ipc_request(peer& from, const packet_header& header,
                                    std::span<const std::byte> fields) {
  auto& send = send_operation::named_by(header.word);
  const auto [request, target] = take_front<ipc_request_fields>(fields);
  send.stage_ = stage::answered;
  ipc_written_fields answer{.place = target.offset, .refused = 0};
  try {
    pack_to_process(send.data, request.offset, request.size, from.path.other().bits(), target);
  } catch (const error&) {
    answer.refused = 1;
  }
  from.send_fields(header_of(packet_kind::ipc_written, request.receiver, request.size),
                   bytes_of(answer));
}

// After a refusal, the rest of the message is staged as one range, once every piece is answered.
void receive_operation::on_ipc_written(peer& from, const packet_header& header,
                                       std::span<const std::byte> fields) {
  auto& state = from_token<ipc_receive>(header.word);
  const auto answer = take_front<ipc_written_fields>(fields);
  receive_operation& receive = state.receive;
  landing_buffer& through = state.through;
  const bool usable = answer.refused == 0 && state.placed == state.answered;
  state.answered += header.size;
  if (usable) {
    from.send_overtaking(header_of(packet_kind::released, state.sender, header.size));
    try {
      unpack_in(through.context, {through.memory.get() + answer.place, header.size}, receive.data_,
                state.placed);
    } catch (const error&) {
      receive.failure = std::current_exception();
    }
    state.placed += header.size;
  } else if (!through.waiting.empty() && through.waiting.front() == &state) {
    through.waiting.pop_front();
  }
  through.free_halves.push_back(answer.place);
  through.request_pieces();

  if (state.answered == state.requested) {
    const std::unique_ptr<ipc_receive> finished{&state};
    const std::size_t rest = receive.outcome.bytes - state.placed;
    if (rest != 0) receive.request_packets(state.sender, state.placed, rest);
  }
  if (usable) receive.moved(header.size);
}

}  // namespace mpixx::detail
