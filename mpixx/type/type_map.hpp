// How a program says what of a class travels.
#pragma once

namespace mpixx {

class writer;
class reader;

/// The customisation point for a class that is not an aggregate, or of which only a part travels.
/// A specialisation, which the class may befriend, has one of three forms. It ties the members and
/// bases that travel:
///
///     template <> struct mpixx::type_map<body> {
///       static constexpr auto members(const body& b) { return std::tie(b.mass, b.position); }
///     };
///
/// Or it derives from `as_bytes`. Or it writes whatever it needs to make the object again:
///
///     template <> struct mpixx::type_map<path> {
///       static void save(mpixx::writer& out, const path& p) { out(p.string()); }
///       static path load(mpixx::reader& in) { return in.get<std::string>(); }
///     };
template <class T>
struct type_map {
  using is_not_specialised = void;
};

/// A base for the `type_map` of a trivially copyable type, whose bytes then travel as they are.
struct as_bytes {};

}  // namespace mpixx
