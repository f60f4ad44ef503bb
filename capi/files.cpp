// What making and closing a file's handle means, the ABI's I/O constants, and the program's data
// representations.
#include "capi/files.hpp"

#include <array>
#include <limits>
#include <utility>

#include "capi/environment.hpp"

namespace mpixx::capi {
namespace {

constexpr std::array<std::pair<int, int>, 9> modes{{
    {MPI_MODE_APPEND, file_mode::append},
    {MPI_MODE_CREATE, file_mode::create},
    {MPI_MODE_DELETE_ON_CLOSE, file_mode::delete_on_close},
    {MPI_MODE_EXCL, file_mode::exclusive},
    {MPI_MODE_RDONLY, file_mode::read_only},
    {MPI_MODE_RDWR, file_mode::read_write},
    {MPI_MODE_SEQUENTIAL, file_mode::sequential},
    {MPI_MODE_UNIQUE_OPEN, file_mode::unique_open},
    {MPI_MODE_WRONLY, file_mode::write_only},
}};

const object& null_file() {
  static const object* const never_destroyed = [] {
    const auto* const made = new object;
    set_handler(*made, errhandlers::find({MPI_ERRORS_RETURN, "errhandler"}));
    return made;
  }();
  return *never_destroyed;
}

void check_conversion(int code, const char* callback) {
  if (code == MPI_SUCCESS) return;
  fail(errc::conversion, "the data representation's {} function failed: {}", callback,
       describe_code(code));
}

template <class Count>
representation::conversion wrap(conversion_function<Count>* function, void* extra_state) {
  if (function == nullptr) return {};
  return [=](const buffer& data, const stream_prefix& part, std::byte* in_file) {
    if (!std::in_range<Count>(part.elements)) {
      fail(errc::conversion,
           "{} elements are too many for the conversion function\n  use MPI_Register_datarep_c",
           part.elements);
    }
    lent_handle<datatypes> type{datatype{*data.type}};
    check_conversion(function(data.base, *type.address(), static_cast<Count>(part.elements),
                              in_file, 0, extra_state),
                     "conversion");
  };
}

template <class Count>
void add_representation(std::string_view name, conversion_function<Count>* read,
                        conversion_function<Count>* write, MPI_Datarep_extent_function* extent,
                        void* extra_state) {
  const auto size_of = [=](predefined basic) {
    lent_handle<datatypes> type{datatype{basic}};
    MPI_Aint size = 0;
    check_conversion(extent(*type.address(), &size, extra_state), "extent");
    if (size <= 0 || size > std::numeric_limits<int>::max()) {
      fail(size == MPI_UNDEFINED ? errc::value_too_large : errc::conversion,
           "the data representation's extent function gave {} bytes for {}", size, name_of(basic));
    }
    return size;
  };
  register_representation(
      {std::string{name}, size_of, wrap(read, extra_state), wrap(write, extra_state)});
}

}  // namespace

MPI_File files::add(const value& file) { return handle_from<handle>(table().acquire(*file, file)); }

files::value with_default_handler(files::value file) {
  set_handler(*file, handler_of(null_file()));
  return file;
}

void close_handle(argument<MPI_File*> handle) {
  const files::value file = files::find({*not_null(handle), handle.name});
  check_no_split(*file);
  files::table().release(*file);
  *handle.value = MPI_FILE_NULL;
  try {
    close_file(*file);
  } catch (const error& problem) {
    throw file_error{problem, file};
  }
}

int constant_of_mode(int mode) noexcept {
  int constants = 0;
  for (const auto& [constant, bit] : modes) constants |= (mode & bit) != 0 ? constant : 0;
  return constants;
}

datatype for_program(const datatype& type) {
  return type.is_predefined() ? type : type.duplicate();
}

void register_datarep(std::string_view name, MPI_Datarep_conversion_function* read,
                      MPI_Datarep_conversion_function* write, MPI_Datarep_extent_function* extent,
                      void* extra_state) {
  add_representation(name, read, write, extent, extra_state);
}

void register_datarep(std::string_view name, MPI_Datarep_conversion_function_c* read,
                      MPI_Datarep_conversion_function_c* write, MPI_Datarep_extent_function* extent,
                      void* extra_state) {
  add_representation(name, read, write, extent, extra_state);
}

int raise_on_file(const char* call, const std::shared_ptr<file_state>& file,
                  const failure& problem) {
  const int code = code_of(problem, call);
  if (file) return call_error_handler<files>(call, file, code, problem.what());
  return call_error_handler<files>(call, *error_handler_of(null_file()), files::null(), code,
                                   problem.what());
}

int report_on_file(const char* call, MPI_File file) {
  if (open_models == 0) return report(call);
  const files::value* const found = files::table().find(bits_of(file));
  const failure problem = current_failure();
  return raise_on_file(call, found != nullptr ? files::value{*found} : problem.file, problem);
}

int report_on_file(const char* call, const MPI_File* file) {
  return report_on_file(call, file != nullptr ? *file : files::null());
}

const object& in::file_or_null(argument<MPI_File> given) {
  return given.value == MPI_FILE_NULL ? null_file() : file(given);
}

int in::access_mode(argument<int> given) {
  int mode = 0;
  for (const auto& [constant, bit] : modes) mode |= (given.value & constant) != 0 ? bit : 0;
  if (constant_of_mode(mode) != given.value) {
    fail(errc::amode, "{} is {}, but must be a file's MPI_MODE_ constants joined by |", given.name,
         given.value);
  }
  return mode;
}

seek_origin in::whence(argument<int> given) {
  if (given.value == MPI_SEEK_SET) return seek_origin::start;
  if (given.value == MPI_SEEK_CUR) return seek_origin::current;
  if (given.value == MPI_SEEK_END) return seek_origin::end;
  fail(errc::arg, "{} is {}, but must be MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", given.name,
       given.value);
}

}  // namespace mpixx::capi
