# Bash has no hook before a command but the DEBUG trap, which is left to others. So this marks only each prompt, and
# the watcher asks the kernel whether a command has begun. Where bash-preexec has that trap, it gives the line itself.
if [[ $- == *i* ]]; then
    _headway_mark=@FOLDER@/$$ _headway_line=@FIRST_LINE@ _headway_revived=0 _headway_history=-2
    export HEADWAY_IN_HISTORY=0
    _headway_command() {
        [[ ! -O @FOLDER@ ]] || printf '%s bash command %s\n%s\n' "$_headway_line" "${!:-0}" "${1## *}" >|"$_headway_mark" || :
    } 2>/dev/null
    _headway_prompt() {
        local status=$? HISTTIMEFORMAT= -
        set +eu
        local ended=$_headway_mark.$_headway_line kept=$((HEADWAY_IN_HISTORY && HISTCMD == _headway_history + 1))
        local hook='_headway_prompt && :' one others=()
        _headway_line=$((_headway_line + 1)) _headway_history=-2 HEADWAY_IN_HISTORY=0
        if [[ -n $bash_preexec_imported$__bp_imported ]]; then
            [[ ${preexec_functions[*]} == *_headway_command* ]] || preexec_functions+=(_headway_command)
        elif [[ ${PROMPT_COMMAND[*]: -1} == "$hook" ]]; then
            _headway_history=$HISTCMD
        elif ((${#PROMPT_COMMAND[@]} > 1)); then
            # It must come last, since a hook that shares history between shells adds to it.
            for one in "${PROMPT_COMMAND[@]}"; do [[ $one == "$hook" ]] || others+=("$one"); done
            PROMPT_COMMAND=("${others[@]}" "$hook")
        fi
        if [[ ! -e @FOLDER@/watcher ]] && ((_headway_line > _headway_revived + 20)); then
            _headway_revived=$_headway_line
            command @REVIVE@ </dev/null >/dev/null
        fi
        [[ -O @FOLDER@ ]] || return "$status"
        printf '%s bash prompt-or-command %s\n' "$_headway_line" "${!:-0}" >|"$_headway_mark"
        if [[ -e $ended ]]; then
            [[ ! -e $ended.screen ]] || command tmux @CAPTURE@ >|"$ended.screen"
            [[ $kept != 1 ]] || history 1 >|"$ended.text"
            printf '%s\n' "$status" >|"$ended"
        fi
        return "$status"
    } 2>/dev/null
    # It prints nothing. A command inherits the variable, so that a line which is kept out of history is not stored.
    if shopt -q promptvars && [[ ${PS0-} != *HEADWAY_IN_HISTORY* ]]; then
        PS0=${PS0-}'${_headway_nothing[HEADWAY_IN_HISTORY = ${HISTCMD:-0} == _headway_history + 1]-}'
    fi
    if [[ "${PROMPT_COMMAND[*]-} ${precmd_functions[*]-}" == *_headway_prompt* ]]; then
        :
    elif [[ -n ${bash_preexec_imported-}${__bp_imported-} ]]; then
        precmd_functions+=(_headway_prompt)
    elif ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)); then
        # Each element gets the command's own status, and those who take it for a string change only the first.
        PROMPT_COMMAND=("${PROMPT_COMMAND[0]-}" "${PROMPT_COMMAND[@]:1}" '_headway_prompt && :')
    else
        PROMPT_COMMAND="_headway_prompt && :${PROMPT_COMMAND:+$'\n'$PROMPT_COMMAND}"
    fi
    _headway_prompt && :
    :
fi
