# Bash completion for sspfw. The commands and their flags are read from `sspfw --help`.
# shellcheck shell=bash

_sspfw_words() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

# Folders, and the files that match the pattern $1.
_sspfw_paths() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -d -- "$2"; compgen -f -X "!$1" -- "$2")
}

_sspfw() {
    local program=${1/#\~\//$HOME/} word=$2 previous=$3 command=${COMP_WORDS[1]} usage
    COMPREPLY=()
    usage=$("$program" --help 2>/dev/null | sed -n '2,$s/^sspfw //p')
    if ((COMP_CWORD == 1)); then
        _sspfw_words "$(cut -d ' ' -f 1 <<<"$usage" | sort -u) --help" "$word"
        return
    fi
    usage=$(awk -v command="$command" '$1 == command { $1 = ""; print }' <<<"$usage")

    # Bash makes a word of each `=`.
    if [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
        [[ $previous == -* ]] || previous=--out # the value in --set KEY=VALUE may be a path
    fi
    if [[ $previous == --out || $previous == --join ]]; then
        _sspfw_paths '*' "$word"
    elif [[ $previous == -* && $usage == *[[\ ]"$previous "[[:upper:]]* ]]; then
        return # a number, or a key
    elif [[ $word == -* ]]; then
        _sspfw_words "$(grep -oE -- '[[ ]--?[a-z][a-z-]*' <<<"$usage" | tr -d '[' | sort -u) --help" "$word"
    elif [[ $command == plugin ]] && ((COMP_CWORD == 2)); then
        _sspfw_words "$(tr '|' '\n' <<<"$usage" | awk '$1 ~ /^[a-z]/ { print $1 }')" "$word"
    elif [[ $command == plugin && ${COMP_WORDS[2]} != check ]]; then
        case ${COMP_WORDS[2]}/$COMP_CWORD in
        show/3) _sspfw_words "$("$program" plugin list 2>/dev/null | awk '{ print $2 }')" "$word" ;;
        new/3) _sspfw_words "model dataset policy optimizer worker" "$word" ;;
        esac
    elif [[ $usage == *CONFIG* ]]; then
        _sspfw_paths '*.y*ml' "$word"
    elif [[ $usage == *RUN* ]]; then
        _sspfw_paths '*' "$word"
    fi
}

complete -F _sspfw sspfw
