// Values that a program caches on an object, and the keys whose callbacks copy and delete them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

namespace mpixx::detail {

struct object;

enum class object_kind : std::uint8_t { communicator, datatype, window, file, session };

/// Decides how a value reads from another language.
enum class language : std::uint8_t { c, fortran };

struct attribute_value {
  std::intptr_t bits = 0;
  language set_from = language::c;
};

/// Lives until the program has freed it and no attribute uses it. Either callback may throw.
class attribute_key : public std::enable_shared_from_this<attribute_key> {
 public:
  explicit attribute_key(object_kind for_kind) noexcept : kind{for_kind} {}
  attribute_key(const attribute_key&) = delete;
  attribute_key& operator=(const attribute_key&) = delete;
  virtual ~attribute_key() = default;

  /// The value for a duplicate of `original`, if it is to have one.
  [[nodiscard]] virtual std::optional<attribute_value> copy(const object& original,
                                                            attribute_value value) const = 0;
  virtual void discard(const object& owner, attribute_value value) const = 0;

  const object_kind kind;
  std::shared_ptr<attribute_key> held_by_program;  ///< Itself, until the program frees it.
};

struct attribute_store;
void destroy(attribute_store* store) noexcept;

/// An object's attributes. Only the functions below touch it.
struct attribute_set {
  constexpr attribute_set() = default;
  attribute_set(const attribute_set&) = delete;
  attribute_set& operator=(const attribute_set&) = delete;
  constexpr ~attribute_set() {
    if (store != nullptr) destroy(store);
  }

  attribute_store* store = nullptr;  ///< Null while there is no attribute.
};

// Any thread may call these. No lock is held during a callback, which may call them again.
// A value whose callback refuses to delete it stays where it is.

void set_attribute(const object& owner, const attribute_key& key, attribute_value value);
/// Null if there is none. The address holds until the attribute is replaced or deleted.
[[nodiscard]] const attribute_value* find_attribute(const object& owner, const attribute_key& key);
void delete_attribute(const object& owner, const attribute_key& key);
/// Newest first, as the standard requires of MPI_COMM_SELF.
void delete_attributes(const object& owner);
void copy_attributes(const object& original, const object& duplicate);

}  // namespace mpixx::detail
