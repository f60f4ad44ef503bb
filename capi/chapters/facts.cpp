// Answers inquiries about the environment, from the system and the core.
#include "capi/chapters/facts.hpp"

#include <bit>
#include <cstring>

#include "capi/chapters/initialization.hpp"
#include "mpixx/comm/environment.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/type/datatype.hpp"
#include "mpixx/version.hpp"

namespace mpixx::capi {

info environment_info(const std::vector<std::string>& command_line) {
  info result = command_line.empty() ? info::of_process() : info::of_process(command_line);
  result.set("mpi_initial_errhandler", std::string{setting{"MPIXX_INITIAL_ERRHANDLER"}.text()});
  return result;
}

info job_info() {
  info result = environment_info({});
  if (current_stage != stage::not_started) {
    result.set("maxprocs", std::to_string(runtime::current()->processes().size()));
  }
  return result;
}

std::string library_version() {
  return text("mpixx, release {}, an implementation of MPI {}.{}", mpixx::library_version,
              MPI_VERSION, MPI_SUBVERSION);
}

double seconds_now() noexcept { return wall_time(); }

double clock_resolution() noexcept { return wall_tick(); }

info abi_info() {
  return {{"mpi_aint_size", std::to_string(sizeof(MPI_Aint))},
          {"mpi_count_size", std::to_string(sizeof(MPI_Count))},
          {"mpi_offset_size", std::to_string(sizeof(MPI_Offset))}};
}

info fortran_info() {
  const auto size_of = [](predefined type) { return std::to_string(datatype{type}.size()); };
  info result{{"mpi_logical_size", size_of(predefined::logical)},
              {"mpi_integer_size", size_of(predefined::integer)},
              {"mpi_real_size", size_of(predefined::real)},
              {"mpi_double_precision_size", size_of(predefined::double_precision)}};
  for (const char* type :
       {"logical1", "logical2", "logical4", "logical8", "logical16", "integer1", "integer2",
        "integer4", "integer8", "integer16", "real2", "real4", "real8", "real16", "complex4",
        "complex8", "complex16", "complex32", "double_complex"}) {
    result.set(text("mpi_{}_supported", type), "true");
  }
  return result;
}

void write_fortran_booleans(int size, void* true_value, void* false_value) {
  if (size <= 0 || size > 16 || !std::has_single_bit(static_cast<unsigned>(size))) {
    fail(errc::arg, "logical_size is {}, but must be 1, 2, 4, 8 or 16", size);
  }
  std::memset(false_value, 0, size);
  std::memset(true_value, 0, size);
  static_cast<char*>(true_value)[std::endian::native == std::endian::little ? 0 : size - 1] = 1;
}

void refuse_fortran_change() {
  fail(errc::abi, "the Fortran types are set already, as gfortran has them by default");
}

}  // namespace mpixx::capi
