// The ABI's constant for each of the core's enumerators.
#include "capi/convert/constants.hpp"

#include <array>
#include <mpixx_abi.hpp>

namespace mpixx::capi {
namespace {

constexpr choices<thread_level> thread_levels = {{MPI_THREAD_SINGLE, thread_level::single},
                                                 {MPI_THREAD_FUNNELED, thread_level::funneled},
                                                 {MPI_THREAD_SERIALIZED, thread_level::serialized},
                                                 {MPI_THREAD_MULTIPLE, thread_level::multiple}};

}  // namespace

int constant_of(combiner value) noexcept {
  constexpr std::array constants{
      MPI_COMBINER_NAMED,    MPI_COMBINER_DUP,           MPI_COMBINER_CONTIGUOUS,
      MPI_COMBINER_VECTOR,   MPI_COMBINER_HVECTOR,       MPI_COMBINER_INDEXED,
      MPI_COMBINER_HINDEXED, MPI_COMBINER_INDEXED_BLOCK, MPI_COMBINER_HINDEXED_BLOCK,
      MPI_COMBINER_STRUCT,   MPI_COMBINER_SUBARRAY,      MPI_COMBINER_DARRAY,
      MPI_COMBINER_F90_REAL, MPI_COMBINER_F90_COMPLEX,   MPI_COMBINER_F90_INTEGER,
      MPI_COMBINER_RESIZED,  MPI_COMBINER_VALUE_INDEX};
  return constants[static_cast<int>(value) - static_cast<int>(combiner::named)];
}

int constant_of(likeness value) noexcept {
  constexpr std::array constants{MPI_IDENT, MPI_CONGRUENT, MPI_SIMILAR, MPI_UNEQUAL};
  return constants[static_cast<int>(value) - static_cast<int>(likeness::identical)];
}

int constant_of(thread_level value) noexcept {
  return std::ranges::find(thread_levels, value, &std::pair<int, thread_level>::second)->first;
}

array_order in::order(argument<int> given) {
  return choose<array_order>(
      given, {{MPI_ORDER_C, array_order::c}, {MPI_ORDER_FORTRAN, array_order::fortran}},
      "MPI_ORDER_C or MPI_ORDER_FORTRAN");
}

split_request in::split_type(argument<int> given) {
  if (const auto resource = abi::resource_of(given.value); !resource.empty()) {
    return {split_kind::hardware_guided, resource};
  }
  return {choose<split_kind>(given,
                             {{MPI_UNDEFINED, split_kind::none},
                              {MPI_COMM_TYPE_SHARED, split_kind::shared},
                              {MPI_COMM_TYPE_HW_UNGUIDED, split_kind::hardware_unguided},
                              {MPI_COMM_TYPE_HW_GUIDED, split_kind::hardware_guided},
                              {MPI_COMM_TYPE_RESOURCE_GUIDED, split_kind::resource_guided}},
                             "one of the MPI_COMM_TYPE_ constants or MPI_UNDEFINED"),
          {}};
}

type_class in::typeclass(argument<int> given) {
  return choose<type_class>(given,
                            {{MPI_TYPECLASS_INTEGER, type_class::integer},
                             {MPI_TYPECLASS_REAL, type_class::real},
                             {MPI_TYPECLASS_COMPLEX, type_class::complex}},
                            "one of the MPI_TYPECLASS_ constants");
}

thread_level in::thread_level(argument<int> given) {
  return choose(given, thread_levels, "one of the MPI_THREAD_ constants");
}

std::vector<distribution> in::distribution_array(argument<const int*> given, int length) {
  std::vector<distribution> result;
  for (const int each : elements(given, length)) {
    result.push_back(choose<distribution>({each, "a distribution"},
                                          {{MPI_DISTRIBUTE_NONE, distribution::none},
                                           {MPI_DISTRIBUTE_BLOCK, distribution::block},
                                           {MPI_DISTRIBUTE_CYCLIC, distribution::cyclic}},
                                          "MPI_DISTRIBUTE_NONE, _BLOCK or _CYCLIC"));
  }
  return result;
}

std::vector<int> in::block_size_array(argument<const int*> given, int length) {
  const auto sizes = elements(given, length);
  std::vector<int> result{sizes.begin(), sizes.end()};
  std::ranges::replace(result, MPI_DISTRIBUTE_DFLT_DARG, default_distribution);
  return result;
}

std::vector<rank_range> in::ranges(argument<int (*)[3]> given, int length) {
  std::vector<rank_range> result;
  for (const auto& [first, last, stride] : elements(given, length)) {
    result.push_back({first, last, stride});
  }
  return result;
}

}  // namespace mpixx::capi
