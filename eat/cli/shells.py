"""How completion talks to each shell. Importing this replaces click's own ways.

Those lose what follows `--option=`, in zsh also every name for an empty word, and in fish paths under `~`.
"""

from typing import Any

from click.shell_completion import BashComplete, CompletionItem, FishComplete, ZshComplete, add_completion_class

ZSH = r"""#compdef %(prog_name)s
%(complete_func)s() {
    local line response
    local -a names
    response=$(COMP_WORDS="${words[*]}" COMP_CWORD=$((CURRENT - 1)) %(complete_var)s=zsh_complete ${~words[1]})
    compset -P 1 '--*='
    for line in ${(f)response}; do
        case $line in
            dir) _path_files -/ ;;
            file) _path_files -f ;;
            *) names+=("${line#plain }") ;;
        esac
    done
    _describe -V name names
    (( compstate[nmatches] ))
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    %(complete_func)s "$@"
else
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
    compdef %(complete_func)s %(prog_name)s
fi
"""
FISH = r"""function %(complete_func)s
    set -l word (commandline -ct)
    set -l option (string match -r -- '^--[^=]*=' "$word")
    for line in (COMP_WORDS=(commandline -cp) COMP_CWORD="$word" %(complete_var)s=fish_complete %(prog_name)s)
        switch $line
            case dir
                __fish_complete_directories "$word"
            case file
                complete -C "'' $word"
            case '*'
                echo "$option"(string sub -s 7 -- $line)
        end
    end
end
complete --no-files --command %(prog_name)s --arguments '(%(complete_func)s)'
"""


@add_completion_class
class Bash(BashComplete):
    def get_completion_args(self) -> tuple[list[str], str]:
        """bash makes three words of `--option=value`."""
        words, typed = super().get_completion_args()
        return [word for at, word in enumerate(words) if not (word == "=" and words[at - 1].startswith("--"))], typed


@add_completion_class
class Zsh(ZshComplete):
    source_template = ZSH

    def format_completion(self, item: CompletionItem[Any]) -> str:
        return _line(item, item.value.replace(":", r"\:"), ":")


@add_completion_class
class Fish(FishComplete):
    source_template = FISH

    def format_completion(self, item: CompletionItem[Any]) -> str:
        return _line(item, item.value, "\t")


def _line(item: CompletionItem[Any], name: str, before_help: str) -> str:
    return f"plain {name}{before_help + item.help if item.help else ''}" if item.type == "plain" else item.type
