// Maps the 32-bit handles of the C and Fortran bindings to values.
//
// A handle is a positive integer. Its bits are, from the top: 00, its kind, a generation of 7 bits,
// an index of 19. A predefined handle lives in the slot that its own low bits name, so one look-up
// serves both, and it ends in one comparison with the whole handle: a null, freed or foreign handle
// just fails that.
//
// While all those slots are in use, a table gives out wide handles: 01, and an index of 30 bits.
// They have no room for a kind or a generation, and are looked up only after the first try fails.
//
// Bits 14 to 18 are zero in every predefined handle of both ABIs, and in no handle made here.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <utility>

#include "mpixx/core/base/object.hpp"

namespace mpixx::detail {

enum class handle_kind : std::uint8_t {
  communicator = 4,  // Starting at 4 makes small numbers read as garbage, and not as stale handles.
  group,
  datatype,
  reduction,
  info,
  error_handler,
  attribute_key,
  message,
  window,
  file,
  session,
  request,
};

inline constexpr int handle_kind_shift = 26;

[[noreturn]] void fail_out_of_handles(handle_kind kind, std::uint32_t limit);
/// Throws an error that says why `parameter` was not found: it is freed, of another kind, or
/// garbage. `predefined_name` is null unless the ABI has a name for the handle.
[[noreturn]] void fail_unknown_handle(handle_kind kind, std::uint64_t handle, const char* parameter,
                                      const char* predefined_name);

/// A table is constant-initialised and never destroyed, so handles work before and after `main`.
template <class Value, handle_kind Kind>
class handle_table {
 public:
  using value_type = Value;
  static constexpr handle_kind kind = Kind;

  static constexpr bool is_predefined(std::uint32_t handle) noexcept {
    return (handle & index_mask) < predefined_slots;
  }

  /// Sets whether several threads may insert and remove at once. Call it only while none does.
  void set_concurrent(bool concurrent) noexcept { exclusive_ = !concurrent; }

  /// Counts the handles in use, predefined ones aside. It is slow and not thread-safe.
  [[nodiscard]] std::size_t size() const noexcept {
    std::size_t used = wide_in_use_;
    for (std::uint32_t index = predefined_slots; index < predefined_slots + made_; ++index) {
      used += (slot_of(index).handle & index_mask) == index ? 1 : 0;
    }
    return used;
  }

  /// Takes no lock: slots never move, and whoever passes a handle has seen its insertion.
  [[nodiscard, gnu::always_inline]] Value* find(std::uint64_t handle) const noexcept {
    slot* const chunk = chunks_[(handle & index_mask) / chunk_size];
    if (chunk == nullptr || chunk[handle % chunk_size].handle != handle) [[unlikely]] {
      return is_wide(handle) ? find_wide(handle) : nullptr;
    }
    return &chunk[handle % chunk_size].value;
  }

  [[gnu::always_inline]] std::uint32_t insert(Value&& value) {
    if (keeps_slots_by_thread()) return insert_by_thread(std::move(value));
    const guard lock{*this};
    return occupy(std::move(value));
  }

  /// Returns the value, so that its destructor runs outside the lock.
  [[gnu::always_inline]] Value remove(std::uint32_t handle) noexcept {
    if (keeps_slots_by_thread()) return remove_by_thread(handle);
    const guard lock{*this};
    if (is_wide(handle)) [[unlikely]]
      return vacate_wide(handle);
    return vacate(handle, first_vacant_);
  }

  void define(std::uint32_t predefined_handle, Value value) {
    const guard lock{*this};
    if (chunks_[(predefined_handle & index_mask) / chunk_size] == nullptr) {
      add_chunk(predefined_handle & index_mask);
    }
    std::construct_at(&slot_of(predefined_handle).value, std::move(value));
    slot_of(predefined_handle).handle = predefined_handle;
  }

  Value undefine(std::uint32_t predefined_handle) noexcept {
    const guard lock{*this};
    slot_of(predefined_handle).handle ^= vacant;
    return move_out(slot_of(predefined_handle));
  }

  /// Adds a reference to the handle of `identity`, which `value` keeps alive, and returns it.
  std::uint32_t acquire(const handled& identity, Value value) {
    const guard lock{*this};
    if (identity.handle == 0) {
      identity.handle = occupy(std::move(value));
    } else if (is_counted(identity.handle)) {
      ++references_to(identity.handle);
    }
    return identity.handle;
  }

  [[nodiscard]] bool is_last_reference(const handled& identity) {
    const guard lock{*this};
    return is_counted(identity.handle) && references_to(identity.handle) == 1;
  }

