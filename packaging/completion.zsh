#compdef profcore
# zsh completion for profcore. The flags come from --help, so those of any plugin are included.
local program=$words[1]
local -a subcommands flags
subcommands=(record load ${(f)"$($program --help | sed -n 's/^  profcore \([a-z][a-z-]*\).*/\1/p')"})

if [[ $PREFIX == -* ]]; then
	flags=(${(f)"$({ $program --help; $program ${${(M)subcommands:#$words[2]}:-record} --help } |
		sed -nE 's/^  (-., )?(--[a-z-]+)([^ ]| [^ ])* *(.*)/\2:\4/p' | sort -u)"})
	_describe option flags
elif [[ $words[CURRENT-1] == --backend ]]; then
	compadd -- ${(f)"$($program plugins | sed -n 's/^  backend-\([^ ]*\).*/\1/p')"}
elif [[ $words[CURRENT-1] == (-p|--pid) ]]; then
	_pids
elif [[ $words[CURRENT-1] == plugins ]]; then
	compadd -- ${(f)"$($program plugins | sed -n 's/^  \([a-z][^ ]*\).*/\1/p')"}
elif (( CURRENT == 2 )); then
	compadd -a subcommands
	_command_names -e
	_files
else
	_files
fi
