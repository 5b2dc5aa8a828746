# shellcheck shell=bash
# Bash completion. The program's own help and lists supply the words, so they cannot go out of date.

_opsweep() {
  local program=$1 typed=$2 previous=$3 words=""
  if ((COMP_CWORD == 1)); then
    words="--help --version $("$program" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')"
  elif [[ $previous == list ]]; then
    words="ops backends cases variants"
  elif [[ $previous == --backend || $previous == --baseline ]]; then
    words=$("$program" list backends 2>/dev/null | cut -d ' ' -f 1)
  elif [[ $typed == -* ]]; then
    # The command and its operators, which bring flags of their own.
    local word leading=()
    for word in "${COMP_WORDS[@]:1}"; do
      [[ $word != -* ]] || break
      leading+=("$word")
    done
    words=$("$program" "${leading[@]}" --help 2>/dev/null | grep -oE -- '^ +--[a-z-]+')
  elif [[ $previous != --* && ${COMP_WORDS[1]} =~ ^(run|bench|list|eval|export|tune|selftest)$ ]]; then
    words=$("$program" list ops | cut -d ' ' -f 1)
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}

complete -o default -F _opsweep opsweep
