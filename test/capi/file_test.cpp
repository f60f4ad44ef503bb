// MPI-IO. What a file should hold is checked with the C++ library's own streams.
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <numeric>
#include <random>

#include "test/capi/support.hpp"

namespace {

constexpr int creating = MPI_MODE_CREATE | MPI_MODE_RDWR;

std::string path_of(const char* name) {
  const char* const folder = std::getenv("TEST_TMPDIR");
  return std::string{folder != nullptr ? folder : "."} + "/" + name;
}

MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

/// Every `period`th element.
MPI_Datatype spaced(int period) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, period * sizeof(int), &type);
  return committed(type);
}

template <class T = MPI_Offset, class Function, class... Inputs>
T ask_wide(Function function, Inputs... inputs) {
  T answer = -12345;
  CHECK(function(inputs..., &answer) == MPI_SUCCESS);
  return answer;
}

struct with_file : world {
  with_file() {
    REQUIRE(MPI_File_open(comm, path.c_str(), creating | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                          &file) == MPI_SUCCESS);
  }
  with_file(const with_file&) = delete;
  with_file& operator=(const with_file&) = delete;
  ~with_file() { MPI_File_close(&file); }

  void set_view(MPI_Offset start, MPI_Datatype filetype, MPI_Datatype etype = MPI_INT,
                const char* form = "native") const {
    REQUIRE(MPI_File_set_view(file, start, etype, filetype, form, MPI_INFO_NULL) == MPI_SUCCESS);
    if (filetype != etype) MPI_Type_free(&filetype);
  }

  void set_hint(const char* key, int value) const {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, std::to_string(value).c_str());
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
  }

  template <class T = int>
  [[nodiscard]] std::vector<T> contents() const {
    MPI_Barrier(comm);
    std::vector<T> all(std::filesystem::file_size(path) / sizeof(T));
    std::ifstream{path}.read(reinterpret_cast<char*>(all.data()), all.size() * sizeof(T));
    MPI_Barrier(comm);
    return all;
  }

  void fill(const ints& values) const {
    set_view(0, MPI_INT);
    MPI_File_set_size(file, 0);
    MPI_File_write_at_all(file, 0, values.data(), rank == 0 ? values.size() : 0, MPI_INT,
                          MPI_STATUS_IGNORE);
  }

  std::string path = path_of("data");
  MPI_File file = MPI_FILE_NULL;
};

/// One form of access to two integers.
using access_form = std::function<int(MPI_File, int*, MPI_Status*)>;

/// Passes the offset, which is 0, if the function has one.
template <class Function, class... Last>
int call_with(Function function, MPI_File file, int* data, Last... last) {
  if constexpr (std::is_invocable_v<Function, MPI_File, int*, int, MPI_Datatype, Last...>) {
    return function(file, data, 2, MPI_INT, last...);
  } else {
    return function(file, 0, data, 2, MPI_INT, last...);
  }
}

access_form blocking(auto function) {
  return [=](MPI_File file, int* data, MPI_Status* status) {
    return call_with(function, file, data, status);
  };
}

access_form nonblocking(auto function) {
  return [=](MPI_File file, int* data, MPI_Status* status) {
    MPI_Request request = MPI_REQUEST_NULL;
    const int code = call_with(function, file, data, &request);
    return code + MPI_Wait(&request, status);
  };
}

access_form split(auto begin, auto end) {
  return [=](MPI_File file, int* data, MPI_Status* status) {
    const int code = call_with(begin, file, data);
    return code + end(file, data, status);
  };
}

struct form_pair {
  access_form write;
  access_form read;
};

/// Gives the integers that it moved.
ints moved_by(const access_form& form, MPI_File file, ints data) {
  MPI_Status status{};
  CHECK(form(file, data.data(), &status) == MPI_SUCCESS);
  CHECK(ask(MPI_Get_count, &status, MPI_INT) == 2);
  return data;
}

