"""Every command. Only the one that is called is imported, since start-up time is most of a command's time."""

# name: (summary, example). Its module is `commands/<name>.py`, with "-" as "_".
GROUPS = {
    "watch a job": {
        "run": ("run a command and watch it", "run -t 10m -- make -j8"),
        "arm": ("watch work that already runs; prints the tag", "arm --pid 812 --log export.log -t 30m"),
        "shell-init": ("print what makes a shell's long commands jobs by themselves", "shell-init bash"),
        "report": ("report progress from inside a job", "report --phase load --count 120 --total 900"),
        "demo": ("open the console on real sample jobs", "demo"),
    },
    "look": {
        "list": ("list jobs, those that need review first", "list --failed --since 2h"),
        "show": ("show what a job has done, and what it waits for", "show make"),
        "logs": ("print a job's output", "logs make --follow"),
        "why": ("say what a job, or any process, waits for", "why 812"),
        "wait": ("wait until jobs end or one needs review", "wait make-3f2a --for forever"),
        "incidents": ("list the times that a job needed you", "incidents --all"),
        "export": ("print a Markdown bundle for a bug report, with secrets masked", "export make-3f2a > review.md"),
        "audit": ("print, follow or verify the log of who did what", "audit make-3f2a"),
        "suggest": ("suggest a threshold from a command's earlier runs", "suggest -- make -j8"),
    },
    "answer a review": {
        "heartbeat": ("restart a job's clock, saying what you saw", 'heartbeat make-3f2a "linker wrote 40 MB more"'),
        "reclassify": (
            "change a job's threshold, with evidence",
            'reclassify make-3f2a -t 30m --why "LTO link" --observed "ld is at 100% CPU"',
        ),
        "snooze": ("hold back a job's reminders", "snooze make-3f2a --for 1h"),
        "stop": ("end jobs' processes, with a reason", 'stop make-3f2a --reason "cancelled: wrong branch"'),
        "disarm": ("stop watching jobs, and leave them running", 'disarm make-3f2a --reason "failed: HTTP 500"'),
        "retry": ("watch an image batch again, for its missing items", "retry render-91c0 -- ./render.sh {missing}"),
    },
    "coding agents": {
        "setup": ("give a coding agent Headway's hooks, MCP server and skill", "setup claude-code"),
        "agents": ("watch coding agents through their session logs", "agents enable"),
        "hook": ("take a coding agent's lifecycle hook on stdin", "hook claude-code < event.json"),
        "mcp": ("serve Headway's commands to an agent over stdio", "mcp"),
        "skill": ("print a SKILL.md that teaches an agent the policy", "skill > SKILL.md"),
    },
    "set up": {
        "doctor": ("say what Headway can see and do on this machine", "doctor"),
        "status": ("show the home, the watcher and job counts", "status --json"),
        "config": ("print the settings in force", "config"),
        "test-notify": ("send a test notice through every channel", "test-notify"),
        "completion": ("print a shell completion script", "completion bash"),
        "metrics": ("print or keep Prometheus metrics", "metrics"),
        "watch": ("run the watcher in the foreground", "watch"),
    },
}
COMMANDS = {name: words for group in GROUPS.values() for name, words in group.items()}
ALIASES = {"ls": "list"}
# What people type for a command, where the spelling would suggest another.
MEANT = {
    "kill": "stop",
    "cancel": "stop",
    "ps": "list",
    "jobs": "list",
    "tail": "logs",
    "output": "logs",
    "help": "--help",
}
