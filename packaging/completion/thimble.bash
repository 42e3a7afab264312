# shellcheck shell=bash
# Completion for bash. It reads `--help`, so it knows whatever the installed thimble does.

# Prints the terms of one section of a help text.
_thimble_terms() {
  sed -nE "/^$1[^:]*:\$/,/^\$/s/^ {2,6}((-., )?[^ ]+( [^ ]+)?).*/\\1/p" <<<"$2"
}

_thimble() {
  local program=${1/#\~\//$HOME/} current=$2 previous=$3 word help options words
  local -a command=("$program")
  help=$("$program" --help 2>/dev/null)
  # Only words that thimble lists as commands are passed back to it.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word != -- ]] || return 0
    if _thimble_terms Commands "$help" | grep -Fxq -- "$word"; then
      command+=("$word")
      help=$("${command[@]}" --help 2>/dev/null)
    fi
  done

  # bash splits --format=jsonl into three words.
  if [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi
  options=$(_thimble_terms Options "$help" | tr -d ,)
  if [[ $current == -* ]]; then
    words=$(grep -oE -- '--[^ ]+' <<<"$options")
  elif [[ $previous == -* ]]; then
    words=$(grep -F -- "$previous " <<<"$options" | grep -oE '[^ ]+\|[^ ]+$' | tr '|' ' ')
  else
    words=$(_thimble_terms Commands "$help")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -o bashdefault -F _thimble thimble
