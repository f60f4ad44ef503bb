// Reduces nested data, and containers that a function takes whole. Each step decodes two operands,
// combines them, and encodes the result.
#pragma once

#include <optional>
#include <type_traits>
#include <vector>

#include "mpixx/comm/detail/nested_parts.hpp"
#include "mpixx/type/detail/reduction_for.hpp"

namespace mpixx::detail {

[[noreturn]] void refuse_lengths(std::size_t left, std::size_t right);

template <class Function>
Function& function_of(Function& operation) {
  return operation;
}
template <class Function>
Function& function_of(commutative<Function>& operation) {
  return operation.function;
}
template <class Operation>
using function_in = std::remove_reference_t<decltype(function_of(std::declval<Operation&>()))>;

template <class Function, class T>
concept takes_temporaries = std::is_invocable_r_v<T, Function&, T, T>;

template <class T>
concept string_like = requires { typename T::traits_type; };

/// The least of two containers is meant element by element, although containers can be compared.
/// Only strings are compared whole.
template <class Function, class T>
concept takes =
    !(of_kind<T, type_kind::range> && !string_like<T> && is_one_of<Function, minimum, maximum>) &&
    (takes_temporaries<Function, T> || std::is_invocable_r_v<T, Function&, const T&, const T&>);

template <class T>
concept has_unique_keys = has_mapped_values<T> && requires(T& map) { map.at(map.begin()->first); };

template <class T, class Function>
constexpr bool can_merge();

/// Whether two containers can be combined key by key, or element by element.
template <class T, class Function>
constexpr bool can_merge_elements() {
  if constexpr (has_unique_keys<T>) {
    return can_merge<typename T::mapped_type, Function>();
  } else if constexpr (range_data<T> && !has_keys<T>) {
    return can_merge<element_of<T>, Function>();
  } else {
    return false;
  }
}

template <class T, class Function>
constexpr bool can_merge() {
  if constexpr (takes<Function, T>) {
    return true;
  } else {
    return can_merge_elements<T, Function>();
  }
}

/// A container that the function gets whole: a set or a map if the function can take it, and any
/// other only if it cannot take the elements.
template <class Data, class Function, class T = std::remove_cvref_t<Data>>
concept merged_whole =
    range_data<T> && (has_keys<T> || !takes<Function, element_of<T>>) &&
    (container<T> || fixed_array_data<T>) && takes<Function, T> && is_encodable<T>();

template <class Data, class Operation>
concept merged_data = nested_data<Data> || merged_whole<Data, function_in<Operation>>;

template <class T, class Function>
void merge_elements(T& left, T& right, Function& function);

/// Sets `left` to the result, and may move from `right`.
template <class T, class Function>
void merge(T& left, T& right, Function& function) {
  if constexpr (!takes<Function, T>) {
    merge_elements(left, right, function);
  } else if constexpr (narrows<T, Function>()) {
    misuse::narrowing_reduction<T, Function>();
  } else if constexpr (takes_temporaries<Function, T>) {
    left = static_cast<T>(function(std::move(left), std::move(right)));
  } else {
    left = static_cast<T>(function(std::as_const(left), std::as_const(right)));
  }
}

template <class T, class Function>
void merge_elements(T& left, T& right, Function& function) {
  if constexpr (has_unique_keys<T>) {
    for (auto&& [key, value] : right) {
      if (const auto found = left.find(key); found != left.end()) {
        merge(found->second, value, function);
      } else {
        left.emplace(key, std::move(value));
      }
    }
  } else {
    if (length_of(left) != length_of(right)) refuse_lengths(length_of(left), length_of(right));
    auto other = std::ranges::begin(right);
    for (auto&& each : left) {
      element_of<T> first = std::move(each);  // A reference may be a proxy.
      element_of<T> second = std::move(*other++);
      merge(first, second, function);
      each = std::move(first);
    }
  }
}

template <pattern Kind, class Form, class Data, class Operation, class Result>
auto reduce_nested(Form form, comm_state& comm, Data&& data, Operation operation, Result result,
                   const collective_arguments<Form>& how) {
  using function = function_in<Operation>;
  using plain = std::remove_cvref_t<Data>;
  constexpr bool divides = Kind == pattern::reduce_scatter;
  constexpr bool whole = !divides && (value_data<Data> || merged_whole<Data, function>);
  // A result that keeps the data's type replaces the contents of the storage that it goes to.
  constexpr bool replaces = whole || (!divides && has_keys<Data>);
  using value =
      std::conditional_t<replaces, plain,
                         std::conditional_t<divides, std::vector<element_of<Data>>, reduced<Data>>>;
  if constexpr (whole) {
    if constexpr (!can_merge<value, function>()) misuse::wrong_reduction<plain, function>();
  } else if constexpr (!can_merge_elements<value, function>()) {
    misuse::wrong_reduction<plain, function>();
  }

  const auto combine = [operation](byte_span first, byte_span second) mutable {
    auto left = decoder{first}.take_all<value>();
    auto right = decoder{second}.take_all<value>();
    if constexpr (whole) {
      merge(left, right, function_of(operation));
    } else {
      merge_elements(left, right, function_of(operation));
    }
    return encoded(left);
  };
  const auto encode_own = [how, combine]([[maybe_unused]] comm_state& on, auto& mine) {
    encoded_call call{Kind, how.root};
    call.combine = combine;
    if constexpr (divides) {
      encode_parts(call, mine, how.sent, parts_sent(on, Kind, 0));
    } else {
      encode(call.bytes, mine);
    }
    if constexpr (Kind == pattern::exclusive_scan && !replaces) {
      call.absent_elements = static_cast<std::size_t>(element_count(mine));
    }
    return call;
  };
  const auto decode = []<class Target>(const encoded_call& call, Target& target) {
    constexpr bool returns = std::is_same_v<Result, by_value_t>;
    if constexpr (!returns && !replaces) {
      place_parts<element_of<Data>>(call, target, {});
    } else if constexpr (!returns && !std::is_same_v<Target, value>) {
      misuse::other_elements<value, Target>();
    } else if (call.parts() != 0 && call.has_part(0)) {
      target = call.part(0).template take_all<value>();
    } else if constexpr (Kind == pattern::exclusive_scan && !replaces && resizable_data<value>) {
      target.resize(call.absent_elements);
    }
  };
  using made = std::conditional_t<Kind == pattern::reduce, std::optional<value>, value>;
  return collect_encoded<made>(std::move(form), comm, std::forward<Data>(data), std::move(result),
                               encode_own, decode);
}

}  // namespace mpixx::detail
