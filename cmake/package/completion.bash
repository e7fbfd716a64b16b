# shellcheck shell=bash
# Completion for stbpf. Commands, options and programs are those that the binary itself lists.

# _stbpf_suggest STBPF COMMAND PREVIOUS-WORD WORD
_stbpf_suggest() {
  local help form
  if [[ -z $2 ]]; then
    "$1" --help | sed -n '/^Subcommands:/,$ s/^  \([a-z]\+\) .*/\1/p'
    return
  fi
  help=$("$1" "$2" --help)
  if [[ $3 =~ ^--?[a-z][a-z-]*$ ]]; then
    form=$(sed -En "s/^  (-.,)?$3(,--[a-z-]+)? ([^ ]+).*/\3/p" <<<"$help")
  fi
  case ${form-} in
    *'|'*) tr '|' '\n' <<<"$form" ;;
    USER) compgen -u ;;
    PID) compgen -G '/proc/[0-9]*' | cut -d/ -f3 ;;
    '')
      if [[ $4 == -* ]]; then
        sed -En 's/^  (-.,)?(--[a-z-]+).*/\2/p' <<<"$help"
      elif [[ $2 =~ ^(run|record|info)$ ]]; then
        "$1" list | cut -d' ' -f1
      fi
      ;;
  esac
}

_stbpf() {
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command='' i
  COMPREPLY=()
  for ((i = 1; i < COMP_CWORD; i++)); do
    if [[ ${COMP_WORDS[i]} == -- ]]; then
      if declare -F _command_offset >/dev/null; then
        _command_offset $((i + 1))
      fi
      return 0
    fi
  done
  if ((COMP_CWORD > 1)); then
    command=${COMP_WORDS[1]}
  fi
  mapfile -t COMPREPLY < <(compgen -W \
    "$(_stbpf_suggest "${COMP_WORDS[0]}" "$command" "$previous" "$word" 2>/dev/null)" -- "$word" || :)
}

# With nothing to suggest, bash offers file names.
complete -o default -F _stbpf stbpf