int syncs = 0;
int handled_class = 0;
MPI_File handled_file = MPI_FILE_NULL;

// NOLINTNEXTLINE(readability-non-const-parameter)
void note_error(MPI_File* file, int* code, ...) {
  handled_file = *file;
  handled_class = class_of(*code);
}

// A representation that keeps an integer in two bytes.

int two_bytes(MPI_Datatype type, MPI_Aint* extent, void* /*state*/) {
  *extent = type == MPI_INT ? 2 : 0;
  if (type == MPI_FLOAT) *extent = MPI_UNDEFINED;
  return MPI_SUCCESS;
}

template <class Count>
int narrow(void* user, MPI_Datatype /*type*/, Count count, void* in_file, MPI_Offset position,
           void* /*state*/) {
  const int* const values = static_cast<int*>(user) + position;
  std::copy_n(values, count, static_cast<short*>(in_file));
  return *std::max_element(values, values + count) > 0x7fff ? MPI_ERR_OTHER : MPI_SUCCESS;
}

template <class Count>
int widen(void* user, MPI_Datatype /*type*/, Count count, void* in_file, MPI_Offset position,
          void* /*state*/) {
  std::copy_n(static_cast<short*>(in_file), count, static_cast<int*>(user) + position);
  return MPI_SUCCESS;
}

}  // namespace

// Takes the place of the C library's, to count the calls.
extern "C" [[gnu::visibility("default")]] int fsync(int fd) {
  ++syncs;
  return static_cast<int>(::syscall(SYS_fsync, fd));
}

TEST_CASE_METHOD(with_file, "every access by offset or individual pointer follows the view") {
  const std::vector<form_pair> by_offset{
      {blocking(MPI_File_write_at), blocking(MPI_File_read_at)},
      {blocking(MPI_File_write_at_c), blocking(MPI_File_read_at_c)},
      {blocking(MPI_File_write_at_all), blocking(MPI_File_read_at_all)},
      {blocking(MPI_File_write_at_all_c), blocking(MPI_File_read_at_all_c)},
      {nonblocking(MPI_File_iwrite_at), nonblocking(MPI_File_iread_at)},
      {nonblocking(MPI_File_iwrite_at_c), nonblocking(MPI_File_iread_at_c)},
      {nonblocking(MPI_File_iwrite_at_all), nonblocking(MPI_File_iread_at_all)},
      {nonblocking(MPI_File_iwrite_at_all_c), nonblocking(MPI_File_iread_at_all_c)},
      {split(MPI_File_write_at_all_begin, MPI_File_write_at_all_end),
       split(MPI_File_read_at_all_begin, MPI_File_read_at_all_end)},
      {split(MPI_File_write_at_all_begin_c, MPI_File_write_at_all_end),
       split(MPI_File_read_at_all_begin_c, MPI_File_read_at_all_end)}};
  const std::vector<form_pair> by_pointer{
      {blocking(MPI_File_write), blocking(MPI_File_read)},
      {blocking(MPI_File_write_c), blocking(MPI_File_read_c)},
      {blocking(MPI_File_write_all), blocking(MPI_File_read_all)},
      {blocking(MPI_File_write_all_c), blocking(MPI_File_read_all_c)},
      {nonblocking(MPI_File_iwrite), nonblocking(MPI_File_iread)},
      {nonblocking(MPI_File_iwrite_c), nonblocking(MPI_File_iread_c)},
      {nonblocking(MPI_File_iwrite_all), nonblocking(MPI_File_iread_all)},
      {nonblocking(MPI_File_iwrite_all_c), nonblocking(MPI_File_iread_all_c)},
      {split(MPI_File_write_all_begin, MPI_File_write_all_end),
       split(MPI_File_read_all_begin, MPI_File_read_all_end)},
      {split(MPI_File_write_all_begin_c, MPI_File_write_all_end),
       split(MPI_File_read_all_begin_c, MPI_File_read_all_end)}};
  set_view(rank * sizeof(int), spaced(size));
  ints expected(2 * size);
  for (const auto* forms : {&by_offset, &by_pointer}) {
    for (const auto& [write, read] : *forms) {
      std::iota(expected.begin(), expected.end(), expected.back() + 1);
      const ints mine = moved_by(write, file, {expected[rank], expected[size + rank]});
      CHECK(contents() == expected);
      CHECK(ask_wide(MPI_File_get_position, file) == (forms == &by_pointer ? 2 : 0));
      MPI_File_seek(file, 0, MPI_SEEK_SET);
      CHECK(moved_by(read, file, {0, 0}) == mine);
      MPI_File_seek(file, -2, MPI_SEEK_END);
    }
  }
}

