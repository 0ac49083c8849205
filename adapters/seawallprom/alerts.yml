# Rules for the metrics of seawallprom. They take one job to be one fleet.
# The thresholds are a start: fit them to your traffic.
groups:
  - name: seawall
    rules:
      - record: job_endpoint:seawall_answers:rate5m
        expr: sum by (job, endpoint) (rate(seawall_answers_total[5m]))

      - record: job_endpoint_source:seawall_answers:ratio_rate5m
        expr: |
          sum by (job, endpoint, source) (rate(seawall_answers_total[5m]))
            / ignoring (source) group_left () (job_endpoint:seawall_answers:rate5m > 0)

      # Above 1, callers want more than the ceiling lets through. The instances'
      # shares add up to the ceiling in force, whatever the limit's scope.
      - record: job_origin:seawall_demand_per_ceiling:ratio_rate2m
        expr: |
          sum by (job, origin) (rate(seawall_origin_demand_total[2m]))
            / sum by (job, origin) (seawall_origin_share_per_second)

      - alert: SeawallLowHitRate
        expr: |
          sum by (job, endpoint) (job_endpoint_source:seawall_answers:ratio_rate5m{source=~"memory|store|stale"}) < 0.5
            and on (job, endpoint) job_endpoint:seawall_answers:rate5m > 1
            and on (job, endpoint) seawall_endpoint_cached == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.endpoint }} answers only {{ $value | humanizePercentage }} of calls from its cache"
          description: "Look for a short ttl, keys that never repeat, or evictions (seawall doctor)."

      # Stale answers that the policy gives by choice, during a reload, do not count.
      - alert: SeawallServingStale
        expr: |
          job_endpoint_source:seawall_answers:ratio_rate5m{source="stale"} > 0.01
            and on (job, endpoint) max_over_time(seawall_degraded_seconds[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.endpoint }} gives {{ $value | humanizePercentage }} of callers a stale copy"
          description: "Reloads fail or are refused, and the copies run out after stale.keep. Run seawall status."

      - alert: SeawallServingFallback
        expr: job_endpoint_source:seawall_answers:ratio_rate5m{source="fallback"} > 0.01
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.endpoint }} gives {{ $value | humanizePercentage }} of callers its fallback"
          description: "They get a default in place of data, and no error. Run seawall status."

      - alert: SeawallErrors
        expr: job_endpoint_source:seawall_answers:ratio_rate5m{source="error"} > 0.05
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.endpoint }} gives {{ $value | humanizePercentage }} of callers an error"
          description: "This includes callers' own mistakes and those who gave up. Run seawall status."

      - alert: SeawallStoreDown
        expr: count by (job) (seawall_store_up == 0)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The store is down for {{ $value }} of the instances"
          description: "They work from memory, and do not hear of invalidations. Run seawall doctor."

      - alert: SeawallDemandNearCeiling
        expr: job_origin:seawall_demand_per_ceiling:ratio_rate2m > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Demand on {{ $labels.origin }} is {{ $value | humanizePercentage }} of its ceiling"
          description: "Add capacity to the origin and raise its rate_limit, or cache for longer."

      # An open breaker, for one.
      - alert: SeawallModuleTrouble
        expr: count by (job, origin, endpoint, module) (seawall_module_trouble == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.module }} of {{ or $labels.endpoint $labels.origin }} reports a trouble on {{ $value }} of the instances"
          description: "Run seawall status to see what it is."
