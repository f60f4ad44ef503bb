// A test double of libfabric.so.1: one of double_providers.hpp, over the real library's tcp.
//
// It hands out tcp's own objects, and replaces entries in their tables of operations. Each
// replacement applies the rules of double_rules.hpp, and then calls tcp with plain host memory.
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <memory>
#include <utility>

#include "test/net/double_whims.hpp"

namespace fabric_double {
namespace {

#define REAL(name) reinterpret_cast<decltype(&(name))>(real_function(#name))

/// The real library is found under its other name.
void* real_function(const char* name) {
  static void* const library = ::dlopen("libfabric.so", RTLD_NOW);
  require(library != nullptr, "cannot load libfabric.so");
  return ::dlsym(library, name);
}

/// The real library calls its own entry points too, and then wants them as they are.
thread_local bool inside = false;

template <class Call>
auto call_inside(Call call) {
  const bool before = std::exchange(inside, true);
  const auto result = call();
  inside = before;
  return result;
}

/// tcp's table of each kind, before any replacement.
template <class Table>
Table original;

/// Gives an object a table of the double's, to replace entries in.
template <class Table>
Table& own_table(Table*& table) {
  static Table replaced = original<Table> = *table;
  table = &replaced;
  return replaced;
}

void rename(char*& name, std::string_view text) {
  std::free(name);
  name = ::strndup(text.data(), text.size());
}

/// The first entry that tcp has given, unchanged.
fi_info* real_entry = nullptr;

/// What tcp has.
auto without_demands(const fi_info* info) {
  std::shared_ptr<fi_info> plain{REAL(fi_dupinfo)(info), REAL(fi_freeinfo)};
  plain->caps &= ~FI_HMEM;
  plain->domain_attr->mr_mode = 0;
  if (modelled.atomics != support::by_card) plain->caps &= ~FI_ATOMIC;
  rename(plain->fabric_attr->prov_name, real_provider);
  if (info->domain_attr->name == nullptr) return plain;  // These are hints.
  plain->ep_attr->protocol = real_entry->ep_attr->protocol;
  plain->ep_attr->max_msg_size = real_entry->ep_attr->max_msg_size;
  plain->domain_attr->mr_key_size = real_entry->domain_attr->mr_key_size;
  return plain;
}

auto& domain_of = *new std::map<const void*, const fid*>;

void wrap_messages(fi_ops_msg& table) {
  table.send = [](fid_ep* port, const void* from, size_t size, void* descriptor, fi_addr_t to,
                  void* context) -> ssize_t {
    if (is_busy(size)) return -FI_EAGAIN;
    from = reach(domain_of[port], from, size, descriptor, FI_SEND);
    return note_posted(original<fi_ops_msg>.send(port, from, size, nullptr, to, context), context,
                       descriptor);
  };
  table.recv = [](fid_ep* port, void* to, size_t size, void* descriptor, fi_addr_t from,
                  void* context) -> ssize_t {
    if (is_busy(size)) return -FI_EAGAIN;
    to = reach(domain_of[port], to, size, descriptor, FI_RECV);
    return note_posted(original<fi_ops_msg>.recv(port, to, size, nullptr, from, context), context,
                       descriptor);
  };
  table.inject = [](fid_ep* port, const void* from, size_t size, fi_addr_t to) -> ssize_t {
    require(size <= modelled.largest_inject, "an injected message is over inject_size");
    if (is_busy(size)) return -FI_EAGAIN;
    require(!device_memory_at(from), "device memory cannot be injected");
    return original<fi_ops_msg>.inject(port, from, size, to);
  };
}

void wrap_tagged(fi_ops_tagged& table) {
  table.send = [](fid_ep* port, const void* from, size_t size, void* descriptor, fi_addr_t to,
                  uint64_t tag, void* context) -> ssize_t {
    if (is_busy(size)) return -FI_EAGAIN;
    from = reach(domain_of[port], from, size, descriptor, FI_SEND);
    return note_posted(original<fi_ops_tagged>.send(port, from, size, nullptr, to, tag, context),
                       context, descriptor);
  };
  table.recv = [](fid_ep* port, void* to, size_t size, void* descriptor, fi_addr_t from,
                  uint64_t tag, uint64_t ignored, void* context) -> ssize_t {
    if (is_busy(size)) return -FI_EAGAIN;
    to = reach(domain_of[port], to, size, descriptor, FI_RECV);
    return note_posted(
        original<fi_ops_tagged>.recv(port, to, size, nullptr, from, tag, ignored, context), context,
        descriptor);
  };
  table.inject = nullptr;
}

/// Checks a read or a write, and posts it with `post`.
ssize_t post_rma(fid_ep* port, const fi_msg_rma* asked, std::uint64_t flags, std::uint64_t access,
                 decltype(fi_ops_rma::readmsg) post) {
  require(modelled.rma == support::by_card, "RMA was used where the target would do the work");
  require(asked->iov_count == 1 && asked->rma_iov_count == 1, "an access has one range");
  require(access == FI_READ || (flags & FI_DELIVERY_COMPLETE) != 0,
          "a write would complete before it is delivered");
  if (is_busy(asked->msg_iov->iov_len)) return -FI_EAGAIN;
  reach(domain_of[port], asked->msg_iov->iov_base, asked->msg_iov->iov_len, *asked->desc, access);
  fi_rma_iov remote = *asked->rma_iov;
  remote.addr = offset_of(remote.addr, remote.key);
  fi_msg_rma plain = *asked;
  plain.desc = nullptr;
  plain.rma_iov = &remote;
  return note_posted(post(port, &plain, flags), asked->context, *asked->desc);
}

void wrap_rma(fi_ops_rma& table) {
  table = {};
  table.readmsg = [](fid_ep* port, const fi_msg_rma* asked, uint64_t flags) {
    return post_rma(port, asked, flags, FI_READ, original<fi_ops_rma>.readmsg);
  };
  table.writemsg = [](fid_ep* port, const fi_msg_rma* asked, uint64_t flags) {
    return post_rma(port, asked, flags, FI_WRITE, original<fi_ops_rma>.writemsg);
  };
}

/// Checks an atomic that fetches, and gives `post` the message for tcp.
template <class Post>
ssize_t post_atomic(fid_ep* port, const fi_msg_atomic* asked, const fi_ioc* result,
                    void* result_descriptor, std::uint64_t flags, Post post) {
  const std::size_t width = asked->datatype == FI_UINT32 ? 4 : 8;
  require(modelled.atomics == support::by_card, "atomics were used that the target emulates");
  require(asked->rma_iov->count == 1, "an atomic has one element");
  require(asked->rma_iov->addr % width == 0, "an atomic is not aligned");
  require((flags & FI_DELIVERY_COMPLETE) != 0, "an atomic could stay in the card's cache");
  if (is_busy(width)) return -FI_EAGAIN;
  reach(domain_of[port], asked->msg_iov->addr, width, *asked->desc, FI_WRITE);
  reach(domain_of[port], result->addr, width, result_descriptor, FI_READ);
  fi_rma_ioc remote = *asked->rma_iov;
  remote.addr = offset_of(remote.addr, remote.key);
  fi_msg_atomic plain = *asked;
  plain.desc = nullptr;
  plain.rma_iov = &remote;
  return note_posted(post(&plain), asked->context, result_descriptor);
}

void wrap_atomics(fi_ops_atomic& table) {
  table = {};
  table.readwritevalid = table.compwritevalid = [](fid_ep*, fi_datatype, fi_op, size_t* count) {
    *count = 1;
    return 0;
  };
  table.readwritemsg = [](fid_ep* port, const fi_msg_atomic* asked, fi_ioc* result,
                          void** descriptor, size_t count, uint64_t flags) {
    return post_atomic(port, asked, result, *descriptor, flags, [&](const fi_msg_atomic* plain) {
      return original<fi_ops_atomic>.readwritemsg(port, plain, result, nullptr, count, flags);
    });
  };
  table.compwritemsg = [](fid_ep* port, const fi_msg_atomic* asked, const fi_ioc* compared,
                          void** /*descriptor*/, size_t /*count*/, fi_ioc* result,
                          void** descriptor, size_t count, uint64_t flags) {
    return post_atomic(port, asked, result, *descriptor, flags, [&](const fi_msg_atomic* plain) {
      return original<fi_ops_atomic>.compwritemsg(port, plain, compared, nullptr, 1, result,
                                                  nullptr, count, flags);
    });
  };
}

int get_option(fid* /*port*/, int /*level*/, int option, void* value, size_t* /*size*/) {
  if (modelled.protocol != FI_PROTO_EFA) return -FI_ENOPROTOOPT;
  *static_cast<bool*>(value) = option == FI_OPT_EFA_EMULATED_ATOMICS;
  return 0;
}

/// tcp reads only the start of such an address.
int get_long_address(fid* port, void* address, size_t* size) {
  if (*size < modelled.address_size) return -FI_ETOOSMALL;
  std::memset(address, 1, modelled.address_size);
  const int result = original<fi_ops_cm>.getname(port, address, size);
  *size = modelled.address_size;
  return result;
}

/// What is still posted ends with its endpoint.
int close_endpoint(fid* port) {
  std::erase_if(state.posted, [&](const auto& each) {
    if (each.second == nullptr) return true;
    const bool ends = each.second->domain == domain_of[port];
    if (ends) --each.second->uses;
    return ends;
  });
  return original<fi_ops>.close(port);
}

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** made, void* context) {
  // tcp opens one of another type for each connection.
  if (info->ep_attr->type != FI_EP_RDM)
    return original<fi_ops_domain>.endpoint(domain, info, made, context);
  const int result = call_inside([&] {
    return original<fi_ops_domain>.endpoint(domain, without_demands(info).get(), made, context);
  });
  if (result != 0) return result;
  domain_of[*made] = &domain->fid;
  wrap_messages(own_table((*made)->msg));
  wrap_tagged(own_table((*made)->tagged));
  if ((info->caps & FI_RMA) != 0) wrap_rma(own_table((*made)->rma));
  static fi_ops_atomic lacking{};
  if (modelled.atomics != support::by_card) (*made)->atomic = &lacking;
  if ((info->caps & FI_ATOMIC) != 0) wrap_atomics(own_table((*made)->atomic));
  own_table((*made)->ops).getopt = get_option;
  if (modelled.address_size != 0) own_table((*made)->cm).getname = get_long_address;
  own_table((*made)->fid.ops).close = close_endpoint;
  return 0;
}

int open_queue(fid_domain* domain, fi_cq_attr* attributes, fid_cq** made, void* context) {
  require(attributes->format == FI_CQ_FORMAT_MSG, "that format of completions is not modelled");
  if (modelled.wait == waiting::nothing && attributes->wait_obj == FI_WAIT_FD) return -FI_ENOSYS;
  require(modelled.wait != waiting::silent_descriptor || attributes->wait_obj != FI_WAIT_FD,
          "a rank would sleep on a descriptor that does not fire");
  if (const int result = call_inside(
          [&] { return original<fi_ops_domain>.cq_open(domain, attributes, made, context); })) {
    return result;
  }
  fi_ops_cq& table = own_table((*made)->ops);
  table.read = [](fid_cq* queue, void* entries, size_t room) {
    const ssize_t count = original<fi_ops_cq>.read(queue, entries, room);
    for (ssize_t each = 0; each < count; ++each)
      note_completed(static_cast<fi_cq_msg_entry*>(entries)[each].op_context);
    if (count > 0)
      disorder({static_cast<fi_cq_msg_entry*>(entries), static_cast<std::size_t>(count)});
    return count;
  };
  table.readerr = [](fid_cq* queue, fi_cq_err_entry* entry, uint64_t flags) {
    const ssize_t count = original<fi_ops_cq>.readerr(queue, entry, flags);
    if (count > 0) note_completed(entry->op_context);
    if (count > 0 && entry->err == FI_ECANCELED) ++state.counts["cancellations"];
    return count;
  };
  return 0;
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** made, void* context) {
  const int result = call_inside([&] {
    return original<fi_ops_fabric>.domain(fabric, without_demands(info).get(), made, context);
  });
  if (result != 0) return result;
  if ((info->caps & FI_HMEM) != 0) state.domains_with_hmem.insert(&(*made)->fid);
  fi_ops_domain& table = own_table((*made)->ops);
  table.endpoint = open_endpoint;
  table.cq_open = open_queue;
  state.modes = info->domain_attr->mr_mode;
  state.register_really = (*made)->mr->regattr;
  own_table((*made)->mr) = {
      .size = sizeof(fi_ops_mr), .reg = nullptr, .regv = nullptr, .regattr = register_region};
  return 0;
}

}  // namespace
}  // namespace fabric_double

