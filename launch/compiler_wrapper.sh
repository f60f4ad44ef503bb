#!/usr/bin/env bash
# Runs the user's own compiler with the flags that build against the mpixx beside this script.
set -euf

language="@LANGUAGE@"
version="@VERSION@"
libraries=(@LIBRARIES@)
self=$(readlink -f -- "$0")
prefix=${self%/*/*}

case $language in
  c)
    variable=MPIXX_CC chosen=${MPIXX_CC:-cc}
    standard=()
    ;;
  c++)
    variable=MPIXX_CXX chosen=${MPIXX_CXX:-c++}
    # It comes before the user's flags, so that their own -std wins.
    standard=(-std=c++20)
    ;;
esac

# The choice is one path, which may hold spaces, or a command such as "ccache gcc".
compiler=("$chosen")
command -v -- "$chosen" >/dev/null || read -ra compiler <<<"$chosen"

compile_flags=("-I$prefix/include")
run_path=("-Wl,-rpath,$prefix/lib")
[[ $prefix != *,* ]] || run_path=(-Xlinker -rpath -Xlinker "$prefix/lib")
link_flags=("-L$prefix/lib" "${run_path[@]}" "${libraries[@]}")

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
    -showme:compile | --showme:compile) show "${compile_flags[@]}" ;;
    -showme:link | --showme:link) show "${link_flags[@]}" ;;
    -showme:incdirs | --showme:incdirs) show "$prefix/include" ;;
    -showme:libdirs | --showme:libdirs) show "$prefix/lib" ;;
    -showme:version | --showme:version) show mpixx "$version" ;;
    -show | -showme | --showme | -link[-_]info) showing=true && continue ;;
    -compile[-_]info) showing=true links=false && continue ;;
    -c | -S | -E | -M | -MM | -fsyntax-only) links=false ;;
    - | -l* | -Wl,* | [!-]*) has_input=true ;;
  esac
  arguments+=("$argument")
done

command=("${compiler[@]}" "${standard[@]}" "${arguments[@]}" "${compile_flags[@]}")
# With libraries as its only input, a question such as -v would end in a failed link.
if $links && { $has_input || $showing; }; then command+=("${link_flags[@]}"); fi
if $showing; then show "${command[@]}"; fi

if ! command -v -- "${compiler[0]}" >/dev/null; then
  echo "${0##*/}: cannot find the compiler '$chosen'; install it, or name one in $variable" >&2
  exit 127
fi
if [[ $* == -v ]]; then echo "${0##*/} for mpixx $version"; fi
exec "${command[@]}"
