// The mistakes that the native API refuses at compile time, each with its remedy.
//
// Before C++26 the text of a static_assert cannot name a type. The error for a call of an
// unavailable function template has both its arguments and our text, in one line. A check is
//
//   if constexpr (wrong) misuse::const_storage<Data>();
//
// in a function whose return type is `auto`. The compiler instantiates such a function at once, so
// its error comes before those that follow from the mistake. The text begins as that of a
// static_assert does, so that all refusals can be recognised by the same words.
#pragma once

#define MPIXX_MISUSE(name, parameters, text) \
  template <parameters>                      \
  __attribute__((unavailable("static assertion failed: mpixx: " text))) void name()
#define MPIXX_DATA_AND(other) class Data, class other

namespace mpixx::misuse {

// Types. `Part` is what cannot travel: the data's element, or something inside that.

MPIXX_MISUSE(pointer, MPIXX_DATA_AND(Part),
             "a pointer means nothing on another rank. For a pointer and a count, pass a "
             "std::span. For a pointer member, use std::unique_ptr or an index, or specialise "
             "mpixx::type_map");
MPIXX_MISUSE(shared_or_sliced, MPIXX_DATA_AND(Part),
             "the object behind this pointer may be shared, be of a derived class, or have a "
             "deleter of its own. Send the object, or give mpixx::type_map a save and a load");
MPIXX_MISUSE(opaque_class, MPIXX_DATA_AND(Part),
             "the members of this type cannot be seen, since they are private, or in a union. "
             "Specialise mpixx::type_map: tie them, derive from mpixx::as_bytes, or write save and "
             "load. For a container, specialise mpixx::buffer_map. Evaluate an expression first");
MPIXX_MISUSE(opaque_aggregate, MPIXX_DATA_AND(Part),
             "this struct cannot be taken apart: it adds members to a base, has more than 64, or "
             "has one that is a union, a reference or without a default. Specialise "
             "mpixx::type_map, and tie its bases and members");
MPIXX_MISUSE(hidden_members, class Data,
             "this range may have members besides its elements, which would be lost. Specialise "
             "mpixx::type_map for it, or receive into storage of the right size");
MPIXX_MISUSE(wrong_type_map, class Data,
             "a type_map has `members(const T&)`, which returns std::tie of members and no copies; "
             "or `save(mpixx::writer&, const T&)` and `T load(mpixx::reader&)`; or it derives from "
             "mpixx::as_bytes, for a trivially copyable type");
MPIXX_MISUSE(no_fixed_layout, class Data,
             "nested data has no fixed layout, which windows, files, partitions and datatypes "
             "need, as does storage for plain data. Use plain elements, or send it as a message");
MPIXX_MISUSE(arithmetic_on_bytes, class Data,
             "this type travels as bytes, so a window cannot find the numbers in it. Make a window "
             "of numbers, such as a duration's count(), or tie the members in mpixx::type_map");
MPIXX_MISUSE(no_default_constructor, class Data,
             "this call makes the object before its value arrives. Give the type a default "
             "constructor, or receive into an object that you have");
MPIXX_MISUSE(view_received, class Data,
             "a view has no elements of its own to receive into. Receive a container, such as "
             "std::string for std::string_view, or pass storage as the first argument");
MPIXX_MISUSE(shape_unknown, class Data,
             "a message has only the elements of this type, and not its shape. Receive into one of "
             "the right shape, use broadcastv, or send and receive it inside a std::tuple");

// Storage and lifetimes.

MPIXX_MISUSE(const_storage, class Data,
             "cannot receive into const data, or into a view that computes its elements. Pass "
             "storage that can be written, or let the call return its result");
MPIXX_MISUSE(temporary_storage, class Data,
             "what is received into a temporary would be lost. Pass a variable, or let the call "
             "return its result");
MPIXX_MISUSE(temporary_borrowed, class Data,
             "a pending operation cannot borrow a temporary, or take over a const one. Give the "
             "value a name that outlives the operation, or hand it over with mpixx::owned(value)");
MPIXX_MISUSE(persistent_result, class Data,
             "a persistent operation returns nothing. Pass storage that you keep, in a collective "
             "as mpixx::into(storage)");
MPIXX_MISUSE(single_pass, class Data,
             "this range can be read only once, and the call reads it again. Copy it into a "
             "container first");
MPIXX_MISUSE(other_elements, MPIXX_DATA_AND(Storage),
             "the storage has another element type than the data, and nothing is converted. "
             "Convert the data first");
MPIXX_MISUSE(bare_storage, class Storage,
             "a collective's result is returned, unless you pass mpixx::into(storage) or "
             "mpixx::in_place here");

// Reductions.

MPIXX_MISUSE(wrong_reduction, MPIXX_DATA_AND(Function),
             "a reduction takes two elements and returns one. Pass such a function, or define the "
             "operator for the type");
MPIXX_MISUSE(narrowing_reduction, MPIXX_DATA_AND(Function),
             "this reduction would narrow its operands or its result. Convert the data to the type "
             "that it works in");

// Labels. `Given` is what stands in the label's place.

MPIXX_MISUSE(no_destination, class Given, "the destination belongs here, as mpixx::to{rank}");
MPIXX_MISUSE(no_source, class Given, "the source belongs here, as mpixx::from{rank}");
MPIXX_MISUSE(no_root, class Given, "the root belongs here, as mpixx::root{rank}");
MPIXX_MISUSE(no_tag, class Given, "the tag belongs here, as mpixx::tag{value}");
MPIXX_MISUSE(no_offset, class Given, "the offset belongs here, as mpixx::at{offset}");

}  // namespace mpixx::misuse

#undef MPIXX_DATA_AND
#undef MPIXX_MISUSE