  /// Undoes one `acquire`. This may destroy `identity`.
  void release(const handled& identity) noexcept {
    std::optional<Value> outlives_the_lock;
    const guard lock{*this};
    if (!is_counted(identity.handle) || --references_to(identity.handle) > 0) return;
    const std::uint32_t handle = std::exchange(identity.handle, 0);
    outlives_the_lock.emplace(is_wide(handle) ? vacate_wide(handle)
                                              : vacate(handle, first_vacant_));
  }

 private:
  static constexpr std::uint32_t capacity = 1U << 19;
  static constexpr std::uint32_t index_mask = capacity - 1;
  static constexpr std::uint32_t generation_mask = 0x7f * capacity;
  static constexpr std::uint32_t predefined_slots = 1U << 14;
  static constexpr std::uint32_t chunk_size = 256;
  static constexpr std::uint32_t first_wide = 1U << 30;
  /// A vacant slot holds its next handle with this bit flipped, which names another slot.
  static constexpr std::uint32_t vacant = 1;

  struct slot {
    slot() noexcept {}  // NOLINT(modernize-use-equals-default): `value` is left unmade.
    std::uint32_t handle = 0;
    union {
      std::uint32_t references;
      std::uint32_t next_vacant = 0;
    };
    union {
      Value value;
    };
    ~slot() {}  // NOLINT(modernize-use-equals-default)
  };

  class guard {
   public:
    [[gnu::always_inline]] explicit guard(handle_table& table) noexcept
        : held_{table.exclusive_ ? nullptr : &table.mutex_} {
      if (held_ != nullptr) [[unlikely]]
        held_->lock();
    }
    guard(const guard&) = delete;
    guard& operator=(const guard&) = delete;
    [[gnu::always_inline]] ~guard() {
      if (held_ != nullptr) [[unlikely]]
        held_->unlock();
    }

   private:
    std::mutex* held_;
  };

  [[nodiscard]] slot& slot_of(std::uint32_t handle) const noexcept {
    return chunks_[(handle & index_mask) / chunk_size][handle % chunk_size];
  }

  static constexpr bool is_wide(std::uint64_t handle) noexcept { return handle / first_wide == 1; }

  [[nodiscard]] slot*& wide_chunk_of(std::uint32_t handle) const noexcept {
    return wide_chunks_[handle % first_wide / chunk_size];
  }

  [[nodiscard]] slot& wide_slot_of(std::uint32_t handle) const noexcept {
    return wide_chunk_of(handle)[handle % chunk_size];
  }

  [[nodiscard]] std::uint32_t& references_to(std::uint32_t handle) const noexcept {
    return (is_wide(handle) ? wide_slot_of(handle) : slot_of(handle)).references;
  }

  /// A handle is not counted, and never freed, once leaked references have saturated its count.
  [[nodiscard]] bool is_counted(std::uint32_t handle) const noexcept {
    return !is_predefined(handle) && references_to(handle) != UINT32_MAX;
  }

  static Value move_out(slot& from) noexcept {
    Value value = std::move(from.value);
    std::destroy_at(&from.value);
    return value;
  }

  [[gnu::always_inline]] std::uint32_t occupy(Value&& value) {
    if (first_vacant_ == 0 && !grow()) [[unlikely]]
      return occupy_wide(std::move(value));
    return occupy(slot_of(first_vacant_), std::move(value), first_vacant_);
  }

  [[gnu::always_inline]] static std::uint32_t occupy(slot& chosen, Value&& value,
                                                     std::uint32_t& first_vacant) noexcept {
    std::construct_at(&chosen.value, std::move(value));
    first_vacant = chosen.next_vacant;
    chosen.references = 1;
    return chosen.handle ^= vacant;
  }

  [[gnu::always_inline]] Value vacate(std::uint32_t handle, std::uint32_t& first_vacant) noexcept {
    slot& freed = slot_of(handle);
    freed.handle = ((handle & ~generation_mask) | ((handle + capacity) & generation_mask)) ^ vacant;
    freed.next_vacant = std::exchange(first_vacant, handle);
    return move_out(freed);
  }

  [[nodiscard, gnu::noinline, gnu::cold]] Value* find_wide(std::uint32_t handle) const noexcept {
    if (is_predefined(handle) || wide_chunks_ == nullptr || wide_chunk_of(handle) == nullptr) {
      return nullptr;
    }
    return wide_slot_of(handle).handle == handle ? &wide_slot_of(handle).value : nullptr;
  }

  [[gnu::noinline, gnu::cold]] std::uint32_t occupy_wide(Value&& value) {
    if (first_wide_vacant_ == 0) grow_wide();
    ++wide_in_use_;
    return occupy(wide_slot_of(first_wide_vacant_), std::move(value), first_wide_vacant_);
  }

