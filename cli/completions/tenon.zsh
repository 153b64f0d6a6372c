#compdef tenon
# Completion of `tenon` for Zsh.

local -a answers
answers=(${(f)"$(${(Q)words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
if [[ $answers[1] == / ]]; then
  compset -P '*='
  _files
else
  compadd -a answers
fi
