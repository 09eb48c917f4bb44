# Fish cannot silence a redirection that fails, so each is tested first.
if status is-interactive
    set -g _headway_folder @FOLDER@
    set -g _headway_mark @FOLDER@/$fish_pid
    set -g _headway_line @FIRST_LINE@
    set -g _headway_revived 0
    function _headway_command --on-event fish_preexec
        string match -q ' *' -- $argv[1]; and set argv
        test -w $_headway_folder; and printf '%s command 0%s\n%s\n' $_headway_line "$last_pid" "$argv" >$_headway_mark
    end
    function _headway_prompt --on-event fish_postexec
        set -l code $status
        set -l ended $_headway_mark.$_headway_line
        set _headway_line (math $_headway_line + 1)
        if not test -e $_headway_folder/watcher; and test $_headway_line -gt (math $_headway_revived + 20)
            set _headway_revived $_headway_line
            test -x @PYTHON@; and command @REVIVE@ </dev/null >/dev/null 2>&1
        end
        test -w $_headway_folder; and echo $_headway_line prompt 0 >$_headway_mark
        if test -w $ended
            test -w $ended.screen; and command -q tmux; and command tmux @CAPTURE@ >$ended.screen 2>/dev/null
            echo $code >$ended
        end
        true
    end
    _headway_prompt
end
