// A copy of libfabric, loaded at run time, and the owners of what it hands out.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <memory>
#include <string>

#include "mpixx/core/base/system/shared_library.hpp"

namespace mpixx::detail {

struct fabric_closer {
  template <class Object>
  void operator()(Object* object) const noexcept {
    fi_close(&object->fid);
  }
};

template <class Object>
using fabric_owner = std::unique_ptr<Object, fabric_closer>;

/// A list of providers' entries, or one entry, with the function of the copy that frees it.
using info_owner = std::unique_ptr<fi_info, decltype(&fi_freeinfo)>;

/// The few functions that are not inline in libfabric's headers.
struct libfabric {
  /// Loads the library, and throws if that fails.
  explicit libfabric(shared_library& library)
      : version{find<decltype(fi_version)>(library, "fi_version")},
        getinfo{find<decltype(fi_getinfo)>(library, "fi_getinfo")},
        dupinfo{find<decltype(fi_dupinfo)>(library, "fi_dupinfo")},
        freeinfo{find<decltype(fi_freeinfo)>(library, "fi_freeinfo")},
        fabric{find<decltype(fi_fabric)>(library, "fi_fabric")},
        strerror{find<decltype(fi_strerror)>(library, "fi_strerror")} {}

  /// Copies an entry, or with null makes an empty one.
  [[nodiscard]] info_owner copy(const fi_info* entry) const {
    info_owner made{dupinfo(entry), freeinfo};
    if (!made) throw std::bad_alloc{};
    return made;
  }

  [[nodiscard]] std::string path() const {
    Dl_info file{};
    return ::dladdr(reinterpret_cast<void*>(getinfo), &file) != 0 ? file.dli_fname : "";
  }

  decltype(&fi_version) version;
  decltype(&fi_getinfo) getinfo;
  decltype(&fi_dupinfo) dupinfo;
  decltype(&fi_freeinfo) freeinfo;
  decltype(&fi_fabric) fabric;
  decltype(&fi_strerror) strerror;

 private:
  template <class Function>
  static Function* find(shared_library& library, const char* name) {
    return reinterpret_cast<Function*>(library.find(name));
  }
};

}  // namespace mpixx::detail
