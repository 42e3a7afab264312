#compdef thimble
# Completion for zsh. It reads `--help`, so it knows whatever the installed thimble does.

local word line help
local -a call=(${(Q)~words[1]}) subcommands specs match mbegin mend

# Only words that thimble lists as commands are passed back to it.
while true; do
  help=$($call --help 2>/dev/null)
  subcommands=(${(f)"$(sed -nE '/^Commands:/,/^$/s/^  ([^ ]+) +/\1:/p' <<<$help)"})
  word=$words[2]
  (( CURRENT > 2 && ${subcommands[(I)${(b)word}:*]} )) || break
  call+=($word)
  shift words
  (( CURRENT-- ))
done

if (( $#subcommands )) && [[ $PREFIX != -* ]]; then
  _describe command subcommands
  return
fi

for line in ${(f)help}; do
  [[ $line =~ '^  (-., |    )(--[^ ]+) ?([^ ]*) *(.*)' ]] || continue
  local option=$match[2] value=$match[3] meaning="[${match[4]//[][]/}]"
  case $value in
    '') specs+=("$option$meaning") ;;
    *'|'*) specs+=("$option=${meaning}:value:(${value//|/ })") ;;
    *FILE* | *DIR* | *FOLDER* | *MODEL*) specs+=("*$option=${meaning}:${value//:/ }:_files") ;;
    *) specs+=("*$option=${meaning}:${value//:/ }: ") ;;
  esac
done
_arguments -S $specs '*:file:_files'
