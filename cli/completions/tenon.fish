# Completion of `tenon` for fish.

function __tenon_complete
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l word (commandline --cut-at-cursor --current-token)
    set -l answers ($words[1] __complete $words[2..] "$word" 2>/dev/null)
    if test "$answers[1]" = /
        # A command that has no completions of its own gets the names of files.
        complete --do-complete "__tenon_files $word"
    else
        string join \n -- $answers
    end
end

complete --command tenon --no-files --arguments '(__tenon_complete)'
