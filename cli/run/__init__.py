"""`headway run`.

    caller ── stand-in ── relay ─┬─ the command
                                 └─ a witness in each process group

The stand-in keeps the PID that the caller knows: it reports the signals that it gets, and stops and ends as the command
does. The relay is the command's parent: it passes output on, and records the job.
"""
