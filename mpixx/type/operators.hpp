// Function objects for reductions.
#pragma once

namespace mpixx {

/// Gives the lesser of two values, as MPI_MIN does.
struct minimum {
  template <class T>
  constexpr T operator()(const T& left, const T& right) const {
    return right < left ? right : left;
  }
};

/// Gives the greater of two values, as MPI_MAX does.
struct maximum {
  template <class T>
  constexpr T operator()(const T& left, const T& right) const {
    return left < right ? right : left;
  }
};

/// Promises that the order of a function's operands does not matter, which allows faster
/// algorithms. Without it, operands are combined in the order of their ranks.
template <class Function>
struct commutative {
  Function function;
};
template <class Function>
commutative(Function) -> commutative<Function>;

}  // namespace mpixx
