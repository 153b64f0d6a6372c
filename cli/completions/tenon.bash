# Completion of `tenon` for Bash.
# shellcheck shell=bash

_tenon() {
  local line=${COMP_LINE:0:COMP_POINT} words=() answers=()
  # COMP_WORDS is cut at = and : too, and Bash replaces only the piece after the last of them, $2.
  # shellcheck disable=SC2162  # A backslash keeps a space within its word.
  read -a words <<<"$line"
  [[ $line == *[^\\][[:space:]] ]] && words+=("")
  mapfile -t answers < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)
  if [[ ${answers[0]-} == / ]]; then
    compopt -o default
    COMPREPLY=()
  else
    COMPREPLY=("${answers[@]#"${words[-1]%"$2"}"}")
  fi
}

complete -F _tenon tenon
