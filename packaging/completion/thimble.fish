# Completion for fish. It reads `--help`, so it knows whatever the installed thimble does.

function __thimble_subcommands
    string join \n -- $argv | sed -nE '/^Commands:/,/^$/s/^  ([^ ]+) +/\1\t/p'
end

function __thimble_candidates
    set -l words (commandline -opc)
    set -l call $words[1]
    set -l help ($call --help 2>/dev/null)
    contains -- -- $words; and return 1
    # Only words that thimble lists as commands are passed back to it.
    for word in $words[2..]
        if contains -- $word (__thimble_subcommands $help | cut -f1)
            set -a call $word
            set help ($call --help 2>/dev/null)
        end
    end

    set -l found
    if string match -q -- '-*' (commandline -ct)
        set found (string replace -rf -- '^  (?:-., |    )(--\S+) ?\S* *' '$1\t' $help)
    else
        set -l previous (string escape --style=regex -- $words[-1])
        set found (string replace -rf -- "^  (?:-., |    )$previous (\S+\|\S+).*" '$1' $help | string split '|')
        set -a found (__thimble_subcommands $help)
    end
    set -q found[1]; and printf '%s\n' $found
end

complete -c thimble -n '__thimble_candidates >/dev/null' -f -a '(__thimble_candidates)'
