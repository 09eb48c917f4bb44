# Fish cannot silence a redirection that fails, so each is tested first.
if status is-interactive
    set -g _headway_mark @FOLDER@/$fish_pid
    set -g _headway_line @FIRST_LINE@
    set -g _headway_revived 0
    function _headway_command --on-event fish_preexec
        string match -q ' *' -- $argv; and set argv
        test -O @FOLDER@; and echo "$_headway_line fish command 0$last_pid"\n"$argv" >$_headway_mark
    end
    function _headway_prompt --on-event fish_postexec
        set -l ended $_headway_mark.$_headway_line $status
        set _headway_line (math $_headway_line + 1)
        test -O @FOLDER@ -a -e @FOLDER@/watcher; or _headway_revive; or return 0
        echo $_headway_line fish prompt 0 >$_headway_mark
        test -w $ended[1]; or return 0
        test -w $ended[1].screen; and command -q tmux; and command tmux @CAPTURE@ >$ended[1].screen 2>/dev/null
        echo $ended[2] >$ended[1]
    end
    function _headway_revive
        if test $_headway_line -gt (math $_headway_revived + 20)
            set _headway_revived $_headway_line
            test -x @PYTHON@; and command @REVIVE@ </dev/null >/dev/null 2>&1
        end
        test -O @FOLDER@
    end
    _headway_prompt
end
