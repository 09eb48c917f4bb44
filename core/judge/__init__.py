"""The one pure judge: measurements and the time go in, verdicts come out. It does no I/O and reads no clock.

`progress` and `noise` both need proof, and a guess is `weak`. `job.Judge` is the way in.
"""
