#!/usr/bin/env bash
# Runs the user's own compiler with the flags that build against the mpixx beside this script.
set -euf

self=$(readlink -f -- "$0")
prefix=${self%/*/*}
language="@LANGUAGE@"
version="@VERSION@"
language_flag="@FLAG@"
libraries=(@LIBRARIES@)

# The first variable that is set names the compiler. Open MPI's wrappers also take flags from variables.
case $language in
  c)
    chosen=cc variables=(MPIXX_CC OMPI_CC MPICH_CC I_MPI_CC)
    own_flags=${OMPI_CFLAGS:-}
    ;;
  c++)
    chosen=c++ variables=(MPIXX_CXX OMPI_CXX MPICH_CXX I_MPI_CXX)
    own_flags=${OMPI_CXXFLAGS:-}
    ;;
  fortran)
    chosen=gfortran variables=(MPIXX_FC {OMPI,MPICH,I_MPI}_{FC,F90,F77})
    own_flags=${OMPI_FCFLAGS:-}
    ;;
esac
read -ra added_flags <<<"${OMPI_CPPFLAGS:-} $own_flags"
read -ra added_link_flags <<<"${OMPI_LDFLAGS:-} ${OMPI_LIBS:-}"

variable=${variables[0]}
for name in "${variables[@]}"; do
  if [[ -n ${!name:-} ]]; then variable=$name chosen=${!name} && break; fi
done
given=() for_mpich=false
for argument; do
  case $language,$argument in
    c,-cc=?* | c++,-cxx=?* | c++,-CC=?* | fortran,-fc=?* | fortran,-f90=?* | fortran,-f77=?*)
      variable=${argument%%=*}= chosen=${argument#*=}
      ;;
    "$language",--abi=mpich) for_mpich=true ;;
    *) given+=("$argument") ;;
  esac
done
set -- "${given[@]}"

# The choice is one path, which may hold spaces, or a command such as "ccache gcc".
compiler=("$chosen")
command -v -- "$chosen" >/dev/null || read -ra compiler <<<"$chosen"

includes=("$prefix/include")
fortran_sources=$prefix/lib/mpixx
if $for_mpich; then
  fortran_sources+=/mpich
  includes=("$fortran_sources/include" "${includes[@]}")
  libraries=("${libraries[@]/#-lmpi_abi/-l:libmpi.so.12}")
  libraries=("${libraries[@]/#-lmpifort_abi/-l:libmpifort.so.12}")
fi

# Prints the folder of modules that were compiled for a compiler that cannot read the installed ones.
# Flang has its own names for what modules define, so its folder also holds their code.
own_modules() {
  local source=$fortran_sources/modules.f90 about key folder draft action=(-fsyntax-only)
  command -v -- "${compiler[0]}" >/dev/null || return 0
  "${compiler[@]}" -fsyntax-only "-I$prefix/include" -ffree-form -x f95 - \
    <<<"use mpi_f08_types; end" &>/dev/null && return
  about=$("${compiler[@]}" --version)
  key=$(cat - "$source" "$fortran_sources/mpif.h" <<<"$about" | cksum)
  folder=${XDG_CACHE_HOME:-$HOME/.cache}/mpixx/modules-${key%% *}
  if [[ ! -d $folder ]]; then
    # The folder appears whole, as a parallel build runs many wrappers at once.
    mkdir -p "${folder%/*}" && draft=$(mktemp -d "$folder.XXXXXX") || return
    [[ $about != *flang* ]] || action=(-c -O2 -fPIC -o "$draft/modules.o")
    if ! { "${compiler[@]}" "${action[@]}" -cpp -w "-I$fortran_sources" "-J$draft" "$source" &&
      { [[ $about != *flang* ]] || ar rcs "$draft/libmpixx_modules.a" "$draft/modules.o"; }; } >&2; then
      echo "${0##*/}: '$chosen' can neither read nor compile the modules of mpixx;" \
        "name gfortran 10 or later in $variable, or flang 19 or later" >&2
      rm -r "$draft" && return 1
    fi
    mv -T "$draft" "$folder" 2>/dev/null || rm -r "$draft"
  fi
  echo "$folder"
}

if [[ $language == fortran ]]; then
  # The interface of MPI_Sizeof needs Fortran 2003, and this folder's mpif.h leaves it out.
  [[ " $* " != *" -std=f95 "* ]] || includes=("$fortran_sources" "${includes[@]}")
  modules=$(own_modules)
  includes=(${modules:+"$modules"} "${includes[@]}")
  if [[ -n $modules && -e $modules/libmpixx_modules.a ]]; then
    language_flag="" libraries=("$modules/libmpixx_modules.a" "${libraries[@]}")
  fi
fi
compile_flags=("${includes[@]/#/-I}" ${language_flag:+"$language_flag"} "${added_flags[@]}")
run_path=("-Wl,-rpath,$prefix/lib")
[[ $prefix != *,* ]] || run_path=(-Xlinker -rpath -Xlinker "$prefix/lib")
# The linker of conda's compilers does not look for the system's libstdc++, which the libraries use.
link_flags=("-L$prefix/lib" "${run_path[@]}" "-Wl,--allow-shlib-undefined" "${libraries[@]}")
link_flags+=("${added_link_flags[@]}")

# Prints words as a shell would read them. CMake wants the quotes after -I, -L and -Wl,.
show() {
  local word flag special line=()
  for word; do
    if [[ ! $word =~ ^[-+=,./:@%_[:alnum:]]+$ ]]; then
      [[ $word =~ ^(-I|-L|-Wl,)? ]] && flag=${BASH_REMATCH[0]}
      word=${word#"$flag"}
      for special in \\ \" \$ \`; do word=${word//"$special"/\\$special}; done
      word=$flag\"$word\"
    fi
    line+=("$word")
  done
  printf '%s\n' "${line[*]}"
  exit
}

arguments=()
showing=false has_input=false links=true
for argument; do
  case $argument in
    -showme:compile | --showme:compile | -show-compile-info) show "${compile_flags[@]}" ;;
    -showme:link | --showme:link | -show-link-info) show "${link_flags[@]}" ;;
    -showme:command | --showme:command) show "${compiler[@]}" ;;
    -showme:libs | --showme:libs) show "${libraries[@]#-l}" ;;
    -showme:incdirs | --showme:incdirs) show "${includes[@]}" ;;
    -showme:libdirs | --showme:libdirs) show "$prefix/lib" ;;
    -showme:version | --showme:version) show mpixx "$version" ;;
    -show | -showme | --showme | -link[-_]info) showing=true && continue ;;
    -compile[-_]info) showing=true links=false && continue ;;
    -c | -S | -E | -M | -MM | -fsyntax-only) links=false ;;
    - | -l* | -Wl,* | [!-]*) has_input=true ;;
  esac
  arguments+=("$argument")
done

command=("${compiler[@]}" "${arguments[@]}" "${compile_flags[@]}")
# With libraries as its only input, a question such as -v would end in a failed link.
if $links && { $has_input || $showing; }; then command+=("${link_flags[@]}"); fi
if $showing; then show "${command[@]}"; fi

if ! command -v -- "${compiler[0]}" >/dev/null; then
  echo "${0##*/}: cannot find the compiler '$chosen'; install it, or name one in $variable" >&2
  exit 127
fi
if [[ $* == -v ]]; then echo "${0##*/} for mpixx $version"; fi
exec "${command[@]}"
