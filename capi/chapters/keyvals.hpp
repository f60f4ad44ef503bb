// Attribute keys whose callbacks are C functions, and attributes as C sees them.
#pragma once

#include <optional>

#include "capi/chapters/errors.hpp"

namespace mpixx::capi {

/// A key that keeps its keyval for as long as it lives, since callbacks are given the keyval even
/// after the program has freed it.
class numbered_key : public attribute_key {
 public:
  explicit numbered_key(object_kind for_kind);
  ~numbered_key() override;

  const int keyval;
};

/// C sees an integer that Fortran stored through a pointer to it.
inline void* seen_from_c(const attribute_value& value) noexcept {
  return value.set_from == language::c ? reinterpret_cast<void*>(value.bits)
                                       : const_cast<std::intptr_t*>(&value.bits);
}

template <class Family>
class c_key final : public numbered_key {
 public:
  using handle = typename Family::handle;
  using copy_function = int(handle, int, void*, void*, void*, int*);
  using delete_function = int(handle, int, void*, void*);

  c_key(copy_function* on_copy, delete_function* on_delete, void* extra_state)
      : numbered_key{Family::kind},
        on_copy_{on_copy},
        on_delete_{on_delete},
        extra_state_{extra_state} {}

  // The predefined callbacks are constants, and the same ones for every kind of object.
  [[nodiscard]] std::optional<attribute_value> copy(const object& original,
                                                    attribute_value value) const override {
    if (bits_of(on_copy_) == bits_of(MPI_COMM_NULL_COPY_FN)) return std::nullopt;
    if (bits_of(on_copy_) == bits_of(MPI_COMM_DUP_FN)) return value;
    void* copied = nullptr;
    int flag = 0;
    const auto owner = handle_from<handle>(original.handle);
    check_callback(copy_proxy != nullptr
                       ? copy_proxy(on_copy_, owner, keyval, extra_state_, is_pointer,
                                    seen_from_c(value), &copied, &flag)
                       : on_copy_(owner, keyval, extra_state_, seen_from_c(value), &copied, &flag),
                   "attribute copy");
    if (flag == 0) return std::nullopt;
    if (copied == seen_from_c(value)) return value;
    return attribute_value{reinterpret_cast<std::intptr_t>(copied)};
  }

  void discard(const object& owner, attribute_value value) const override {
    if (bits_of(on_delete_) == bits_of(MPI_COMM_NULL_DELETE_FN)) return;
    const auto shown = handle_from<handle>(owner.handle);
    check_callback(
        delete_proxy != nullptr
            ? delete_proxy(on_delete_, shown, keyval, is_pointer, seen_from_c(value), extra_state_)
            : on_delete_(shown, keyval, seen_from_c(value), extra_state_),
        "attribute delete");
  }

  // MPICH's C++ bindings have the callbacks called through these, which are told a value's form.
  int (*copy_proxy)(copy_function*, handle, int, void*, int form, void*, void*, int*) = nullptr;
  int (*delete_proxy)(delete_function*, handle, int, int form, void*, void*) = nullptr;

 private:
  static constexpr int is_pointer = 0;

  copy_function* on_copy_;
  delete_function* on_delete_;
  void* extra_state_;
};

inline int hand_to_program(const std::shared_ptr<numbered_key>& key) {
  key->held_by_program = key;
  return key->keyval;
}

template <class Family>
int create_keyval(typename c_key<Family>::copy_function* on_copy,
                  typename c_key<Family>::delete_function* on_delete, void* extra_state) {
  return hand_to_program(std::make_shared<c_key<Family>>(on_copy, on_delete, extra_state));
}

bool is_predefined_key(int keyval);
/// Finds a key that the program created for this kind of object.
attribute_key& find_key(object_kind kind, int keyval);
void free_keyval(object_kind kind, int& keyval);

void set_attr(object_kind kind, const object& owner, int keyval, void* value);

/// An attribute's value in each language. C gets a predefined integer's address, and Fortran its
/// value.
struct attribute_reading {
  void* in_c;
  MPI_Aint in_fortran;
};

/// `read_attr` also knows the predefined attributes, which every communicator and window has.
std::optional<attribute_reading> read_attr(const comm_state& comm, int keyval);
std::optional<attribute_reading> read_attr(const type_object& type, int keyval);
std::optional<attribute_reading> read_attr(window_state& window, int keyval);

bool get_attr(auto& owner, int keyval, void*& value) {
  const auto found = read_attr(owner, keyval);
  if (found) value = found->in_c;
  return found.has_value();
}

}  // namespace mpixx::capi
