// Versions, time, memory, info objects and the ABI's own calls.
#include <unistd.h>

#include <array>
#include <cstdint>

#include "test/capi/support.hpp"

TEST_CASE("the library says what it is and where it runs") {
  ints versions(4);
  MPI_Get_version(versions.data(), &versions[1]);
  MPI_Abi_get_version(&versions[2], &versions[3]);
  CHECK(versions == ints{5, 0, 1, 0});
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  ask(MPI_Get_library_version, text.data());
  CHECK(std::string{text.data()}.starts_with("mpixx"));
  std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
  ::gethostname(host.data(), host.size());
  const int length = ask(MPI_Get_processor_name, text.data());
  CHECK(std::string(text.data(), length) == host.data());
  CHECK(ints{ask(MPI_Query_thread), ask(MPI_Is_thread_main)} == ints{MPI_THREAD_FUNNELED, 1});
}

TEST_CASE("the clock moves forward") {
  const double before = MPI_Wtime();
  ::usleep(1000);
  CHECK(MPI_Wtime() >= before + MPI_Wtick());
  CHECK(MPI_Wtick() > 0);
}

TEST_CASE_METHOD(returning_errors, "allocated memory is aligned as asked, and is freed once") {
  MPI_Info hints;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "mpi_minimum_memory_alignment", "4096");
  void* memory = nullptr;
  CHECK(MPI_Alloc_mem(100, hints, &memory) == MPI_SUCCESS);
  CHECK(reinterpret_cast<std::uintptr_t>(memory) % 4096 == 0);
  CHECK(MPI_Free_mem(memory) == MPI_SUCCESS);
  check_error(MPI_Free_mem(memory), MPI_ERR_BASE, "freed already");
  check_error(MPI_Alloc_mem(-1, hints, &memory), MPI_ERR_ARG, "size is -1");
  MPI_Info_free(&hints);
}

TEST_CASE("an info object keeps its keys in order, and a duplicate is independent") {
  MPI_Info info;
  MPI_Info copy;
  MPI_Info_create(&info);
  MPI_Info_set(info, "b", "first");
  MPI_Info_set(info, "a", "second");
  MPI_Info_set(info, "b", "third");
  MPI_Info_dup(info, &copy);
  MPI_Info_delete(info, "b");
  CHECK(ints{ask(MPI_Info_get_nkeys, info), ask(MPI_Info_get_nkeys, copy)} == ints{1, 2});

  std::array<char, MPI_MAX_INFO_KEY> text{};
  MPI_Info_get_nthkey(copy, 1, text.data());
  CHECK(std::string{text.data()} == "a");
  ask(MPI_Info_get, copy, "b", 3, text.data());
  CHECK(std::string{text.data()} == "thi");
  int length = 3;
  ask(MPI_Info_get_string, copy, "a", &length, text.data());
  CHECK((std::string{text.data()} == "se" && length == 7));
  ask(MPI_Info_get_valuelen, MPI_Info_fromint(MPI_Info_toint(copy)), "b", &length);
  CHECK(length == 5);
  MPI_Info_free(&info);
  MPI_Info_free(&copy);
  CHECK(MPI_Info_f2c(MPI_Info_c2f(copy)) == MPI_INFO_NULL);
}

TEST_CASE_METHOD(world, "the environment's info describes how the job was started") {
  CHECK(value_of(MPI_INFO_ENV, "maxprocs") == std::to_string(size));
  std::array<std::string, 3> words{"solver", "-n", "3"};
  std::array argv{words[0].data(), words[1].data(), words[2].data()};
  MPI_Info info;
  MPI_Info_create_env(3, argv.data(), &info);
  CHECK(value_of(info, "command") == "solver");
  CHECK(value_of(info, "maxprocs").empty());  // As before MPI_Init.
  CHECK(value_of(info, "argv") == "-n 3");
  MPI_Info_free(&info);
}

TEST_CASE_METHOD(returning_errors, "the ABI's sizes and Fortran types are fixed") {
  MPI_Info info;
  MPI_Abi_get_info(&info);
  CHECK(value_of(info, "mpi_count_size") == "8");
  MPI_Info_free(&info);
  MPI_Abi_get_fortran_info(&info);
  CHECK(value_of(info, "mpi_integer_size") == "4");
  check_error(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI, "set already");
  MPI_Info_free(&info);
  ints booleans{-1, -1};
  CHECK(ask(MPI_Abi_get_fortran_booleans, 4, booleans.data(), &booleans[1]) == 1);
  CHECK(booleans == ints{1, 0});
  check_error(MPI_Abi_set_fortran_booleans(4, &booleans[1], booleans.data()), MPI_ERR_ABI, "set");
}

TEST_CASE("the hardware that a process is confined to is listed") {
  MPI_Info resources;
  MPI_Get_hw_resource_info(&resources);
  CHECK(value_of(resources, "hwloc://Machine") == "true");
  MPI_Info_free(&resources);
}

TEST_CASE("every build supports CUDA's memory") {
  CHECK(MPIX_Query_cuda_support() == MPIX_CUDA_AWARE_SUPPORT);
}
