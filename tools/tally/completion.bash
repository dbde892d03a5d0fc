# Bash completion for tally. Options, events, groups and CPU models come from tally itself.

# Offers the lines on stdin that start with $1, after the fixed text $2.
_tally_offer() {
  local prefix=$1 kept=${2:-} word typed
  # Bash replaces only what follows the last colon or equals sign.
  typed=$kept$prefix
  typed=${typed%"${typed##*[:=]}"}
  while IFS= read -r word; do
    [[ $word == "$prefix"* ]] || continue
    word=$kept$word
    COMPREPLY+=("${word#"$typed"}")
  done
}

_tally_offer_in_list() {
  local last=${1##*,}
  _tally_offer "$last" "${1%"$last"}"
}

_tally_offer_files() {
  compopt -o filenames 2>/dev/null
  _tally_offer "$1" < <(compgen -f -- "$1")
}

_tally_events() {
  "$1" list 2>/dev/null | sed '/^Groups/,$d' | grep -oE '^  [^ ]+|perf::[^ ,]+' | tr -d ' '
  printf '%s\n' task-clock page-faults context-switches cpu-migrations cycles instructions branches branch-misses
}

# Completes the value of option $2 of subcommand $3, from $4.
_tally_value() {
  local tally=$1 option=$2 subcommand=$3 current=$4
  case $subcommand:$option in
    *:-e | *:--event* | report:--spread) _tally_offer_in_list "$current" < <(_tally_events "$tally") ;;
    stat:-g | stat:--group)
      _tally_offer_in_list "$current" < <("$tally" stat --help | sed -n 's/.*groups of metrics: //p' | tr -s ', ' '\n')
      ;;
    stat:-p | stat:--pid) _tally_offer "$current" < <(cd /proc && printf '%s\n' [0-9]*) ;;
    report:--split) _tally_offer "$current" < <(printf '%s\n' host rank command process thread) ;;
    list:--cpu)
      _tally_offer "$current" < <("$tally" list --cpu '?' 2>&1 | sed -n 's/.*models are: //p' | tr -s ', ' '\n')
      ;;
    list:--gpu)
      _tally_offer "$current" < <("$tally" list --gpu '?' 2>&1 | sed -n 's/.*chips are: //p' | tr -s ', ' '\n')
      ;;
    *) _tally_offer_files "$current" ;;
  esac
}

_tally() {
  local tally=${1/#\~/$HOME} line=${COMP_LINE:0:COMP_POINT} words
  COMPREPLY=()
  read -ra words <<<"$line"
  [[ $line != *[[:space:]] ]] || words+=("")
  local last=$((${#words[@]} - 1))
  local current=${words[last]} subcommand=${words[1]:-}
  if ((last == 1)) || [[ $subcommand == help ]]; then
    _tally_offer "$current" < <("$tally" --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p' && echo --help && echo --version)
    return
  fi

  # The options' own part of each line of the help, as in "-r, --runs N".
  local options i
  options=$("$tally" "$subcommand" --help 2>/dev/null | sed -n 's/^  *\(-\([^ ]\| [^ ]\)*\).*/\1/p')
  for ((i = 2; i < last; i++)); do
    local word=${words[i]}
    if [[ $word == -?* && $word != -- ]]; then
      grep -E -e ' [A-Z]' <<<"$options" | tr -s ', ' '\n' | grep -qxF -e "$word" || continue
      if ((++i == last)); then
        _tally_value "$tally" "$word" "$subcommand" "$current"
        return
      fi
    elif [[ $subcommand == stat || $subcommand == record || $subcommand == instrument ]]; then
      if [[ $word == -- ]] && ((i + 1 == last)); then
        _tally_offer "$current" < <(compgen -c -- "$current" | sort -u)
      else
        _tally_offer_files "$current"
      fi
      return
    fi
  done

  case $subcommand:$current in
    *:-*) _tally_offer "$current" < <(grep -oE -e '--[a-z][a-z-]*' <<<"$options") ;;
    stat:* | record:* | instrument:*) _tally_offer "$current" < <(compgen -c -- "$current" | sort -u) ;;
    list:* | check:*) _tally_offer_in_list "$current" < <(_tally_events "$tally") ;;
    report:* | diff:*) _tally_offer_files "$current" ;;
  esac
}

complete -F _tally tally
