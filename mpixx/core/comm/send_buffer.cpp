// Finds room for buffered messages, and keeps track of them until they have left.
#include "mpixx/core/comm/send_buffer.hpp"

#include <map>
#include <mutex>
#include <set>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/engine/protocol/self_owned.hpp"
#include "mpixx/core/engine/protocol/send.hpp"

namespace mpixx::detail {

/// All bookkeeping is outside the user's memory, so a message takes exactly its own bytes of it.
/// Guarded by the lane.
class send_buffer {
 public:
  explicit send_buffer(buffer_memory memory) noexcept : memory{memory} {}

  /// Tries after the newest message first, which in a steady stream finds room at once.
  [[nodiscard]] std::optional<std::size_t> find_room(std::size_t bytes) const {
    if (!memory || bytes == 0) return 0;
    if (fits(newest_end_, bytes)) return newest_end_;
    if (fits(0, bytes)) return 0;
    for (const auto& [start, end] : taken_) {
      if (fits(end, bytes)) return end;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::uint64_t next_message() const noexcept { return messages_; }

  void take(std::size_t offset, std::size_t bytes) {
    if (memory && bytes != 0) newest_end_ = taken_[offset] = offset + bytes;
    pending_.insert(messages_);
    ++messages_;
  }

  void give_back(std::uint64_t message, std::size_t offset, std::size_t bytes) noexcept {
    if (memory && bytes != 0) taken_.erase(offset);
    if (taken_.empty()) newest_end_ = 0;
    pending_.erase(message);
    complete_flushes();
  }

  void add_flush(operation& flush) {
    flushes_.emplace(messages_, &flush);
    complete_flushes();
  }

  [[nodiscard]] std::size_t pending_messages() const noexcept { return pending_.size(); }

  const buffer_memory memory;

 private:
  [[nodiscard]] bool fits(std::size_t offset, std::size_t bytes) const {
    const auto next = taken_.lower_bound(offset);
    return offset + bytes <= (next != taken_.end() ? next->first : memory->size());
  }

  void complete_flushes() noexcept {
    const std::uint64_t oldest = pending_.empty() ? messages_ : *pending_.begin();
    while (!flushes_.empty() && flushes_.begin()->first <= oldest) {
      flushes_.extract(flushes_.begin()).mapped()->complete();
    }
  }

  std::map<std::size_t, std::size_t> taken_;  ///< Start and end of each message.
  std::size_t newest_end_ = 0;
  std::uint64_t messages_ = 0;
  std::set<std::uint64_t> pending_;
  std::multimap<std::uint64_t, operation*> flushes_;  ///< By the first message not waited for.
};

namespace {

void send_copy(const buffer_slot& owner, std::size_t offset, peer& to, const envelope& key,
               std::uint32_t context, const buffer& data) {
  auto allocated = owner->memory ? nullptr : std::make_unique_for_overwrite<std::byte[]>(data.size);
  const buffer packed{owner->memory ? owner->memory->data() + offset : allocated.get(),
                      static_cast<std::int64_t>(data.size), byte_type()};
  copy(data, packed, data.size);
  auto sent = [owner, offset, number = owner->next_message(),
               allocated = std::move(allocated)](const send_operation& message) {
    message.engine->end_job_on(message.failure);
    owner->give_back(number, offset, message.source().size);
  };
  auto message = make_self_owned<send_operation>(std::move(sent), to, key, packed, false);
  if (inspecting.checks) message->label = message_label::of(data, false);
  message->context = context;
  owner->take(offset, data.size);
  message.release()->start();
}

}  // namespace

void attach_buffer(buffer_slot& slot, buffer_memory memory) {
  const std::scoped_lock held{*lane::current};
  if (slot) fail(errc::buffer, "a buffer is attached already\n  detach that one first");
  slot = std::make_shared<send_buffer>(memory);
}

buffer_memory detach_buffer(buffer_slot& slot) {
  const std::scoped_lock held{*lane::current};
  const buffer_slot detached = std::move(slot);
  if (!detached) return std::span<std::byte>{};
  lane::current->wait_until([&] { return detached->pending_messages() == 0; });
  return detached->memory;
}

request start_flush(const buffer_slot& slot) {
  const std::scoped_lock held{*lane::current};
  if (!slot) return request::finished();
  auto flush = std::make_unique<operation>(lane::current);
  slot->add_flush(*flush);
  return request{std::move(flush)};
}

void send_buffered(const buffer_slot& slot, peer& to, const envelope& key, std::uint32_t context,
                   const buffer& data) {
  if (!slot) {
    fail(errc::buffer,
         "a buffered send needs a buffer, and none is attached\n"
         "  attach one first with MPI_Buffer_attach");
  }
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): `progress` lets a detach in.
  const buffer_slot owner = slot;
  std::optional<std::size_t> offset = owner->find_room(data.size);
  if (!offset) {
    to.engine.progress();
    offset = owner->find_room(data.size);
  }
  if (!offset) {
    fail(errc::buffer,
         "no room for {} bytes in the attached buffer of {}, which holds {} messages\n"
         "  attach a larger buffer, or MPI_BUFFER_AUTOMATIC",
         data.size, owner->memory.value_or(std::span<std::byte>{}).size(),
         owner->pending_messages());
  }
  if (!inspecting.checks && try_send(to, key, data)) return;
  to.engine.helper.start();
  send_copy(owner, *offset, to, key, context, data);
}

}  // namespace mpixx::detail
