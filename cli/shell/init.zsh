if [[ -o interactive ]]; then
    typeset -g _headway_mark=@FOLDER@/$$ _headway_line=@FIRST_LINE@ _headway_revived=0
    _headway_command() {
        emulate -L zsh
        { [[ ! -O @FOLDER@ ]] || print -rl -- "$_headway_line zsh command $!" "${1:# *}" >|$_headway_mark || : } 2>/dev/null
    }
    _headway_prompt() {
        local code=$? ended=$_headway_mark.$_headway_line
        emulate -L zsh
        _headway_line=$((_headway_line + 1))
        {
            if [[ ! -e @FOLDER@/watcher ]] && ((_headway_line > _headway_revived + 20)); then
                _headway_revived=$_headway_line
                command @REVIVE@ </dev/null >/dev/null || :
            fi
            [[ -O @FOLDER@ ]] || return 0
            print -r -- "$_headway_line zsh prompt 0" >|$_headway_mark || :
            if [[ -e $ended ]]; then
                [[ ! -e $ended.screen ]] || command tmux @CAPTURE@ >|$ended.screen || :
                print -r -- $code >|$ended || :
            fi
        } 2>/dev/null
    }
    typeset -ga preexec_functions precmd_functions
    preexec_functions=(${preexec_functions:#_headway_command} _headway_command)
    precmd_functions=(_headway_prompt ${precmd_functions:#_headway_prompt})
    _headway_prompt
fi