  [[gnu::noinline, gnu::cold]] Value vacate_wide(std::uint32_t handle) noexcept {
    slot& freed = wide_slot_of(handle);
    --wide_in_use_;
    freed.handle ^= vacant;
    freed.next_vacant = std::exchange(first_wide_vacant_, handle);
    return move_out(freed);
  }

  /// Threads make requests so often that each keeps some vacant slots, and rarely takes the lock.
  [[nodiscard, gnu::always_inline]] bool keeps_slots_by_thread() const noexcept {
    return Kind == handle_kind::request && !exclusive_;
  }

  /// A thread's vacant slots. They have no destructor, so that they work while the thread exits.
  /// One set suffices, since a process has only one table of requests.
  struct thread_slots {
    std::uint32_t first_vacant = 0;
    std::uint32_t count = 0;
  };

  thread_slots& own_slots() noexcept {
    static constinit thread_local thread_slots slots;
    static thread_local const struct at_thread_exit {
      ~at_thread_exit() { table.give_back(slots, 0); }
      handle_table& table;
    } returner{*this};
    return slots;
  }

  void give_back(thread_slots& own, std::uint32_t kept) noexcept {
    const guard lock{*this};
    for (; own.count > kept; --own.count) move_slot(own.first_vacant, first_vacant_);
  }

  void move_slot(std::uint32_t& from, std::uint32_t& to) noexcept {
    const std::uint32_t moved = from;
    from = std::exchange(slot_of(moved).next_vacant, std::exchange(to, moved));
  }

  [[gnu::noinline]] std::uint32_t insert_by_thread(Value&& value) {
    thread_slots& own = own_slots();
    if (own.count == 0) {
      const guard lock{*this};
      if (first_vacant_ == 0 && !grow()) return occupy_wide(std::move(value));
      for (; own.count < chunk_size && first_vacant_ != 0; ++own.count) {
        move_slot(first_vacant_, own.first_vacant);
      }
    }
    --own.count;
    return occupy(slot_of(own.first_vacant), std::move(value), own.first_vacant);
  }

  [[gnu::noinline]] Value remove_by_thread(std::uint32_t handle) noexcept {
    if (is_wide(handle)) {
      const guard lock{*this};
      return vacate_wide(handle);
    }
    thread_slots& own = own_slots();
    if (own.count == 2 * chunk_size) give_back(own, chunk_size);
    ++own.count;
    return vacate(handle, own.first_vacant);
  }

  /// Allocates vacant slots for the handles from `first` on.
  static slot* new_chunk(std::uint32_t first) {
    slot* const chunk = new slot[chunk_size];
    for (std::uint32_t i = 0; i < chunk_size; ++i) {
      chunk[i].handle = (first + i) ^ vacant;
      chunk[i].next_vacant = i + 1 < chunk_size ? first + i + 1 : 0;
    }
    return chunk;
  }

  void add_chunk(std::uint32_t index) {
    chunks_[index / chunk_size] = new_chunk(static_cast<std::uint32_t>(Kind) << handle_kind_shift |
                                            (index - index % chunk_size));
  }

  /// Returns false if only wide handles are left.
  [[gnu::noinline, gnu::cold]] bool grow() {
    const std::uint32_t index = predefined_slots + made_;
    if (index == capacity) return false;
    add_chunk(index);
    first_vacant_ = index;
    made_ += chunk_size;
    return true;
  }

  void grow_wide() {
    if (wide_end_ == first_wide) fail_out_of_handles(Kind, made_ + wide_in_use_);
    if (wide_chunks_ == nullptr) {
      // calloc leaves the pages of this directory untouched until they are used.
      wide_chunks_ = static_cast<slot**>(std::calloc(first_wide / chunk_size, sizeof(void*)));
      if (wide_chunks_ == nullptr) throw std::bad_alloc{};
    }
    if (is_predefined(wide_end_)) wide_end_ += predefined_slots;
    wide_chunk_of(wide_end_) = new_chunk(first_wide + wide_end_);
    first_wide_vacant_ = first_wide + wide_end_;
    wide_end_ += chunk_size;
  }

  // Every member starts as zero, so that a table takes no room in the library's file.
  bool exclusive_ = false;
  std::uint32_t first_vacant_ = 0;
  std::uint32_t made_ = 0;
  std::mutex mutex_;
  std::array<slot*, capacity / chunk_size> chunks_{};
  slot** wide_chunks_ = nullptr;
  std::uint32_t first_wide_vacant_ = 0;
  std::uint32_t wide_end_ = 0;  ///< The first wide index that has no slot yet.
  std::uint32_t wide_in_use_ = 0;
};

}  // namespace mpixx::detail