using namespace fabric_double;

#pragma GCC visibility push(default)
extern "C" {

// For tests: how often something has happened, and refusing memory until told otherwise.

long fabric_double_count(const char* what) { return state.counts[what]; }

void fabric_double_refuse_devices(bool refuses) { state.refuses_devices = refuses; }

void fabric_double_refuse_hosts(bool refuses) { state.refuses_hosts = refuses; }

int fi_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
               const fi_info* hints, fi_info** found) {
  if (inside) return REAL(fi_getinfo)(version, node, service, flags, hints, found);
  const std::uint64_t hmem = hints->caps & FI_HMEM;
  const bool wants_rma = (hints->caps & FI_RMA) != 0;
  const int modes = modelled.modes | (hints->domain_attr->mr_mode & modelled.modes_if_offered) |
                    (wants_rma ? modelled.modes_for_rma : 0) | (hmem != 0 ? FI_MR_HMEM : 0);
  if (hmem != 0) ++state.counts["requests for FI_HMEM"];
  if ((hints->domain_attr->mr_mode & modes) != modes || (hints->mode & FI_CONTEXT2) == 0)
    return -FI_ENODATA;
  if ((wants_rma && modelled.rma == support::none) ||
      ((hints->caps & FI_ATOMIC) != 0 && modelled.atomics == support::none)) {
    return -FI_ENODATA;
  }
  // ofi_rxm takes a header's room from tcp's limit.
  ::setenv("FI_TCP_MAX_INJECT", std::to_string(modelled.largest_inject + 64).c_str(), 0);
  const int result = call_inside([&] {
    return REAL(fi_getinfo)(version, node, service, flags, without_demands(hints).get(), found);
  });
  if (result != 0) return result;
  const std::unique_ptr<fi_info, decltype(&fi_freeinfo)> all{*found, REAL(fi_freeinfo)};
  const fi_info* first = all.get();
  while (std::strcmp(first->fabric_attr->prov_name, real_provider) != 0) first = first->next;
  if (real_entry == nullptr) real_entry = REAL(fi_dupinfo)(first);
  fi_info& entry = *(*found = REAL(fi_dupinfo)(first));
  rename(entry.fabric_attr->prov_name, modelled.name);
  entry.caps |= hmem | (hints->caps & FI_ATOMIC);
  entry.mode |= FI_CONTEXT2;
  entry.ep_attr->protocol = modelled.protocol;
  entry.domain_attr->mr_mode = modes;
  entry.domain_attr->mr_key_size = modelled.key_size;
  entry.tx_attr->inject_size = modelled.largest_inject;
  // As opx does, this takes a size in the hints for the limit.
  const std::size_t asked = hints->ep_attr->max_msg_size;
  entry.ep_attr->max_msg_size = asked != 0 ? asked : modelled.largest_message;
  return 0;
}

int fi_fabric(fi_fabric_attr* attributes, fid_fabric** made, void* context) {
  if (inside) return REAL(fi_fabric)(attributes, made, context);
  fi_fabric_attr plain = *attributes;
  plain.prov_name = const_cast<char*>(real_provider);
  if (const int result = call_inside([&] { return REAL(fi_fabric)(&plain, made, context); }))
    return result;
  fi_ops_fabric& table = own_table((*made)->ops);
  table.domain = open_domain;
  if (modelled.wait != waiting::no_trywait) return 0;
  table.trywait = [](fid_fabric*, fid**, int) {
    require(++state.counts["tries to wait"] < 100, "a rank spins, as it may never sleep");
    return -FI_ENOSYS;
  };
  return 0;
}

uint32_t fi_version() { return REAL(fi_version)(); }

fi_info* fi_dupinfo(const fi_info* info) { return REAL(fi_dupinfo)(info); }

void fi_freeinfo(fi_info* info) { REAL(fi_freeinfo)(info); }

const char* fi_strerror(int error) { return REAL(fi_strerror)(error); }

}  // extern "C"
#pragma GCC visibility pop
