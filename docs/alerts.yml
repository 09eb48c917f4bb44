# Prometheus alert rules for `headway metrics`. List this file under `rule_files`.
groups:
  - name: headway
    rules:
      - alert: HeadwayJobStalled
        expr: headway_incident_opened_timestamp_seconds{subject="job", kind=~"no_progress|hard_limit"}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.tag }} on {{ $labels.instance }} needs review"
          description: "{{ $labels.label }} makes no progress (cause: {{ $labels.cause }}). Look: headway show {{ $labels.tag }}"

      - alert: HeadwayJobShowsFailure
        expr: headway_incident_opened_timestamp_seconds{subject="job", kind="failure"}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.tag }} on {{ $labels.instance }} still runs, but shows failure evidence"

      - alert: HeadwayJobNeedsInput
        expr: headway_incident_opened_timestamp_seconds{subject="job", kind="needs_input"}
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.tag }} on {{ $labels.instance }} waits for someone to type"

      - alert: HeadwayJobFailed
        expr: headway_job_failed_timestamp_seconds
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.tag }} on {{ $labels.instance }} failed within the last hour"

      - alert: HeadwayWatcherDown
        expr: headway_watcher_up == 0 and ignoring (state) headway_jobs{state="armed"} > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Nobody watches the jobs of {{ $labels.owner }} on {{ $labels.instance }}"

      # A file that is no longer written goes on saying that all is well.
      - alert: HeadwayMetricsStale
        expr: time() - headway_metrics_timestamp_seconds > 300
        labels:
          severity: critical
        annotations:
          summary: "The metrics of {{ $labels.owner }} on {{ $labels.instance }} are {{ $value | humanizeDuration }} old"

      - alert: HeadwayMetricsMissing
        expr: max_over_time(headway_metrics_timestamp_seconds[1d]) unless headway_metrics_timestamp_seconds
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The metrics of {{ $labels.owner }} on {{ $labels.instance }} are gone"

      - alert: HeadwayNotifierFailing
        expr: headway_notifier_failing
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The notifier {{ $labels.channel }} of {{ $labels.owner }} on {{ $labels.instance }} fails"
