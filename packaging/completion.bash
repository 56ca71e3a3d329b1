# shellcheck shell=bash
# bash completion for profcore. The flags come from --help, so those of any plugin are included.

_profcore_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_profcore() {
	local program=${COMP_WORDS[0]} previous=${COMP_WORDS[COMP_CWORD - 1]} subcommands subcommand=
	subcommands="record load $("$program" --help | sed -n 's/^  profcore \([a-z][a-z-]*\).*/\1/p' | xargs)"
	if ((COMP_CWORD > 1)) && [[ " $subcommands " == *" ${COMP_WORDS[1]} "* ]]; then
		subcommand=${COMP_WORDS[1]}
	fi
	COMPREPLY=()
	if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
		_profcore_offer -W "$({ "$program" --help && "$program" "${subcommand:-record}" --help; } |
			grep -oE -- '(^  |, )--[a-z-]+' | tr -d ' ,' | sort -u)"
	elif [[ $previous == --backend ]]; then
		_profcore_offer -W "$("$program" plugins | sed -n 's/^  backend-\([^ ]*\).*/\1/p')"
	elif [[ $previous == -p || $previous == --pid ]]; then
		_profcore_offer -W "$(ps -A -o pid=)"
	elif [[ $previous == plugins ]]; then
		_profcore_offer -W "$("$program" plugins | sed -n 's/^  \([a-z][^ ]*\).*/\1/p')"
	elif ((COMP_CWORD == 1)) && [[ ${COMP_WORDS[1]} != */* ]]; then
		_profcore_offer -c -W "$subcommands"
	fi
}

complete -o default -o bashdefault -F _profcore profcore