TEST_CASE_METHOD(with_file, "the shared pointer gives each access its own place") {
  const std::vector<form_pair> unordered{
      {blocking(MPI_File_write_shared), blocking(MPI_File_read_shared)},
      {blocking(MPI_File_write_shared_c), blocking(MPI_File_read_shared_c)},
      {nonblocking(MPI_File_iwrite_shared), nonblocking(MPI_File_iread_shared)},
      {nonblocking(MPI_File_iwrite_shared_c), nonblocking(MPI_File_iread_shared_c)}};
  const std::vector<form_pair> ordered{
      {blocking(MPI_File_write_ordered), blocking(MPI_File_read_ordered)},
      {blocking(MPI_File_write_ordered_c), blocking(MPI_File_read_ordered_c)},
      {split(MPI_File_write_ordered_begin, MPI_File_write_ordered_end),
       split(MPI_File_read_ordered_begin, MPI_File_read_ordered_end)},
      {split(MPI_File_write_ordered_begin_c, MPI_File_write_ordered_end),
       split(MPI_File_read_ordered_begin_c, MPI_File_read_ordered_end)}};
  set_view(0, MPI_INT);
  ints expected(2 * size);
  for (const auto* forms : {&unordered, &ordered}) {
    for (const auto& [write, read] : *forms) {
      std::iota(expected.begin(), expected.end(), expected.back() + 1);
      moved_by(write, file, {expected[2 * rank], expected[2 * rank + 1]});
      const ints written = contents();
      CHECK(std::ranges::is_permutation(written, expected));
      CHECK(ask_wide(MPI_File_get_position_shared, file) == 2 * size);
      MPI_File_seek_shared(file, -2 * size, MPI_SEEK_CUR);
      const ints mine = moved_by(read, file, {0, 0});
      ints all(2 * size);
      MPI_Allgather(mine.data(), 2, MPI_INT, all.data(), 2, MPI_INT, comm);
      CHECK(std::ranges::is_permutation(all, expected));
      if (forms == &ordered) CHECK((written == expected && all == expected));
      MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    }
  }
  const auto folder = std::filesystem::path{path}.parent_path();
  for (const auto& entry : std::filesystem::directory_iterator{folder}) {
    CHECK((entry.path() == path || entry.path().filename().string().find("data") == path.npos));
  }
}

TEST_CASE_METHOD(with_file, "random views write their own bytes only, and read up to the end") {
  constexpr int cells = 600;
  std::mt19937 random{1};
  for (int round = 0; round < 24; ++round) {
    CAPTURE(round);
    set_hint("cb_buffer_size", round % 4 == 0 ? 1 << 20 : 150 + random() % 500);
    set_hint("cb_nodes", 1 + random() % size);
    if (round >= 12) set_hint("striping_unit", 1 + random() % 300);
    ints expected(cells, -1);
    fill(expected);
    ints places;
    for (int cell = 0, owner = 0; cell < cells; ++cell) {
      if (random() % (1 + round) == 0) owner = static_cast<int>(random() % (size + 1));
      if (owner < size) expected[cell] = cell;
      if (owner == rank) places.push_back(cell);
    }
    const int count = static_cast<int>(places.size());
    MPI_Datatype filetype = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(count, 1, places.data(), MPI_INT, &filetype);
    set_view(0, committed(filetype));
    const int gap = 1 + round % 2;
    MPI_Datatype in_memory = spaced(gap);
    ints data(gap * count, -2);
    for (int i = 0; i < count; ++i) data[gap * i] = places[i];
    const bool alone = round % 3 == 2;
    (alone ? MPI_File_write : MPI_File_write_all)(file, data.data(), count, in_memory,
                                                  MPI_STATUS_IGNORE);
    CHECK(contents() == expected);

    const int end = static_cast<int>(random() % cells);
    MPI_File_set_size(file, end * sizeof(int));
    const auto left = std::ranges::lower_bound(places, end) - places.begin();
    std::fill(data.begin() + gap * left, data.end(), -2);
    ints back(data.size(), -2);
    MPI_Status status{};
    (alone ? MPI_File_read_at : MPI_File_read_at_all)(file, 0, back.data(), count, in_memory,
                                                      &status);
    CHECK(back == data);
    CHECK(ask(MPI_Get_count, &status, MPI_INT) == left);
    MPI_Type_free(&in_memory);
  }
}

TEST_CASE_METHOD(with_file, "data larger than any stage arrives whole, also far into a file") {
  constexpr int count = 300'000;
  MPI_Datatype in_memory = spaced(2);
  ints data(2 * count);
  for (int i = 0; i < count; ++i) data[2 * i] = i * size + rank;
  constexpr MPI_Offset far = MPI_Offset{5} << 30;
  set_view(far + rank * sizeof(int), spaced(size));
  MPI_File_write_all(file, data.data(), count, in_memory, MPI_STATUS_IGNORE);
  CHECK(ask_wide(MPI_File_get_size, file) == far + MPI_Offset{4} * count * size);
  ints back(2 * count);
  MPI_File_read_at(file, 0, back.data(), count, in_memory, MPI_STATUS_IGNORE);
  CHECK((back == data));
  MPI_Type_free(&in_memory);
}

TEST_CASE_METHOD(with_file, "nonblocking collective accesses wait for nobody, and may overlap") {
  set_view(rank * sizeof(int), spaced(size));
  ints data(6);
  for (int i = 0; i < 6; ++i) data[i] = i * size + rank;
  std::array<MPI_Request, 3> requests{};
  if (rank != 0) MPI_Recv(nullptr, 0, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
  for (int i = 0; i < 3; ++i) MPI_File_iwrite_all(file, &data[2 * i], 2, MPI_INT, &requests[i]);
  if (next != 0) MPI_Ssend(nullptr, 0, MPI_INT, next, 0, comm);
  for (int i = 0; i < 3; ++i) MPI_Wait(&requests[(i + rank) % 3], MPI_STATUS_IGNORE);
  ints expected(6 * size);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(contents() == expected);
}

TEST_CASE_METHOD(with_file, "in atomic mode a read never sees parts of two writes") {
  CHECK(ask(MPI_File_get_atomicity, file) == 0);
  MPI_File_set_atomicity(file, 1);
  CHECK(ask(MPI_File_get_atomicity, file) == 1);
  set_view(0, spaced(2));
  for (int round = 0; round < 20; ++round) {
    ints data(200, round * size + rank);
    MPI_File_write_at(file, 0, data.data(), 200, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, data.data(), 200, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(std::ranges::count(data, data[0]) == 200);
  }
}

TEST_CASE_METHOD(with_file, "a file reports its size, mode, group, hints and view") {
  CHECK(MPI_File_fromint(MPI_File_toint(file)) == file);
  CHECK(MPI_File_f2c(MPI_File_c2f(file)) == file);
  CHECK(ask(MPI_File_get_amode, file) == (creating | MPI_MODE_DELETE_ON_CLOSE));
  MPI_Group group = MPI_GROUP_NULL;
  MPI_File_get_group(file, &group);
  CHECK((ask(MPI_Group_size, group) == size && ask(MPI_Group_rank, group) == rank));
  MPI_Group_free(&group);
  set_hint("cb_buffer_size", 4096);
  set_hint("cb_buffer_size", -1);
  MPI_Info info = MPI_INFO_NULL;
  MPI_File_get_info(file, &info);
  CHECK(value_of(info, "cb_buffer_size") == "4096");
  CHECK(value_of(info, "filename") == path);
  MPI_Info_free(&info);

  MPI_File_preallocate(file, 100);
  MPI_File_preallocate(file, 10);
  const int earlier_syncs = syncs;
  CHECK(MPI_File_sync(file) == MPI_SUCCESS);
  CHECK(syncs == earlier_syncs + 1);
  CHECK(ask_wide(MPI_File_get_size, file) == 100);
  set_view(8, spaced(3));
  CHECK(ask_wide(MPI_File_get_byte_offset, file, 2) == 32);
  MPI_File_seek(file, 0, MPI_SEEK_END);
  CHECK(ask_wide(MPI_File_get_position, file) == 8);
  MPI_Offset start = 0;
  MPI_Datatype etype = MPI_DATATYPE_NULL;
  MPI_Datatype filetype = MPI_DATATYPE_NULL;
  std::array<char, MPI_MAX_DATAREP_STRING> form{};
  MPI_File_get_view(file, &start, &etype, &filetype, form.data());
  CHECK((start == 8 && etype == MPI_INT && std::string{form.data()} == "native"));
  CHECK(ask_wide<MPI_Aint>(MPI_File_get_type_extent, file, filetype) == 12);
  MPI_Type_free(&filetype);
}

TEST_CASE_METHOD(world, "a new file has the permissions of its hint, until closing deletes it") {
  const std::string path = path_of("private");
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "file_perm", "600");
  MPI_File file = MPI_FILE_NULL;
  MPI_File_open(comm, path.c_str(), creating | MPI_MODE_DELETE_ON_CLOSE, info, &file);
  MPI_Info_free(&info);
  CHECK(static_cast<int>(std::filesystem::status(path).permissions()) == 0600);
  MPI_File_get_info(file, &info);
  CHECK(value_of(info, "file_perm") == "0600");
  MPI_Info_free(&info);
  MPI_File_close(&file);
  CHECK((file == MPI_FILE_NULL && !std::filesystem::exists(path)));
}

TEST_CASE_METHOD(with_file, "a sequential file appends at the shared pointer, and nowhere else") {
  fill({-1});
  MPI_File log = MPI_FILE_NULL;
  MPI_File_open(comm, ("ufs:" + path).c_str(),
                MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL, MPI_INFO_NULL, &log);
  MPI_File_set_view(log, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  MPI_File_write_ordered(log, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  check_error(MPI_File_seek(log, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION, "SEQUENTIAL");
  check_error(MPI_File_read_shared(log, &next, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ACCESS,
              path);
  MPI_File_close(&log);
  ints expected(size + 1);
  std::iota(expected.begin(), expected.end(), -1);
  CHECK(contents() == expected);
}

TEST_CASE_METHOD(with_file, "external32 is big-endian, and scales a view's portable types") {
  MPI_Datatype column = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, size, MPI_LONG, &column);
  set_view(4 * rank, committed(column), MPI_LONG, "external32");
  CHECK(ask_wide<MPI_Count>(MPI_File_get_type_extent_c, file, MPI_LONG) == 4);
  std::array<long, 2> data{rank, 0x100 + rank};
  MPI_File_write_all(file, data.data(), 2, MPI_LONG, MPI_STATUS_IGNORE);
  std::vector<char> expected(8 * size);
  for (int i = 0; i < 2 * size; ++i) {
    expected[4 * i + 2] = static_cast<char>(i / size);
    expected[4 * i + 3] = static_cast<char>(i % size);
  }
  CHECK(contents<char>() == expected);

  MPI_File_set_size(file, 4 * size + 2);
  data = {-1, -1};
  MPI_Status status{};
  MPI_File_read_at_all(file, 0, data.data(), 2, MPI_LONG, &status);
  CHECK((data[0] == rank && data[1] == -1 && ask(MPI_Get_count, &status, MPI_LONG) == 1));
  data[0] = rank == 1 ? 1L << 40 : 0;
  check_error(MPI_File_write_at_all(file, 0, data.data(), 2, MPI_LONG, &status), MPI_ERR_CONVERSION,
              rank == 1 ? "does not fit" : "rank 1");
}

TEST_CASE_METHOD(with_file,
                 "in external32, counted displacements scale and those in bytes do not") {
  const ints lengths{1, 2};
  const ints places{0, 3};
  const std::array<MPI_Aint, 2> bytes{0, 16};
  const int cyclic = MPI_DISTRIBUTE_CYCLIC;
  const int six = 6;
  std::array<MPI_Datatype, 10> types{};
  MPI_Type_contiguous(3, MPI_LONG, types.data());
  MPI_Type_indexed(2, lengths.data(), places.data(), MPI_LONG, &types[1]);
  MPI_Type_create_indexed_block(2, 1, places.data(), MPI_LONG, &types[2]);
  MPI_Type_create_subarray(1, &six, &lengths[1], &places[1], MPI_ORDER_C, MPI_LONG, &types[3]);
  MPI_Type_create_darray(2, 1, 1, &six, &cyclic, lengths.data(), &lengths[1], MPI_ORDER_C, MPI_LONG,
                         &types[4]);
  MPI_Type_create_hvector(2, 1, 16, MPI_LONG, &types[5]);
  MPI_Type_create_hindexed(2, lengths.data(), bytes.data(), MPI_LONG, &types[6]);
  MPI_Type_create_hindexed_block(2, 1, bytes.data(), MPI_LONG, &types[7]);
  MPI_Type_create_struct(2, lengths.data(), bytes.data(), std::array{MPI_LONG, MPI_CHAR}.data(),
                         &types[8]);
  MPI_Type_create_resized(MPI_LONG, 0, 40, &types[9]);
  const ints extents{12, 20, 16, 24, 24, 20, 24, 20, 18, 40};
  const ints fifth_bytes{4, 12, 12, 16, 12, 16, 16, 16, 16, 40};
  for (std::size_t i = 0; i < types.size(); ++i) {
    CAPTURE(i);
    MPI_File_set_view(file, 0, MPI_BYTE, committed(types[i]), "external32", MPI_INFO_NULL);
    CHECK(ask_wide<MPI_Aint>(MPI_File_get_type_extent, file, types[i]) == extents[i]);
    CHECK(ask_wide(MPI_File_get_byte_offset, file, 4) == fifth_bytes[i]);
    MPI_Type_free(&types[i]);
  }
}

TEST_CASE_METHOD(with_file, "the view of a file that is only read may overlap itself") {
  fill({0, 1, 2, 3, 4});
  MPI_Datatype sliding = MPI_DATATYPE_NULL;
  MPI_Type_vector(3, 2, 1, MPI_INT, &sliding);
  check_error(MPI_File_set_view(file, 0, MPI_INT, committed(sliding), "native", MPI_INFO_NULL),
              MPI_ERR_IO, "overlap");
  MPI_File reader = MPI_FILE_NULL;
  MPI_File_open(comm, path.c_str(), MPI_MODE_RDONLY, MPI_INFO_NULL, &reader);
  MPI_File_set_view(reader, 0, MPI_INT, sliding, "native", MPI_INFO_NULL);
  ints data(8, -1);
  MPI_File_read_all(reader, data.data(), 8, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(data == ints{0, 1, 1, 2, 2, 3, 4, -1});
  MPI_File_close(&reader);
  MPI_Type_free(&sliding);
}

TEST_CASE_METHOD(with_file, "a program's representation converts through its functions") {
  MPI_Register_datarep("short", widen<int>, narrow<int>, two_bytes, nullptr);
  MPI_Register_datarep_c("short_c", widen<MPI_Count>, narrow<MPI_Count>, two_bytes, nullptr);
  check_error(MPI_Register_datarep("short", nullptr, nullptr, two_bytes, nullptr),
              MPI_ERR_DUP_DATAREP, "short");
  std::vector<short> expected(2 * size);
  for (const char* form : {"short", "short_c"}) {
    set_view(0, MPI_INT, MPI_INT, form);
    std::iota(expected.begin(), expected.end(), expected.back());
    const ints mine{expected[2 * rank], expected[2 * rank + 1]};
    moved_by(blocking(MPI_File_write_ordered), file, mine);
    CHECK(contents<short>() == expected);
    MPI_File_seek(file, 2 * rank, MPI_SEEK_CUR);
    CHECK(moved_by(nonblocking(MPI_File_iread_all), file, {0, 0}) == mine);
  }
  const int large = 1 << 20;
  check_error(MPI_File_write(file, &large, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION,
              "conversion function");
  MPI_Aint extent = 0;
  check_error(MPI_File_get_type_extent(file, MPI_FLOAT, &extent), MPI_ERR_VALUE_TOO_LARGE,
              "MPI_FLOAT");
  check_error(MPI_File_get_type_extent(file, MPI_CHAR, &extent), MPI_ERR_CONVERSION, "MPI_CHAR");
}

TEST_CASE_METHOD(with_file, "a file that cannot be opened gives every rank the reason") {
  MPI_File other = MPI_FILE_NULL;
  const auto open = [&](const std::string& name, int mode) {
    return MPI_File_open(comm, name.c_str(), mode, MPI_INFO_NULL, &other);
  };
  const std::string missing = path_of("missing");
  check_error(open(missing, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE, "missing");
  check_error(open(path, creating | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS, "data");
  check_error(open(path_of(""), MPI_MODE_RDONLY), MPI_ERR_BAD_FILE, "");
  check_error(open(path, MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE, "MPI_MODE_CREATE");
  check_error(open(path, rank == 0 ? MPI_MODE_RDWR : MPI_MODE_RDONLY), MPI_ERR_NOT_SAME, "mode");
  CHECK(other == MPI_FILE_NULL);

  REQUIRE(open(missing, creating | MPI_MODE_EXCL) == MPI_SUCCESS);
  MPI_File_close(&other);
  if (rank == 0) {
    CHECK(MPI_File_delete(missing.c_str(), MPI_INFO_NULL) == MPI_SUCCESS);
    check_error(MPI_File_delete(missing.c_str(), MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE, "missing");
  }
  REQUIRE(open(path, MPI_MODE_RDONLY) == MPI_SUCCESS);
  check_error(MPI_File_set_size(other, 0), MPI_ERR_READ_ONLY, "data");
  MPI_File_close(&other);
}

TEST_CASE_METHOD(with_file, "wrong views and accesses are refused, and change nothing") {
  set_view(0, MPI_INT);
  MPI_Datatype backwards = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(2, 1, std::array{2, 0}.data(), MPI_INT, &backwards);
  check_error(MPI_File_set_view(file, 4, MPI_INT, rank == 0 ? committed(backwards) : MPI_INT,
                                "native", MPI_INFO_NULL),
              MPI_ERR_IO, rank == 0 ? "decrease" : "rank 0");
  MPI_Type_free(&backwards);
  check_error(MPI_File_set_view(file, 4, MPI_INT, MPI_INT, "morse", MPI_INFO_NULL),
              MPI_ERR_UNSUPPORTED_DATAREP, "morse");
  CHECK(ask_wide(MPI_File_get_byte_offset, file, 1) == 4);
  MPI_Status status{};
  check_error(MPI_File_write(file, &rank, 1, MPI_SHORT, &status), MPI_ERR_TYPE, "etypes");
  check_error(MPI_File_write_at(file, -1, &rank, 1, MPI_INT, &status), MPI_ERR_ARG, "negative");
  check_error(MPI_File_write_at(file, INT64_MAX / 2, &rank, 1, MPI_INT, &status), MPI_ERR_ARG,
              "largest");
  check_error(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG, "outside");
  MPI_File_read_all_begin(file, &next, 1, MPI_INT);
  check_error(MPI_File_close(&file), MPI_ERR_IO, "_end");
  check_error(MPI_File_write_all_end(file, &next, &status), MPI_ERR_IO, "no split");
  MPI_File_read_all_end(file, &next, &status);
  CHECK(ask_wide(MPI_File_get_size, file) == 0);
}

TEST_CASE_METHOD(with_file, "a missing right is an error that names the file") {
  if (rank == 0) std::filesystem::permissions(path, std::filesystem::perms::owner_read);
  // Root would be let through, so this thread puts its capabilities aside.
  __user_cap_header_struct self{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> held{};
  ::syscall(SYS_capget, &self, held.data());
  auto without = held;
  without[0].effective = 0;
  ::syscall(SYS_capset, &self, without.data());
  MPI_File other = MPI_FILE_NULL;
  const int code = MPI_File_open(comm, path.c_str(), MPI_MODE_WRONLY, MPI_INFO_NULL, &other);
  ::syscall(SYS_capset, &self, held.data());
  check_error(code, MPI_ERR_ACCESS, "data");
}

TEST_CASE_METHOD(with_file, "a short write is an error") {
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{6, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  const int code = MPI_File_write(file, ints{1, 2}.data(), 2, MPI_INT, MPI_STATUS_IGNORE);
  ::setrlimit(RLIMIT_FSIZE, &before);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  check_error(code, MPI_ERR_IO, "data");
}

TEST_CASE_METHOD(world, "a full disk reaches the file's handler on every rank, from a wait too") {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_File_create_errhandler(note_error, &handler);
  MPI_File_set_errhandler(MPI_FILE_NULL, handler);
  check_error(MPI_File_sync(MPI_FILE_NULL), MPI_ERR_FILE, "MPI_FILE_NULL");
  CHECK(handled_class == MPI_ERR_FILE);
  MPI_File file = MPI_FILE_NULL;
  MPI_File_open(comm, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
  MPI_Errhandler inherited = MPI_ERRHANDLER_NULL;
  MPI_File_get_errhandler(file, &inherited);
  CHECK(inherited == handler);
  MPI_File_call_errhandler(file, MPI_ERR_QUOTA);
  CHECK((handled_file == file && handled_class == MPI_ERR_QUOTA));

  MPI_Datatype filetype = spaced(size);
  MPI_File_set_view(file, rank * sizeof(int), MPI_INT, filetype, "native", MPI_INFO_NULL);
  const ints data{1, 2};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_iwrite_all(file, data.data(), 2, MPI_INT, &request);
  check_error(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE, "/dev/full");
  CHECK(handled_class == MPI_ERR_NO_SPACE);
  MPI_File_iwrite_all(file, data.data(), 2, MPI_INT, &request);
  MPI_Status status{};
  CHECK(MPI_Waitall(1, &request, &status) == MPI_ERR_IN_STATUS);
  CHECK(class_of(status.MPI_ERROR) == MPI_ERR_NO_SPACE);
  MPI_Type_free(&filetype);
  MPI_Errhandler_free(&inherited);
  MPI_Errhandler_free(&handler);
  MPI_File_close(&file);
}
